"""The plants and sampling habits on which the controller is scored, each with a PI tuned for it.

`python -m benchmarks.control_cases NAME` tunes that case's PI on the true plant, and prints its gains.
"""

import sys
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace

import numpy as np
from scipy.optimize import minimize

from fermpilot.control.settings import ControlSettings
from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME, PENICILLIN, OdePlant
from fermpilot.tables.schedule import Schedule


class FeedforwardPI:
    """PI with anti-windup, and feedforward from the set point's slope and level."""

    def __init__(self, plant, gains):
        self.plant, self.gains, self.target = plant, gains, Schedule(plant.control.setpoint)
        self.error, self.feed, self.bias = 0.0, None, None

    def observe(self, time_h, biomass):
        if time_h >= self.plant.control.control_start_h:
            self.error = self.target(time_h) - biomass

    def applied(self, time_h, feed):
        self.feed = self.bias = feed

    def step(self, time_h):
        plant, (proportional, integral, slope_gain, level_gain) = self.plant, self.gains
        now = self.target(time_h)
        wanted = (
            self.bias
            + (proportional + integral) * self.error
            + slope_gain * (self.target(time_h + plant.interval_h) - now)
            + level_gain * (now - self.target(plant.control.control_start_h))
        )
        reachable = np.clip(wanted, self.feed - plant.control.max_move, self.feed + plant.control.max_move)
        self.feed = float(np.clip(reachable, *plant.control.feed_limits))
        if (wanted - self.feed) * self.error <= 0:
            self.bias += integral * self.error
        return SimpleNamespace(feed=self.feed)


class BatchPhasePlant(OdePlant):
    """Nothing is fed while the recipe is at zero, in training batches either."""

    def excited_feed(self, rng, share):
        return np.where(self.along(self.control.reference) > 0, super().excited_feed(rng, share), 0)


def overflow_rates(state, _, feed, parameters):
    """A fast bacterium that spills acetate when overfed, which slows it and is eaten later. Feed is in L/h."""
    x, s, acetate, v = state.tolist()
    q_max, q_critical, growth_yield, maintenance = parameters
    s, acetate, dilution = max(s, 0.0), max(acetate, 0.0), feed / v
    q = q_max * s / (0.05 + s) / (1 + acetate / 8)
    spilled = max(q - q_critical, 0.0)
    eaten = min(0.15, max(q_critical - q, 0.0)) * acetate / (0.1 + acetate)
    mu = growth_yield * (q - spilled - maintenance) + 0.15 * spilled + 0.3 * eaten
    return (mu - dilution) * x, -q * x + dilution * (600 - s), (0.5 * spilled - eaten) * x - dilution * acetate, feed


def ageing_rates(state, _, feed, parameters):
    """A slow yeast on a thin feed, whose yield falls as its product builds up. Feed is in mL/h."""
    x, s, p, v = state.tolist()
    q_max, growth_yield, maintenance, burden = parameters
    s, dilution = max(s, 0.0), feed / (1000 * v)
    q = q_max * s / (0.3 + s + s * s / 40)
    mu = growth_yield / (1 + burden * p) * q - maintenance
    return (mu - dilution) * x, -q * x + dilution * (400 - s), 0.02 * q * x - dilution * p, feed / 1000


OVERFLOW = OdePlant(
    name="overflow",
    rates=overflow_rates,
    parameters={"q_max": (1.2, 0.06), "q_critical": (0.7, 0.08), "yield": (0.48, 0.05), "maintenance": (0.05, 0.15)},
    start=((1.0, 0.15), (10, 0.05), (0, 0), (5, 0.02)),
    hours=26,
    assay_sd=0.3,
    control=ControlSettings(
        setpoint=Schedule({6: 7, 10: 14, 15: 30, 21: 50, 26: 56}),
        feed_limits=(0.0, 0.2),
        max_move=0.03,
        interval_h=0.5,
        reference=Schedule({0: 0.0, 4: 0.005, 6: 0.02, 12: 0.06, 18: 0.09, 26: 0.07}),
        control_start_h=6,
    ),
    scored_from_h=8,
)
AGEING = OdePlant(
    name="ageing",
    rates=ageing_rates,
    parameters={"q_max": (0.2, 0.07), "yield": (0.42, 0.05), "maintenance": (0.006, 0.15), "burden": (0.2, 0.15)},
    start=((20, 0.08), (2, 0.2), (0, 0), (10, 0.03)),
    hours=120,
    assay_sd=0.5,
    control=ControlSettings(
        setpoint=Schedule({12: 25, 40: 37, 70: 43, 120: 41}),
        feed_limits=(10, 200),
        max_move=30,
        interval_h=2,
        reference=Schedule({0: 35, 12: 45, 50: 100, 80: 110, 120: 100}),
        control_start_h=12,
    ),
    scored_from_h=20,
)


def with_batch_phase(plant, **changes):
    return BatchPhasePlant(**{field.name: getattr(plant, field.name) for field in fields(plant)}).with_control(
        **changes
    )


# These two recipes were fitted to the set point on the true equations: no open loop does much better.
LAB_LYSOZYME = with_batch_phase(
    LYSOZYME,
    control_start_h=7,
    reference={
        0: 0,
        6: 0,
        7: 28.6,
        21: 29.8,
        22: 11.2,
        30: 14,
        31: 24.7,
        38: 29.8,
        39: 39.1,
        52: 48.6,
        53: 44,
        60: 42.1,
    }
    | {61: 32, 72: 35.3},
    setpoint={7: 9.5, 22: 20, 30: 20, 38: 23, 52: 32, 60: 35, 72: 35},
)
LAB_PENICILLIN = with_batch_phase(
    replace(PENICILLIN, start=((1.5, 0.05), (15, 0.05), (0, 0), (7, 0.01))),
    control_start_h=16,
    reference={0: 0, 14: 0, 16: 10.7, 42: 19.7, 44: 10.3, 58: 10.9, 60: 8.8, 132: 10.6},
    setpoint={16: 7.5, 44: 26, 60: 28, 132: 29},
)


@dataclass(frozen=True)
class Case:
    plant: OdePlant
    sampling: Sampling
    gains: tuple[float, float, float, float]


DENSE, SPARSE = Sampling(), Sampling(every=4, delay=1)
CASES = {
    "lysozyme-dense": Case(LYSOZYME, DENSE, (14.625, 7.098, 29.75, 0.371)),
    "lysozyme-sparse": Case(LYSOZYME, SPARSE, (11.641, 0.982, 23.633, 0.972)),
    "penicillin-dense": Case(PENICILLIN, DENSE, (8.071, 1.483, 6.419, 0.028)),
    "penicillin-sparse": Case(PENICILLIN, SPARSE, (3.558, 0.102, 4.625, 0)),
    "lysozyme-lab-5": Case(LAB_LYSOZYME, Sampling(2, 1, 16, 0.05), (1.32, 0.0318, 28.2, 1.35)),
    "lysozyme-lab-10": Case(LAB_LYSOZYME, Sampling(2, 1, 16, 0.1), (0.555, 0.0439, 29.0, 1.29)),
    "penicillin-lab-5": Case(
        LAB_PENICILLIN.with_control(interval_h=1), Sampling(2, 1, 16, 0.05), (0.333, 0.0122, 12.9, 0.195)
    ),
    "overflow-dense": Case(OVERFLOW, DENSE, (0.0264, 0.00195, 0.0317, 0.000806)),
    "overflow-sparse": Case(OVERFLOW, SPARSE, (0.0133, 0.000195, 0.0289, 0.000873)),
    "ageing-dense": Case(AGEING, DENSE, (26.1, 2.68, 31.2, 1.87)),
    "ageing-sparse": Case(AGEING, SPARSE, (12.8, 0.823, 23.3, 1.82)),
}


def pooled_rmse(runs):
    return float(np.sqrt(np.mean([run.rmse**2 for run in runs])))


def pi_runs(case, seeds, gains=None):
    gains = case.gains if gains is None else gains
    return [closed_loop(case.plant, FeedforwardPI(case.plant, gains), seed, case.sampling) for seed in seeds]


if __name__ == "__main__":
    case = CASES[sys.argv[1]]
    best = minimize(
        lambda factors: pooled_rmse(pi_runs(case, range(2000, 2012), np.abs(factors * case.gains))),
        np.ones(4),
        method="Nelder-Mead",
        options={
            "initial_simplex": np.vstack([np.ones(4), 1 - 0.5 * np.eye(4)]),
            "maxfev": 120,
            "fatol": 0.003,
            "xatol": 0.1,
        },
    )
    print(sys.argv[1], tuple(float(f"{gain:.3g}") for gain in np.abs(best.x * case.gains)), f"RMSE {best.fun:.3f}")
