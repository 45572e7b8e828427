"""The controller on cultures that differ in kind, scored as in `overflow`. Its weights were chosen on these.

A line shows the RMSE as a share of the reference feed's on each set point, the worst final biomass as a share of the
same batch's on that feed, and how many batches had each alarm.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.integrate import odeint

import fermpilot as fp
from benchmarks.cultures import CULTURES, Culture, monod


def phenol_degrader(x, s, p, _, damage, hour, u, k):
    """The substrate is a poison: once it builds up, uptake falls, and it builds up further."""
    uptake = 0.42 * k[0] * s / (0.05 + s + s * s / 1.5)
    return 0.6 * k[1] * (uptake - 0.02) - 0.03 * monod(s**2, 25), uptake, 0, 0, 0


def oxygen_limited(x, s, p, acid, _, hour, u, k):
    """The vessel, not the cell, limits respiration. The excess becomes an acid that stays, and kills."""
    uptake = 0.7 * k[0] * monod(s, 0.1) / (1 + acid / 6)
    spilled = max(uptake - 6.5 * k[3] ** 0.4 / x, 0)
    return 0.45 * k[1] * (uptake - spilled - 0.03) - 0.004 * acid, uptake, 0, 0.4 * spilled, 0


QUIET = {"spread": (0.05, 0.04, 0.1, 0.12), "start_spread": 0.1}
BYPRODUCT = {"substrate": "substrate", "byproducts": ["byproduct"]}
OXYGEN = Culture(oxygen_limited, (0.5, 10, 2), 48, {"feed": (500, {9: 5, 24: 22, 48: 29})}, 3, {}, 16, **QUIET)
KINDS = {
    "phenol degrader": Culture(
        phenol_degrader, (1, 0.5, 2), 48, {"feed": (300, {0: 1.2, 12: 3.2, 24: 8, 36: 18, 48: 26})}, 3, {}, 16, **QUIET
    ),
    "oxygen limited": OXYGEN,
    "oxygen limited, assayed": replace(OXYGEN, arguments=BYPRODUCT),
    **{
        name: CULTURES[name]
        for name in ("induced bacterium", "methylotroph", "animal cells", "acid producer", "fungus", "oleaginous yeast")
    },
}


class Trial:
    """A culture's reference inputs, under one choice of its conditions. The first feed is the one to control."""

    def __init__(self, culture):
        self.culture, self.feed = culture, next(iter(culture.feeds))
        self.interval_h = 24 if culture.boluses else culture.hours / 96
        self.times = np.arange(0, culture.hours + 1e-9, self.interval_h)
        self.inputs = pd.DataFrame(culture.conditions(self.times, np.random.default_rng(1)), range(len(self.times)))
        for name, (_, knots) in culture.feeds.items():
            rates = np.interp(self.times, list(knots), list(knots.values()), left=0, right=0)
            self.inputs[name] = rates * (24 if name in culture.boluses else 1)
        self.reference = self.inputs[self.feed].to_numpy()
        self.fed = np.cumsum(self.reference) > 0

    def run(self, seed=None, controller=None, level=1.0):
        """The true biomass of a batch, which is the nominal one without a seed, and the codes of its alarms."""
        culture, rng, varied = self.culture, np.random.default_rng(seed), seed is not None
        traits, pump = np.exp(varied * rng.normal(size=4) * culture.spread), np.exp(varied * 0.03 * rng.normal())
        x, s, v = culture.start * np.exp(varied * rng.normal(size=3) * [culture.start_spread, 0.07, 0.02])
        state, due, biomass, alarms = np.array([x, s, 0, 0, v, 0]), 0.0, [], set()
        for hour, fed, u in zip(self.times, self.fed, self.inputs.to_dict("records"), strict=True):
            biomass.append(state[0])
            u[self.feed] *= level
            if controller:
                if hour >= due and hour % 24 <= 12:
                    due, read = hour + 0.85 * culture.assay_h, state[:4] * (1 + culture.error * rng.normal(size=4))
                    assays = zip(("biomass", "substrate", "product", "byproduct"), np.maximum(read, 0), strict=True)
                    controller.observe(hour, **{name: x for name, x in assays if name in controller.model.assayed})
                controller.applied(hour, **{name: x for name, x in u.items() if name != self.feed or not fed})
                if fed:
                    move = controller.step(hour)
                    u[self.feed], alarms = move.feed, alarms | {alarm.code for alarm in move.alarms}
            state = self._advanced(state, hour, u, traits, pump)
        return np.array(biomass), alarms

    def _advanced(self, state, hour, u, traits, pump):
        culture, pulse_h = self.culture, 3 if self.culture.boluses else self.interval_h
        flows = {name: pump * u[name] / 1000 / (pulse_h if culture.boluses else 1) for name in culture.feeds}
        given = np.array([sum(flows.values()), sum(flow * culture.feeds[name][0] for name, flow in flows.items())])
        for start, end, share in ((0, pulse_h, 1), (pulse_h, self.interval_h, 0)):
            if end > start:
                state = odeint(
                    culture._rates, state, [hour + start, hour + end], (u, traits, *share * given), rtol=1e-5
                )[-1]
        return state

    def setpoints(self):
        best = np.max([self.run(level=level)[0] for level in (1, 1.2, 1.4, 1.7, 2)], axis=0)
        beyond = best * np.interp(self.times, [self.times[self.fed][0], 2 * self.times[-1] / 3], [1, 1.1])
        return {"usual": self.run()[0], "lower": self.run(level=0.8)[0], "beyond": beyond}

    def controller(self, model, setpoint):
        targets, reference = (dict(zip(self.times, values, strict=True)) for values in (setpoint, self.reference))
        highest = 2 * self.reference.max()
        largest_move = highest if self.culture.boluses else highest / 8
        return fp.Controller(model, targets, (0, highest), largest_move, self.interval_h, reference=reference)


def trained(name, seed):
    return fp.identify(KINDS[name].batches(6, seed, variety=0.3), **KINDS[name].arguments)


def report(name, models, batches):
    trial, seeds, alarms, cells = Trial(KINDS[name]), np.arange(len(models) * batches), Counter(), []
    open_loop = np.array([trial.run(seed)[0] for seed in seeds])
    for kind, setpoint in trial.setpoints().items():
        runs = [trial.run(seed, trial.controller(models[seed % len(models)], setpoint)) for seed in seeds]
        alarms.update(code for _, codes in runs for code in codes)
        biomass = np.array([each for each, _ in runs])
        ours, theirs = (np.sqrt(((x - setpoint)[:, trial.fed] ** 2).mean(axis=1)).mean() for x in (biomass, open_loop))
        cells.append(f"{kind} {ours / theirs:.2f}, worst {(biomass / open_loop)[:, -1].min():.2f}")
    proven = sum(model.feed_effect_proven for model in models)
    print(f"{name:24} {' | '.join(cells)} | {proven} proven; {dict(alarms)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=", ".join(KINDS))
    for name in parser.parse_args().kinds or KINDS:
        report(name, [trained(name, seed) for seed in range(3)], batches=4)
