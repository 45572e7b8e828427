"""Three checks of the planner: its search alone, replanning at each assay, and real runs that overfed."""

import argparse
from unittest.mock import patch

import numpy as np
from scipy.integrate import odeint

import fermpilot as fp
from benchmarks.plan_protocol import identified, planned
from benchmarks.titer import PROCESSES, SIGNALS
from fermpilot.planning import novelty
from fermpilot.planning.scenarios import Scenarios

PUBLISHED = {"secretion": 32.69, "induction": 6.15, "penicillin": 87.99}


def search_alone(_):
    """Each scenario follows the true equations of the nominal batch, which are trusted anywhere."""
    for name, optimum in PUBLISHED.items():
        process = PROCESSES[name]

        def run(scenarios, names, times, inputs, process=process):
            parameters, variants = [nominal for nominal, _ in process.parameters], []
            for hours, feeds in zip(times, inputs, strict=True):
                states = [np.array([nominal for nominal, _ in process.start], float)]
                for span, feed in zip(np.diff(hours), feeds.tolist(), strict=True):
                    options = {"rtol": 1e-9, "atol": 1e-10, "mxstep": 20_000}
                    states.append(odeint(process.rates, states[-1], [0, span], (feed, parameters), **options)[-1])
                variants.append(np.array(states)[:, [SIGNALS.index(each) for each in names]])
            return np.array(variants)[:, None].repeat(len(scenarios.members), axis=1)

        model = identified(process, process.past_batches(4, 0))
        with patch.object(Scenarios, "run", run), patch.object(novelty, "REACH", np.inf):
            plan = planned(process, model)
            found = process.harvest(plan.best(), [None])
        print(f"{name:11} {found:.4g} of the published {optimum} ({found / optimum:.1%})")
        print(plan.breakpoints().T.to_string(header=False))


def replanning(_):
    """The gain of replanning at each assay over the fixed plan, on the same batches, with models of four."""
    for name, process in PROCESSES.items():
        gains = []
        for seed in range(2):
            model, batch_seed = identified(process, process.past_batches(4, seed)), 3000 + seed
            fixed = schedule = planned(process, model).best()
            for now_h in process.times[process.assay_every : -1 : process.assay_every]:
                table = process.run(schedule, "running", batch_seed)
                schedule = planned(process, model, batch=table[table.time_h <= now_h]).best()
            gains.append(process.harvest(schedule, [batch_seed]) / process.harvest(fixed, [batch_seed]) - 1)
        print(f"{name:11} {np.mean(gains):+.1%}", np.round(gains, 3), flush=True)


def protein_l(path):
    """Three of these runs piled up over 130 g/L of glycerol."""
    model = fp.identify(path, conditions=["temp_C"], substrate="substrate", volume="volume_L", product="product")
    for past in model.summary.past:
        fed, last = sum(row[0] for row in past.inputs) * model.summary.step_h, past.last
        amount = last["product"] * last["volume_L"]
        print(f"{past.name}: fed {fed:.0f} g, left {last['substrate']:.0f} g/L, made {amount:.1f}")
    plan = fp.optimize_feed(model, 12, feed_limits=(0, 120), interval_h=0.25, conditions={"temp_C": (25, 37)})
    print(plan.breakpoints(), f"Fed {plan.proposal.totals[0]:.0f} g", plan.best().iloc[-1], *plan.notes, sep="\n")
    print(plan.harvest, plan.gain)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (search_alone, replanning, protein_l)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("table", nargs="?", help="for protein_l: its batches table")
    arguments = parser.parse_args()
    checks[arguments.check](arguments.table)
