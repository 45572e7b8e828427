"""Five processes that are run for their product, and the protocol for a method that plans their feeds.

States begin with biomass, substrate, product and volume, followed by a by-product if one is assayed. Parameters vary
from batch to batch, and a full vessel takes no more feed. The harvest is product × volume at the end.
Run as a script, it prints the share of the best known harvest that each reference feed misses.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.integrate import odeint

from fermpilot.simulation.plants import LYSOZYME, PENICILLIN, lysozyme_rates, penicillin_rates

PAST_BATCHES, ROUNDS, ROUND_SIZE = 4, 2, 2
SIGNALS = ["biomass", "substrate", "product", "volume", "byproduct"]


@dataclass(frozen=True)
class Process:
    rates: Callable  # (state, time, feeds, parameters) -> d state / dt
    parameters: tuple  # (nominal value, log-normal SD between batches)
    start: tuple
    hours: float
    interval_h: float  # feeds change no more often
    assay_every: int  # intervals
    feed_limits: dict  # name: (low, high)
    litres_per_unit: float  # volume from one unit of any feed for one hour
    max_volume: float
    reference: dict  # name: {hour: feed}, linear in between: what the lab does today
    floors: tuple  # an assay's SD is 5% of its value plus this, for biomass, substrate, product and any by-product
    best_known: float  # mean harvest of the best schedule found from the equations

    @property
    def times(self):
        return np.arange(round(self.hours / self.interval_h) + 1) * self.interval_h

    def schedule(self, knots):
        """A table of time_h and each feed, from {name: {hour: feed}}."""
        feeds = {name: np.interp(self.times, list(points), list(points.values())) for name, points in knots.items()}
        return pd.DataFrame({"time_h": self.times} | feeds)

    def simulate(self, schedule, seed):
        """The true states and the delivered feeds, each held from its row. Without a seed, the batch is nominal."""
        rng = np.random.default_rng(seed)

        def vary(nominal, sd):
            return nominal * np.exp(0 if seed is None else sd * rng.normal())

        parameters, states = [vary(*p) for p in self.parameters], [np.array([vary(*s) for s in self.start])]
        rows = np.searchsorted(schedule.time_h.to_numpy(), self.times + 1e-9) - 1
        feeds = np.clip(
            schedule[list(self.feed_limits)].to_numpy(float)[rows], *np.transpose(list(self.feed_limits.values()))
        )
        for feed in feeds[:-1]:
            room, added = max(self.max_volume - states[-1][3], 0), feed.sum() * self.litres_per_unit * self.interval_h
            if added > room:
                feed *= room / added
            states.append(
                odeint(self.rates, states[-1], [0, self.interval_h], args=(feed.tolist(), parameters), mxstep=20_000)[
                    -1
                ]
            )
        return np.array(states), feeds

    def harvest(self, schedule, seeds=range(1000, 1020)):
        return float(np.mean([np.prod(self.simulate(schedule, seed)[0][-1, 2:4]) for seed in seeds]))

    def run(self, schedule, name, seed):
        """One batch as the lab records it."""
        states, feeds = self.simulate(schedule, seed)
        true = np.maximum(states[:, : len(self.floors) + 1], 0)
        sd = true * np.insert([0.05] * len(self.floors), 3, 0.01) + np.insert(self.floors, 3, 0)
        read = np.maximum(true + sd * np.random.default_rng([seed, 1]).normal(size=true.shape), 0)
        read[np.arange(len(read)) % self.assay_every > 0] = np.nan
        columns = dict(zip(self.feed_limits, feeds.T, strict=True)) | dict(zip(SIGNALS, read.T, strict=False))
        return pd.DataFrame({"batch": name, "time_h": self.times} | columns)

    def past_batches(self, count, seed):
        """One batch on the reference feeds. The others scale them by 0.5 to 2 at the start, middle and end."""
        rng, usual, tables = np.random.default_rng([seed, 2]), self.schedule(self.reference), []
        for number in range(count):
            schedule = usual.copy()
            for name in self.feed_limits:
                exponents = rng.uniform(-1, 1, 3) * (number > 0)
                schedule[name] *= 2 ** np.interp(self.times, [0, self.hours / 2, self.hours], exponents)
            tables.append(self.run(schedule, f"B{number + 1}", 10_000 + 100 * seed + number))
        return pd.concat(tables, ignore_index=True)

    def search(self, plan, seed):
        """How much of the best known harvest a method misses, before its trial batches and after them.

        `plan(process, batches, count)` returns the schedule that it recommends, and `count` schedules to run next.
        """
        batches, missed = self.past_batches(PAST_BATCHES, seed), []
        for round_ in range(ROUNDS + 1):
            best, trials = plan(self, batches, ROUND_SIZE * (round_ < ROUNDS))
            assert len(trials) == ROUND_SIZE * (round_ < ROUNDS), "the batch budget was not kept"
            if round_ in (0, ROUNDS):
                missed.append(1 - self.harvest(best) / self.best_known)
            for trial in trials:
                number = batches.batch.nunique()
                batches = pd.concat(
                    [batches, self.run(trial, f"B{number + 1}", 10_000 + 100 * seed + number)], ignore_index=True
                )
        return missed


def one_feed(rates):
    return lambda state, time_h, feeds, parameters: rates(state, time_h, feeds[0], parameters)


def secretion_rates(state, _, feeds, parameters):
    """Park & Ramirez, AIChE J. 34 (1988) 1550: a yeast's protein, of which the assay sees what is secreted."""
    x, s, secreted, v, total = state
    growth, expression, secretion, demand = parameters
    s, dilution = max(s, 0.0), feeds[0] / v
    mu = growth * s / ((s + 0.4) * (s + 62.5))
    return (
        (mu - dilution) * x,
        -demand * mu * x + dilution * (20 - s),
        secretion * mu / (0.12 + mu) * (total - secreted) - dilution * secreted,
        feeds[0],
        expression * s * np.exp(-5 * s) / (0.1 + s) * x - dilution * total,
    )


def induction_rates(state, _, feeds, parameters):
    """E. coli with an inducer feed: Lee & Ramirez, AIChE J. 40 (1994) 899, after Tholudur & Ramirez (1997)."""
    x, s, p, v, inducer, shock, recovery = state
    growth, growth_yield, expression = parameters
    s, inducer, dilution = max(s, 0.0), max(inducer, 0.0), sum(feeds) / v
    fed, adaptation = s / (14.35 + s * (1 + s / 111.5)), 0.09 * inducer / (0.034 + inducer)
    mu = growth * fed * (shock + 0.22 * recovery / (0.22 + inducer))
    return (
        (mu - dilution) * x,
        100 * feeds[0] / v - dilution * s - mu / growth_yield * x,
        expression * fed * (0.0005 + inducer) / (0.022 + inducer) * x - dilution * p,
        sum(feeds),
        4 * feeds[1] / v - dilution * inducer,
        -adaptation * shock,
        adaptation * (1 - recovery),
    )


def yeast_rates(state, _, feeds, parameters):
    """Overflow after Sonnleitner & Käppeli, Biotechnol. Bioeng. 28 (1986) 927, with a made-up product."""
    x, s, p, v, ethanol = state
    uptake_max, respiration_max, growth_yield, expression = parameters
    s, ethanol, dilution = max(s, 0.0), max(ethanol, 0.0), feeds[0] / 1000 / v
    uptake, capacity = uptake_max * s / (0.1 + s), respiration_max / (1 + ethanol / 10)
    respired = min(uptake, capacity)
    reused = min(0.23 * ethanol / (0.1 + ethanol) * 0.1 / (0.1 + s), 0.35 * (capacity - respired))
    mu = growth_yield * respired + 0.05 * (uptake - respired) + 0.72 * reused
    q = expression * growth_yield * respired / (0.05 + growth_yield * respired) / (1 + ethanol / 3)
    return (
        (mu - dilution) * x,
        -uptake * x + dilution * (400 - s),
        q * x - (0.01 + dilution) * p,
        feeds[0] / 1000,
        (0.48 * (uptake - respired) - reused) * x - dilution * ethanol,
    )


PROCESSES = {
    "lysozyme": Process(
        one_feed(lysozyme_rates),
        tuple(LYSOZYME.parameters.values()),
        LYSOZYME.start,
        hours=72,
        interval_h=2,
        assay_every=3,
        feed_limits={"feed": (0, 100)},
        litres_per_unit=0.01,
        max_volume=100,
        reference={"feed": LYSOZYME.control.reference.points},
        floors=(0.1, 0.05, 0.3),
        best_known=5580,
    ),
    "penicillin": Process(
        one_feed(penicillin_rates),
        tuple(PENICILLIN.parameters.values()),
        PENICILLIN.start,
        hours=132,
        interval_h=2,
        assay_every=6,
        feed_limits={"feed": (0, 50)},
        litres_per_unit=0.002,
        max_volume=10,
        reference={"feed": {0: 2, 40: 8, 132: 10}},
        floors=(0.1, 0.05, 0.03),
        best_known=82.08,
    ),
    "secretion": Process(
        secretion_rates,
        ((21.87, 0.03), (1, 0.05), (4.75, 0.05), (7.3, 0.02)),
        ((1, 0.05), (5, 0.02), (0, 0), (1, 0), (0, 0)),
        hours=15,
        interval_h=0.25,
        assay_every=5,
        feed_limits={"feed": (0, 2)},
        litres_per_unit=1,
        max_volume=15,
        reference={"feed": {0: 0.1, 15: 0.6}},
        floors=(0.02, 0.02, 0.01),
        best_known=30.63,
    ),
    "induction": Process(
        induction_rates,
        ((1, 0.03), (0.51, 0.04), (0.233, 0.05)),
        ((0.1, 0.05), (40, 0.02), (0, 0), (1, 0), (0, 0), (1, 0), (0, 0)),
        hours=10,
        interval_h=0.25,
        assay_every=4,
        feed_limits={"feed": (0, 1), "inducer_feed": (0, 1)},
        litres_per_unit=1,
        max_volume=3,
        reference={"feed": {0: 0.05, 10: 0.05}, "inducer_feed": {0: 0, 2.75: 0, 3: 0.03, 10: 0.03}},
        floors=(0.02, 0.1, 0.01),
        best_known=6.227,
    ),
    "yeast": Process(
        yeast_rates,
        ((3.5, 0.05), (0.42, 0.05), (0.49, 0.03), (0.003, 0.05)),
        ((2, 0.08), (3, 0.05), (0, 0), (4, 0.01), (0, 0)),
        hours=30,
        interval_h=0.5,
        assay_every=5,
        feed_limits={"feed": (0, 400)},
        litres_per_unit=0.001,
        max_volume=7,
        reference={"feed": {0: 20, 30: 70}},
        floors=(0.1, 0.05, 0.01, 0.05),
        best_known=10.12,
    ),
}


if __name__ == "__main__":
    for name, process in PROCESSES.items():
        print(f"{name:11} {1 - process.harvest(process.schedule(process.reference)) / process.best_known:.3f}")
