"""Simulated fed-batch fermenters.

A state is (biomass g/L, substrate g/L, product, volume L). Each batch draws its own parameters.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.control.settings import ControlSettings
from fermpilot.errors import InputError
from fermpilot.simulation.plant import EVERY_INTERVAL, Plant, Sampling
from fermpilot.tables.schedule import Schedule

Rates = Callable[[np.ndarray, float, float, Sequence[float]], Sequence[float]]
TRAINING_BATCHES = 9


@dataclass(frozen=True, kw_only=True)
class OdePlant(Plant):
    """A fermenter given by its equations."""

    rates: Rates  # (state, time, feed, parameters) -> d state / dt
    parameters: Mapping[str, tuple[float, float]]  # name: (nominal value, log-normal SD between batches)
    start: tuple[tuple[float, float], ...]  # one (nominal value, log-normal SD) per state
    assay_sd: float

    def draw(self, rng: np.random.Generator, spread: float = 1.0) -> tuple[list[float], np.ndarray]:
        """One batch's parameters and first state."""

        def vary(nominal: float, sd: float) -> float:
            return float(nominal * np.exp(spread * sd * rng.normal()))

        return [vary(*p) for p in self.parameters.values()], np.array([vary(*s) for s in self.start])

    def inoculate(self, rng: np.random.Generator) -> "OdeVessel":
        return OdeVessel(self, *self.draw(rng))

    def run(self, feeds: np.ndarray, parameters: Sequence[float], state: np.ndarray) -> np.ndarray:
        """The states at `times` under a feed for each of them."""
        vessel, states = OdeVessel(self, parameters, state), [state]
        for feed in feeds[:-1]:
            vessel.advance(feed, self.interval_h)
            states.append(vessel.state)
        return np.array(states)

    def excited_feed(self, rng: np.random.Generator, share: float) -> np.ndarray:
        """The reference feed plus steps of up to `share` of the feed range, each held 2 to 6 intervals."""
        control, n = self.control, len(self.times)
        size, reference = share * np.ptp(control.feed_limits), self.along(control.reference)
        steps = np.repeat(rng.uniform(-size, size, n), rng.integers(2, 7, n))[:n] + rng.uniform(-size, size) / 2
        wanted = reference + np.interp(self.times, [0, control.control_start_h], [0.3, 1]) * steps
        feeds = [reference[0]]
        for feed in np.clip(wanted, *control.feed_limits):
            feeds.append(feeds[-1] + np.clip(feed - feeds[-1], -control.max_move, control.max_move))
        return np.array(feeds[1:])

    def batches(self, count: int, seed: int, assay_every: int = 1, excitation: float = 0.35) -> pd.DataFrame:
        """Past runs as a table. A feed holds from its row's time; biomass is blank where not assayed."""
        rng, tables = np.random.default_rng(seed), []
        for number in range(count):
            feeds = self.excited_feed(rng, excitation)
            biomass = self.run(feeds, *self.draw(rng))[:, 0] + self.assay_sd * rng.normal(size=len(feeds))
            biomass[np.arange(len(feeds)) % assay_every > 0] = np.nan
            columns = {"batch": f"B{number + 1}", "time_h": self.times, "feed": feeds, "biomass": biomass}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def lab_batches(self, count: int, seed: int, sampling: Sampling = EVERY_INTERVAL) -> pd.DataFrame:
        """`batches` with their units, assayed as a lab with these habits would."""
        table = self.batches(count, seed)
        error = sampling.relative_sd * np.random.default_rng([seed, 2]).normal(size=len(table))
        table["biomass"] = (table.biomass * (1 + error)).clip(lower=0).where(np.tile(sampling.drawn(self.times), count))
        table.attrs["units"] = self.units
        return table

    def example_batches(self, seed: int) -> pd.DataFrame:
        """A table to show to a user, assayed at every second interval."""
        table = self.lab_batches(TRAINING_BATCHES, seed, Sampling(every=2)).round(3)
        return table.assign(batch="simulated " + table.batch)


@dataclass
class OdeVessel:
    """One batch of a `OdePlant`."""

    plant: OdePlant
    parameters: Sequence[float]
    state: np.ndarray
    feed: float = 0.0

    @property
    def assay_sd(self) -> float:
        return self.plant.assay_sd

    def true(self, name: str) -> float:
        if name != "growth_rate":
            return float(self.state[0 if name == "biomass" else 1])
        slopes = self.plant.rates(self.state, 0.0, self.feed, self.parameters)
        return float(slopes[0] / self.state[0] + slopes[3] / self.state[3])

    def other_assays(self) -> dict[str, float]:
        return {}

    def advance(self, feed: float, hours: float) -> None:
        from scipy.integrate import odeint  # a rehearsal of a model, and each of its workers, does without

        self.feed = feed
        self.state = odeint(self.plant.rates, self.state, [0, hours], args=(feed, self.parameters), mxstep=20_000)[-1]


def lysozyme_rates(state: np.ndarray, _: float, feed: float, parameters: Sequence[float]) -> Sequence[float]:
    """A 100 L enzyme fermentation on the scale of Zhu & Zhu (2018). The parameters are chosen, not fitted."""
    x, s, p, v = state.tolist()  # Python's floats are quicker than NumPy's
    mu_max, ks, kc, ki, growth_yield, maintenance, death, lysis, q_max, decay, s_feed = parameters
    s, flow = max(s, 0.0), 0.01 * float(feed)  # one feed unit is 10 mL/h
    dilution, fed = flow / v, s / (0.05 + s)
    mu = mu_max * s / (ks + kc * x + s + s * s / ki)
    q = q_max * float(np.exp(-0.5 * ((x - 33) / 10) ** 2)) * fed / (1 + s / 5)
    return (
        (mu - death - lysis * p - dilution) * x,
        -(mu / growth_yield + maintenance * fed) * x + dilution * (s_feed - s),
        q * x - (decay + dilution) * p,
        flow,
    )


def penicillin_rates(state: np.ndarray, _: float, feed: float, parameters: Sequence[float]) -> Sequence[float]:
    """Case study I of Banga, Balsa-Canto, Moles & Alonso, J. Biotechnol. 117 (2005) 407. Feed is g sugar/h."""
    x, s, p, v = state.tolist()
    mu_max, growth_yield, q_max, maintenance = parameters
    s, dilution = max(s, 0.0), float(feed) / (500 * v)
    mu = mu_max * s / (0.006 * x + s)
    q = q_max * s / (0.0001 + s * (1 + 10 * s))
    return (
        (mu - dilution) * x,
        -(mu / growth_yield + q / 1.2 + maintenance * s / (0.0001 + s)) * x + dilution * (500 - s),
        q * x - (0.01 + dilution) * p,
        feed / 500,
    )


LYSOZYME = OdePlant(
    name="lysozyme",
    rates=lysozyme_rates,
    parameters={
        "mu_max": (0.25, 0.07),
        "ks": (0.1, 0.1),
        "kc": (0.03, 0.1),
        "ki": (60, 0.1),
        "growth_yield": (0.45, 0.05),
        "maintenance": (0.03, 0.1),
        "death": (0.012, 0.1),
        "lysis": (1e-4, 0.1),
        "q_max": (0.06, 0.1),
        "decay": (0.005, 0.1),
        "s_feed": (500, 0.02),
    },
    start=((3, 0.1), (15, 0.05), (0, 0), (55, 0.02)),
    hours=72,
    assay_sd=0.1,
    control=ControlSettings(
        setpoint=Schedule({12: 14.5, 22: 20, 30: 20, 38: 23, 52: 32, 60: 35, 72: 35}),
        feed_limits=(10, 55),
        max_move=10,
        interval_h=1,
        reference=Schedule({0: 15, 12: 15, 24: 22, 36: 36, 50: 42, 72: 40}),
        control_start_h=12,
    ),
    scored_from_h=16,
    feed_unit="10 mL/h",
)

# The spread between batches, the assay noise, the reference feed and the set point are this project's.
PENICILLIN = OdePlant(
    name="penicillin",
    rates=penicillin_rates,
    parameters={
        "mu_max": (0.11, 0.03),
        "growth_yield": (0.47, 0.04),
        "q_max": (0.0055, 0.03),
        "maintenance": (0.029, 0.08),
    },
    start=((1.5, 0.05), (0, 0), (0, 0), (7, 0.01)),
    hours=132,
    assay_sd=0.15,
    control=ControlSettings(
        setpoint=Schedule({20: 9.5, 44: 26, 60: 28, 132: 29}),
        feed_limits=(0, 50),
        max_move=10,
        interval_h=2,
        reference=Schedule({0: 3, 20: 12, 36: 18, 50: 11, 132: 11}),
        control_start_h=20,
    ),
    scored_from_h=28,
    feed_unit="g/h",
)

PLANTS = {plant.name: plant for plant in (LYSOZYME, PENICILLIN)}


def bundled_plant(name: str) -> OdePlant:
    if name not in PLANTS:
        raise InputError(f"There is no simulated plant called {name!r}. Choose {' or '.join(PLANTS)}.")
    return PLANTS[name]
