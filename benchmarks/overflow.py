"""The controller on two cultures that too much feed harms, assayed by day only.

The yeast follows Sonnleitner & Käppeli (1986): sugar beyond its respiratory capacity becomes ethanol, which it uses
later. The E. coli follows Xu, Jahic & Enfors (1999): the excess becomes acetate, which inhibits it, and induction
halves its rates. Both reference feeds stay just under the overflow. Units are h, g/L, L and, for the feed, mL/h.

Each training seed gives four to six past batches, and its model controls six fresh ones. A line shows the mean RMSE,
and the worst final biomass as a share of the same batch's on the reference feed.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd

import fermpilot as fp

STEP_H, ASSAY_ERROR, DELAY_H = 0.005, 0.05, 0.5
ASSAYS = ["biomass", "glucose", "byproduct"]


def yeast_rates(glucose, ethanol, hour, p):
    uptake = p["uptake"] * glucose / (glucose + 0.1)
    capacity = p["capacity"] / (1 + ethanol / 40)  # g of oxygen per g and h
    respired = min(uptake, capacity / 0.417)
    fermented = uptake - respired
    reused = min(0.236 * ethanol / (ethanol + 0.1) * 0.1 / (0.1 + glucose), (capacity - 0.417 * respired) / 1.12)
    growth = p["yield"] * (0.49 * respired + 0.05 * fermented + 0.72 * reused) - 0.005
    return growth, uptake, 0.48 * fermented - reused


def ecoli_rates(glucose, acetate, hour, p):
    burden = 0.5 if hour >= p["induction_h"] else 1.0
    uptake = burden * p["uptake"] * glucose / (glucose + 0.05) / (1 + acetate / 5)
    capacity = burden * p["capacity"] / (1 + acetate / 4)  # g of glucose per g and h
    respired = min(uptake, capacity)
    spilled = uptake - respired
    reused = min(0.15 * acetate / (acetate + 0.05), 0.9 * (capacity - respired))
    growth = p["yield"] * (0.51 * (respired - 0.04) + 0.15 * spilled + 0.4 * reused)
    return growth, uptake, 0.5 * spilled - reused


@dataclass(frozen=True, eq=False)
class OverflowPlant:
    kinetics: Callable  # (glucose, by-product, hour, parameters) -> specific growth, uptake and overflow
    parameters: dict
    start: tuple  # biomass, glucose, volume
    feed_glucose: float
    hours: float
    feed_start_h: float
    reference: Callable
    feed_limits: tuple
    max_move: float
    interval_h: float = 0.5
    inoculated_at: float = 8  # o'clock

    @property
    def times(self):
        return np.arange(0, self.hours + 1e-9, self.interval_h)

    def feed(self, hour):
        return self.reference(hour) if hour >= self.feed_start_h else 0.0

    def assay_hours(self, rng):
        """Every 2 to 4 h from 8 to 20 o'clock, and at harvest."""
        hours, due = {self.hours}, 0.0
        for hour in self.times:
            if hour >= due and 8 <= (self.inoculated_at + hour) % 24 <= 20:
                hours.add(float(hour))
                due = hour + rng.integers(2, 5)
        return hours

    def batches(self, count, seed, variety=0.25):
        """Training batches: the reference feed, scaled by up to `variety` for each batch and again every 6 h."""
        rng, rows = np.random.default_rng(seed), []
        for number, level in enumerate(1 + variety * rng.permutation(np.linspace(-1, 1, count))):
            vessel, assayed = OverflowVessel(self, rng), self.assay_hours(rng)
            wobble = 1 + variety * rng.uniform(-0.6, 0.6, int(self.hours // 6) + 1)
            for hour in self.times:
                feed = min(self.feed(hour) * level * wobble[int(hour // 6)], self.feed_limits[1])
                readings = vessel.assay(rng) if hour in assayed else {}
                rows.append({"batch": f"B{number + 1}", "time_h": hour, "feed": feed} | readings)
                vessel.advance(feed, self.interval_h)
        return pd.DataFrame(rows)

    def nominal(self, level):
        """The nominal batch's biomass on a multiple of the reference feed."""
        vessel, biomass = OverflowVessel(self), []
        for hour in self.times:
            biomass.append(vessel.biomass)
            vessel.advance(min(level * self.feed(hour), self.feed_limits[1]), self.interval_h)
        return np.array(biomass)

    def setpoints(self):
        """The biomass on the reference feed, on 80% of it, and up to 10% above the best of any multiple of it."""
        best = np.max([self.nominal(level) for level in np.arange(1, 2.01, 0.05)], axis=0)
        beyond = best * np.interp(self.times, [self.feed_start_h, 2 * self.hours / 3], [1, 1.1])
        return {"usual": self.nominal(1), "lower": self.nominal(0.8), "beyond": beyond}

    def closed_loop(self, controller, seed, assays=("biomass",)):
        """The true biomass of a fresh batch under `controller`, or on the reference feed if that is None."""
        rng = np.random.default_rng(seed)
        vessel, assayed, waiting, biomass = OverflowVessel(self, rng), self.assay_hours(rng), [], []
        for hour in self.times:
            biomass.append(vessel.biomass)
            if hour in assayed:
                waiting.append((hour, vessel.assay(rng)))
            feed = self.feed(hour)
            if controller:
                while waiting and waiting[0][0] + DELAY_H <= hour:
                    drawn_h, readings = waiting.pop(0)
                    controller.observe(drawn_h, **{name: readings[name] for name in assays})
                if hour <= self.feed_start_h:
                    controller.applied(hour, feed)
                else:
                    feed = controller.step(hour).feed
            vessel.advance(feed, self.interval_h)
        return np.array(biomass)

    def score(self, new_controller, setpoint, seeds, assays=("biomass",)):
        """A row for each batch: the RMSE while fed, and the final biomass relative to the open loop's."""
        rows = []
        for seed in seeds:
            biomass = self.closed_loop(new_controller(), seed, assays)
            errors = (biomass - setpoint)[self.times > self.feed_start_h]
            rows.append((np.sqrt(np.mean(errors**2)), biomass[-1] / _open_loop(self, seed)[-1]))
        return np.array(rows)


@cache
def _open_loop(plant, seed):
    return plant.closed_loop(None, seed)


class OverflowVessel:
    """One batch. With `rng`, its inoculum, yield, capacity and pump differ from the nominal ones."""

    def __init__(self, plant, rng=None):
        inoculum, yield_, capacity, self.pump = np.exp(rng.normal(0, [0.1, 0.04, 0.05, 0.04])) if rng else np.ones(4)
        self.plant, self.p = plant, dict(plant.parameters)
        self.p["yield"] *= yield_
        self.p["capacity"] *= capacity
        self.biomass, self.glucose, self.volume = plant.start[0] * inoculum, *plant.start[1:]
        self.byproduct = self.hour = 0.0

    def assay(self, rng):
        values = np.array([self.biomass, self.glucose, self.byproduct]) * (1 + ASSAY_ERROR * rng.normal(size=3))
        return dict(zip(ASSAYS, values.round(2).tolist(), strict=True))

    def advance(self, feed, hours):
        flow = self.pump * feed / 1000
        for _ in range(round(hours / STEP_H)):
            # Uptake is stiff, so the glucose is stepped implicitly.
            dilution, before = flow / self.volume, max(self.glucose, 1e-9)
            per_glucose = self.plant.kinetics(before, self.byproduct, self.hour, self.p)[1] / before
            supplied = before + STEP_H * dilution * self.plant.feed_glucose
            self.glucose = supplied / (1 + STEP_H * (per_glucose * self.biomass + dilution))
            growth, _, made = self.plant.kinetics(self.glucose, self.byproduct, self.hour, self.p)
            self.byproduct = max(self.byproduct + STEP_H * (made * self.biomass - dilution * self.byproduct), 0.0)
            self.biomass *= 1 + STEP_H * (growth - dilution)
            self.volume += STEP_H * flow
            self.hour += STEP_H


class ReferencePI:
    """An untuned PI that scales the reference feed by 1 + e + 0.05 ∫e, where e is the relative error."""

    def __init__(self, plant, setpoint):
        self.plant, self.setpoint = plant, setpoint
        self.error, self.integral, self.last_h = 0.0, 0.0, plant.feed_start_h

    def observe(self, time_h, biomass):
        if time_h >= self.plant.feed_start_h:
            self.error = 1 - biomass / np.interp(time_h, self.plant.times, self.setpoint)
            self.integral, self.last_h = self.integral + self.error * min(time_h - self.last_h, 4), time_h

    def applied(self, time_h, feed):
        pass

    def step(self, time_h):
        wanted = self.plant.feed(time_h) * (1 + self.error + 0.05 * self.integral)
        return SimpleNamespace(feed=float(np.clip(wanted, *self.plant.feed_limits)))


def ecoli_feed(hour):
    """Exponential, with a cut and a slower rise from the induction on."""
    return 9.5 * np.exp(0.125 * (min(hour, 26) - 6) + 0.06 * max(hour - 26, 0)) * (0.55 if hour >= 26 else 1)


YEAST = OverflowPlant(
    yeast_rates,
    {"uptake": 3.5, "capacity": 0.175, "yield": 1.0},
    start=(1.0, 10.0, 5.0),
    feed_glucose=400,
    hours=36,
    feed_start_h=10,
    reference=lambda hour: min(21 * np.exp(0.16 * (hour - 10)), 220),
    feed_limits=(0, 400),
    max_move=40,
)
ECOLI = OverflowPlant(
    ecoli_rates,
    {"uptake": 1.1, "capacity": 0.45, "yield": 1.0, "induction_h": 26},
    start=(1.0, 6.0, 5.0),
    feed_glucose=500,
    hours=36,
    feed_start_h=6,
    feed_limits=(0, 300),
    max_move=40,
    reference=ecoli_feed,
)
PLANTS = {"yeast": YEAST, "ecoli": ECOLI}
GROWTH_RATES = {"yeast": 0.15, "ecoli": 0.12}


def controller_for(plant, model, setpoint):
    reference = {hour: plant.feed(hour) for hour in plant.times}
    targets = dict(zip(plant.times, setpoint, strict=True))
    return fp.Controller(model, targets, plant.feed_limits, plant.max_move, plant.interval_h, reference=reference)


def growth_rate_error(plant, model, rate, seed):
    """The RMSE of the specific growth rate over 12 h of feeding, after the first two.

    Without a model the feed is exponential, from the nominal batch's cell mass and the yield that holds it at `rate`.
    """
    start_h = plant.feed_start_h + 2
    nominal, vessel = OverflowVessel(plant), OverflowVessel(plant, rng := np.random.default_rng(seed))
    limits, assayed = (plant.feed_limits, plant.max_move, plant.interval_h), plant.assay_hours(rng)
    controller = model and fp.Controller(model, {0: rate}, *limits, controlled="growth_rate")
    levels = np.geomspace(1e-5, 1, 500)
    growth, uptake, _ = np.transpose([plant.kinetics(level, 0, 0, plant.parameters) for level in levels])
    per_cell, waiting, masses = np.interp(rate, growth, uptake) * 1000 / plant.feed_glucose, [], []
    for hour in plant.times[plant.times <= start_h + 12]:
        feed = plant.feed(hour)
        if hour >= start_h:
            masses.append(vessel.biomass * vessel.volume)
            feed = per_cell * nominal.biomass * nominal.volume * np.exp(rate * (hour - start_h + plant.interval_h / 2))
        else:
            nominal.advance(feed, plant.interval_h)
        sample = vessel.assay(rng)
        if controller:
            for drawn_h, readings in waiting:
                controller.observe(drawn_h, **{name: readings[name] for name in model.assayed})
            waiting = [(hour, sample)] * (hour in assayed)
            feed = controller.step(hour).feed if hour >= start_h else feed
            controller.applied(hour, feed)
        vessel.advance(feed, plant.interval_h)
    return np.sqrt(np.mean((np.diff(np.log(masses))[4:] / plant.interval_h - rate) ** 2))


def report(name, training_seeds):
    plant, tables = PLANTS[name], [PLANTS[name].batches(4 + seed % 3, seed) for seed in range(training_seeds)]
    models = {
        "biomass alone": [fp.identify(table.drop(columns=ASSAYS[1:])) for table in tables],
        "all assays": [fp.identify(table, substrate="glucose", byproducts=["byproduct"]) for table in tables],
    }
    for kind, setpoint in plant.setpoints().items():
        laws = {
            "reference feed": [lambda: None] * len(tables),
            "PI": [partial(ReferencePI, plant, setpoint)] * len(tables),
        }
        laws |= {law: [partial(controller_for, plant, each, setpoint) for each in own] for law, own in models.items()}
        for law, makers in laws.items():
            assays = ASSAYS if law == "all assays" else ASSAYS[:1]
            rows = np.vstack(
                [plant.score(make, setpoint, range(100 + 6 * k, 106 + 6 * k), assays) for k, make in enumerate(makers)]
            )
            print(f"{name:6} {kind:7} {law:15} RMSE {rows[:, 0].mean():5.2f}, worst {rows[:, 1].min():.2f}", flush=True)
    rate = GROWTH_RATES[name]
    for law, own in ({"exponential": [None] * len(tables)} | models).items():
        errors = [growth_rate_error(plant, each, rate, 100 + 6 * k + i) for k, each in enumerate(own) for i in range(6)]
        print(f"{name:6} {rate:g}/h  {law:15} RMSE {np.mean(errors):.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", help=", ".join(PLANTS))
    parser.add_argument("--training-seeds", type=int, default=5)
    given = parser.parse_args()
    for name in given.plants or PLANTS:
        report(name, given.training_seeds)
