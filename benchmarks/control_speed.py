"""CPU time of one control step, beside do-mpc on the same simulated lysozyme plant and horizon.

do-mpc gets the true equations and the true state, so it has no estimator to run. Ours is timed both without and with
the filter's work on the assay.
"""

import gc
import time
import warnings

import numpy as np

import fermpilot as fp
from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.plants import LYSOZYME as PLANT
from fermpilot.tables.schedule import Schedule

SEEDS = range(1000, 1005)


class Timed:
    def __init__(self, controller):
        self.controller, self.applied = controller, controller.applied
        self.seconds = self.filter_seconds = 0.0

    def observe(self, time_h, biomass):
        start = time.process_time()
        self.controller.observe(time_h, biomass)
        self.filter_seconds += (time.process_time() - start) * (time_h >= PLANT.control.control_start_h)

    def step(self, time_h):
        start = time.process_time()
        move = self.controller.step(time_h)
        self.seconds += time.process_time() - start
        return move


def settle():
    """Each side then pays for collecting its own garbage, and not for sweeping the other's libraries."""
    gc.collect()
    gc.freeze()


def peer(horizon):
    warnings.simplefilter("ignore")  # both announce optional features and coming changes
    import casadi
    import do_mpc

    model = do_mpc.model.Model("continuous")
    x, s, p, v = (model.set_variable("_x", name) for name in "xspv")
    feed, target = model.set_variable("_u", "feed"), model.set_variable("_tvp", "target")
    mu_max, ks, kc, ki, growth_yield, maintenance, death, lysis, q_max, decay, s_feed = (
        nominal for nominal, _ in PLANT.parameters.values()
    )
    dilution, fed, mu = 0.01 * feed / v, s / (0.05 + s), mu_max * s / (ks + kc * x + s + s * s / ki)
    model.set_rhs("x", (mu - death - lysis * p - dilution) * x)
    model.set_rhs("s", -(mu / growth_yield + maintenance * fed) * x + dilution * (s_feed - s))
    model.set_rhs("p", q_max * casadi.exp(-0.5 * ((x - 33) / 10) ** 2) * fed / (1 + s / 5) * x - (decay + dilution) * p)
    model.set_rhs("v", 0.01 * feed)
    model.setup()

    mpc = do_mpc.controller.MPC(model)
    mpc.settings.n_horizon, mpc.settings.t_step = horizon, PLANT.interval_h
    mpc.settings.supress_ipopt_output()
    mpc.set_objective(lterm=(x - target) ** 2, mterm=(x - target) ** 2)
    mpc.set_rterm(feed=4e-4)
    mpc.bounds["lower", "_u", "feed"], mpc.bounds["upper", "_u", "feed"] = PLANT.control.feed_limits
    mpc.bounds["lower", "_x", "s"] = 0
    preview, setpoint = mpc.get_tvp_template(), Schedule(PLANT.control.setpoint)

    def targets(now):
        preview.master = casadi.DM(setpoint(np.ravel(now)[0] + PLANT.interval_h * np.arange(horizon + 1)))
        return preview

    mpc.set_tvp_fun(targets)
    mpc.setup()
    return mpc


def peer_seconds(horizon, seed):
    mpc, vessel, seconds = peer(horizon), PLANT.inoculate(np.random.default_rng(seed)), []
    vessel.advance(PLANT.control.reference(0), PLANT.control.control_start_h)
    mpc.x0, mpc.u0, mpc.t0 = (
        vessel.state,
        np.array([PLANT.control.reference(0)]),
        np.array([float(PLANT.control.control_start_h)]),
    )
    mpc.set_initial_guess()
    settle()
    for _ in PLANT.times[PLANT.times > PLANT.control.control_start_h]:
        start = time.process_time()
        feed = mpc.make_step(vessel.state).item()
        seconds.append(time.process_time() - start)
        vessel.advance(feed, PLANT.interval_h)
    return np.mean(seconds)


def main():
    model, ours, theirs = fp.identify(PLANT.batches(9, seed=0)), [], []
    for seed in (0, *SEEDS):  # the first warms both up
        timed = Timed(
            fp.Controller(
                model, PLANT.control.setpoint, PLANT.control.feed_limits, PLANT.control.max_move, PLANT.interval_h
            )
        )
        settle()
        moves = closed_loop(PLANT, timed, seed).moves
        horizon = len(moves[0].plan) - 1
        ours.append(np.array([timed.seconds, timed.seconds + timed.filter_seconds]) / len(moves))
        theirs.append(peer_seconds(horizon, seed))
    their_ms = 1e3 * np.mean(theirs[1:])
    print(f"Horizon {horizon}: do-mpc takes {their_ms:.1f} ms a step")
    for name, our_ms in zip(("step", "step and assay"), 1e3 * np.mean(ours[1:], axis=0), strict=True):
        print(f"  {name}: {our_ms:.3f} ms ({their_ms / our_ms:.0f}x)")


if __name__ == "__main__":
    main()
