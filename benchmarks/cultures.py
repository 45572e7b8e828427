"""Simulated cultures that differ in kind from each other and from the model, recorded as a lab would.

The model's terms and priors were chosen on these. A state is (biomass, substrate, product, by-product, volume, hidden).
Each batch has traits of its own, some of which wander, and nobody assays at night.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.integrate import odeint

ASSAYS = ["biomass", "substrate", "product", "byproduct", "volume"]


def monod(amount, half):
    return amount / (half + amount)


def induced_bacterium(x, s, p, acetate, stress, hour, u, k):
    """Induction by a switch, an optimum of temperature, and stress that builds up and lyses the cells."""
    warmth = np.exp(-(((u["temp"] - 37) / 11) ** 2))
    uptake = 1.1 * k[0] * warmth * monod(s, 0.1) / (1 + acetate / 8) / (1 + 2 * stress)
    spilled = max(uptake - 0.6 * warmth / (1 + 3 * stress), 0)
    reused = 0.08 * monod(acetate, 0.2) / (1 + 5 * s)
    growth = 0.48 * k[1] * (uptake - 0.8 * spilled + 0.6 * reused - 0.03) - 0.015 * k[3] * stress**2
    made = 0.012 * k[2] * u["induced"] * monod(uptake, 0.08) * np.exp(-(((u["temp"] - 30) / 7) ** 2)) / (1 + stress)
    return growth, uptake, made * x - 0.01 * p, 0.5 * spilled - reused, 0.06 * u["induced"] * warmth


def animal_cells(x, s, p, lactate, ammonia, hour, u, k):
    """Daily boluses, lactate from glycolysis that is later consumed, and death by a poison that nobody assays."""
    growth = 0.032 * k[0] * monod(s, 0.5) / (1 + lactate / 8) / (1 + (ammonia / 5) ** 4)
    death = 0.001 + 0.016 * k[3] * monod(ammonia**3, 500) + 0.015 * (1 - monod(s, 0.2))
    uptake = (0.45 * growth + 0.005 * monod(s, 0.2)) / k[1]
    made = 0.9 * k[2] * (1 - 15 * growth) * monod(s, 0.1)
    return growth - death, uptake, made * x, 0.3 * growth - 0.002 * monod(lactate, 1), (0.004 + 0.1 * growth) * x


def methylotroph(x, s, p, _, adapted, hour, u, k):
    """A first feed grows the cells. They adapt slowly to the second, which induces them and is toxic in excess."""
    on_second = u["feed"] > 0
    uptake = k[0] * (0.01 + 0.07 * adapted if on_second else 0.3) * s / (0.2 + s + s * s / (15 if on_second else 300))
    growth = k[1] * (0.33 if on_second else 0.55) * (uptake - 0.012)
    made = 0.6 * k[2] * adapted * uptake * np.exp(-uptake / 0.05)
    return growth, uptake, made * x - 1e-4 * k[3] * x * p * (u["ph"] - 3.5), 0, 0.15 * on_second * (1 - adapted)


def oleaginous_yeast(x, s, p, _, nitrogen_used, hour, u, k):
    """Growth ends with the nitrogen, which nobody assays. Only then is the product made."""
    nitrogen = monod(max(22 * k[3] - nitrogen_used, 0), 1.5)
    growth = 0.16 * k[0] * nitrogen * monod(s, 1) / (1 + s / 150)
    made = 0.022 * k[2] * (1 - nitrogen) * monod(s, 3) * max(1 - p / (1.6 * x), 0)
    return growth, growth / (0.5 * k[1]) + made / 0.28 + 0.008 * monod(s, 0.1), made * x, 0, growth * x


def acid_producer(x, s, p, _, lag, hour, u, k):
    """A lag that varies, and a product that takes most of the substrate and stops the growth."""
    growth = 0.4 * k[0] * monod(s, 1) * max(1 - p / 95, 0) ** 2 * monod(lag**3, 30 * k[3] ** 4)
    made = k[2] * (5 * growth + 0.25 * monod(s, 2) * max(1 - p / 130, 0))
    return growth - 2e-4 * p, growth / (0.6 * k[1]) + made / 0.95, made * x, 0, 1


def fungus(x, s, p, _, age, hour, u, k):
    """Oxygen limits dense broth. Strains differ, and the product is repressed by sugar and degraded when it ends."""
    strain = {"A": (1, 1), "B": (0.85, 1.6), "C": (1.1, 0.6)}[u["strain"]]
    uptake = min(0.25 * k[0] * strain[0] * monod(s, 0.03 * x), 2.6 * k[3] / x)
    growth = 0.5 * k[1] * (uptake - 0.02) - 6e-5 * age
    made = 0.004 * k[2] * strain[1] * monod(uptake, 0.02) / (1 + s / 2)
    return growth, uptake, made * x - 0.012 * p * (1 - monod(uptake, 0.02)), 0, 1 - 12 * max(growth, 0) * min(age, 3)


def unstable_producer(x, s, p, _, revertants, hour, u, k):
    """Cells that have lost their plasmid take over at a time that varies, and they eat the product."""
    lost = monod(revertants, 1)
    uptake = 0.5 * k[0] * monod(s, 0.2) * (1 + 0.5 * lost)
    growth = k[1] * (0.25 + 0.2 * lost) * (uptake - 0.04)
    made = 0.22 * k[2] * (1 - lost) * uptake - 0.02 * lost * monod(p, 2)
    return growth, uptake, made * x, 0, (revertants + 3e-4 * k[3] ** 5) * (0.07 + max(growth, 0))


@dataclass(frozen=True)
class Culture:
    kinetics: Callable  # rates of growth, uptake and by-product per cell, of product per litre, and of the hidden state
    start: tuple  # biomass, substrate, volume
    hours: float
    feeds: dict  # name: (substrate in a litre of it, {hour: mL/h})
    assay_h: float
    arguments: dict  # for fp.identify
    horizon_h: float
    conditions: Callable = lambda hours, rng: {}
    error: float = 0.04
    spread: tuple = (0.06, 0.05, 0.12, 0.15)  # of the four traits
    start_spread: float = 0.15
    sample_ml: float = 0.0
    detection_limit: float = 0.015  # of a batch's highest value: less is written as 0
    boluses: list = field(default_factory=list)  # feeds that are given once a day

    def batches(self, count, seed, variety=0.5):
        rng = np.random.default_rng(seed)
        return pd.concat([self.run(rng, variety).assign(batch=f"R{i + 1}") for i in range(count)], ignore_index=True)

    def run(self, rng, variety=0.5):
        times = np.linspace(0, self.hours, 97)
        inputs = pd.DataFrame(self.conditions(times, rng), index=range(len(times)))
        for name, (_, knots) in self.feeds.items():
            change = np.interp(times, [0, self.hours / 2, self.hours], rng.uniform(-1, 1, 3) * variety)
            inputs[name] = np.interp(times, list(knots), list(knots.values()), left=0, right=0) * np.exp(change)
        due, assayed = 0.0, np.zeros(len(times), bool)
        for row, hour in enumerate(times):
            if (hour >= due and hour % 24 <= 12) or hour == self.hours:
                assayed[row], due = True, hour + self.assay_h * rng.uniform(0.6, 1.1) * (self.assay_h < 24)
                due += 23.9 * (self.assay_h >= 24)
        for name in self.boluses:
            inputs[name] *= 24 * assayed
        wander = np.cumsum(rng.normal(size=(len(times), 4)), axis=0) / len(times) ** 0.5
        traits, pump = np.exp((rng.normal(size=4) + 0.6 * wander) * self.spread), np.exp(0.03 * rng.normal())
        x, s, v = self.start * np.exp(rng.normal(size=3) * [self.start_spread, 0.07, 0.02])
        states, step_h = [np.array([x, s, 0, 0, v, 0])], times[1]
        for row, u in enumerate(inputs.to_dict("records")[:-1]):
            flows = {name: pump * u[name] / 1000 / (step_h if name in self.boluses else 1) for name in self.feeds}
            given = sum(flows.values()), sum(flow * self.feeds[name][0] for name, flow in flows.items())
            state = states[-1] - [0, 0, 0, 0, assayed[row] * self.sample_ml / 1000, 0]
            states.append(odeint(self._rates, state, times[row : row + 2], (u, traits[row], *given), rtol=1e-5)[-1])
        true = np.maximum(states, 0)[:, :5]
        sds = np.hypot(self.error * true, 0.1 * self.error * true.max(axis=0)) * [1, 1, 1, 1, 0.1]
        read = np.maximum(true + sds * rng.standard_t(6, true.shape), 0)
        read[:, 1:4] *= read[:, 1:4] > self.detection_limit * true.max(axis=0)[1:4]
        table = pd.DataFrame(np.where(assayed[:, None], read, np.nan), columns=ASSAYS)
        return pd.concat([inputs, table], axis=1).assign(time_h=times, sample_ml=self.sample_ml * assayed)

    def _rates(self, state, hour, u, traits, flow, supply):
        x, s, p, byproduct, volume, hidden = np.maximum(state, [1e-6, 0, 0, 0, 1e-3, 0])
        growth, uptake, made, formed, hidden_rate = self.kinetics(x, s, p, byproduct, hidden, hour, u, traits)
        changes = np.array([growth * x, supply / volume - uptake * x, made, formed * x])
        return *(changes - flow / volume * state[:4]), flow, hidden_rate


def _induction(times, rng):
    is_on = times >= rng.uniform(20, 28)
    return {"induced": 1.0 * is_on, "temp": np.where(is_on, rng.uniform(25, 37), 37)}


ALL = {"substrate": "substrate", "product": "product"}
CULTURES = {
    "induced bacterium": Culture(
        induced_bacterium, (0.3, 10, 2), 48, {"feed": (500, {8: 5, 24: 22, 48: 22})}, 2.5,
        ALL | {"conditions": ["induced", "temp"], "byproducts": ["byproduct"]}, 16, _induction,
    ),
    "bacterium from induction": Culture(
        induced_bacterium, (25, 0.05, 1.2), 12, {"feed": (500, {0: 12, 12: 30})}, 2,
        ALL | {"conditions": ["temp"], "volume": "volume", "withdrawn": "sample_ml"}, 6,
        lambda times, rng: {"induced": 1.0, "temp": rng.uniform(25, 37)}, 0.03, start_spread=0.3, sample_ml=30,
    ),
    "animal cells": Culture(
        animal_cells, (0.5, 6, 2), 288, {"shot": (80, {70: 1, 140: 2, 280: 1.5})}, 24,
        ALL | {"inputs": [], "boluses": ["shot"], "byproducts": ["byproduct"]}, 72, error=0.06, boluses=["shot"],
    ),
    "precise animal cells": Culture(
        animal_cells, (0.5, 6, 2), 288, {"feed": (80, {70: 1, 140: 2, 220: 1.5})}, 24,
        ALL | {"byproducts": ["byproduct"]}, 72, error=0.003, spread=(0.01,) * 4, start_spread=0.6, detection_limit=0,
    ),
    "methylotroph": Culture(
        methylotroph, (0.5, 40, 5), 120, {"feed": (790, {35: 5, 55: 22, 120: 30}), "glycerol": (600, {24: 60, 32: 60})},
        5, {"inputs": ["feed", "glycerol"], "conditions": ["ph"], "volume": "volume", "product": "product"}, 24,
        lambda times, rng: {"ph": rng.uniform(4, 6.5)},
    ),
    "oleaginous yeast": Culture(oleaginous_yeast, (0.4, 30, 3), 120, {"feed": (600, {24: 8, 120: 7})}, 6, ALL, 24),
    "acid producer": Culture(acid_producer, (0.1, 50, 2), 54, {"feed": (600, {14: 14, 40: 8})}, 3, ALL, 18),
    "fungus": Culture(
        fungus, (1, 15, 8), 168, {"feed": (500, {20: 15, 60: 30, 168: 28})}, 10,
        {"conditions": ["strain"], "product": "product"}, 36,
        lambda times, rng: {"strain": rng.choice(list("ABC"))}, 0.07,
    ),
    "unstable producer": Culture(
        unstable_producer, (0.5, 12, 1), 80, {"feed": (500, {13: 2.5, 40: 8, 80: 10})}, 6,
        {"product": "product", "volume": "volume"}, 24, error=0.06, spread=(0.1, 0.1, 0.15, 0.4),
    ),
}  # fmt: skip
