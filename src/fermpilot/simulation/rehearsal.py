"""The real controller against many plausible fermenters, at several assay intervals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from fermpilot._numbers import positive, whole
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.parallel import Progress, repeat
from fermpilot.simulation.model_plant import ModelPlant
from fermpilot.simulation.plant import Plant
from fermpilot.simulation.plants import OdePlant
from fermpilot.simulation.rehearsal_notes import run_notes, sampling_notes
from fermpilot.simulation.setup import Setup, whole_intervals
from fermpilot.simulation.tally import Digest, Tally, digest, tally

FEWEST_BATCHES, MOST_BATCHES = 20, 1_000_000  # with fewer, no batch lies outside a 90% band
MOST_INTERVALS = 12
MOST_CHECKS = 50
STEPS_PER_WORKER = 2000  # take about as long as a worker takes to start
BIOMASS_TOLERANCE, OTHER_TOLERANCE = 0.05, 0.2  # of the highest set point: a rate or a level swings far more
SETTLING_SHARE = 0.05  # of the run: a batch meets the controller wherever its first hours have left it
BANDED = ("biomass", "assay", "feed")


@dataclass(frozen=True)
class Rehearsal:
    """`tallies` maps hours between assays to what happened, on the same batches.

    For a bundled plant, `held` is the share of its true batches' values that lay within each 90% band.
    """

    setup: Setup
    tolerance: float
    judged_from_h: float
    tallies: dict[float, Tally]
    held: dict[str, float]

    @property
    def assay_every_h(self) -> float:
        return self.setup.sampling.every * self.setup.plant.interval_h

    @property
    def main(self) -> Tally:
        """At the setup's own assay interval."""
        return self.tallies[self.assay_every_h]

    def bands(self) -> pd.DataFrame:
        """The median and the 90% band of the assays, the feed and each true value, at each time."""
        plant = self.setup.plant
        table = pd.DataFrame({"time_h": plant.times})
        for name in dict.fromkeys([*BANDED, *plant.quantities]):
            table[f"{name}_low"], table[f"{name}_median"], table[f"{name}_high"] = self.main.quantiles[name]
        if self.setup.tracks:
            table.insert(1, "setpoint", np.where(plant.controlled, plant.setpoints, np.nan))
            table["chance_outside"] = np.where(plant.controlled, self.main.outside, np.nan)
        return table

    def by_interval(self) -> pd.DataFrame:
        """A row for each assay interval. Chances are for a whole batch, from 0 to 1; `_high` is the 95th percentile."""
        return pd.DataFrame([self._row(hours) for hours in self.tallies])

    @property
    def units(self) -> dict[str, str]:
        plant = self.setup.plant
        units = plant.units | plant.quantities | {"assay": plant.biomass_unit, "setpoint": plant.tracked_unit}
        return {column: units[name] for column in self.bands().columns if (name := column.rsplit("_", 1)[0]) in units}

    @property
    def summary(self) -> dict[str, Any]:
        tracking = {"tolerance": self.tolerance, "judged_from_h": self.judged_from_h} if self.setup.tracks else {}
        return {
            "simulated": True,
            "batches": self.main.batches,
            **tracking,
            **self._row(self.assay_every_h),
            "by_interval": self.by_interval().to_dict("records"),
            "true_plant_within_band": self.held or None,
        }

    @property
    def sampling_notes(self) -> list[Note]:
        notes = sampling_notes(self.setup.plant, self.tallies, self.tolerance, self.judged_from_h)
        return list(notes) if self.setup.tracks else []

    @property
    def run_notes(self) -> list[Note]:
        return run_notes(self.setup, self.main, self.held)

    @property
    def notes(self) -> list[Note]:
        return self.setup.out_of_reach + self.sampling_notes + self.run_notes

    def _row(self, hours: float) -> dict[str, float]:
        found, plant = self.tallies[hours], self.setup.plant
        row = {"assay_every_h": hours, "assays": int(np.isfinite(found.quantiles["assay"][0]).sum())}
        if self.setup.tracks:
            row |= {
                "chance_of_leaving": found.chance("left"),
                "share_of_time_outside": float(found.outside[plant.times >= self.judged_from_h].mean()),
                "rmse": float(found.quantiles["rmse"][1]),
                "largest_error_high": float(found.quantiles["largest_error"][2]),
            }
        row |= {f"chance_over_{name}": found.chance(f"over: {name}") for name in plant.control.limits}
        return row | {"chance_of_limit": found.chance("limit"), "chance_of_alarm": found.chance("alarm")}


def rehearse(
    setup: Setup,
    batches: int = 200,
    assay_intervals_h: Iterable[float] | None = None,
    tolerance: float | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Rehearsal:
    """Run `batches` fermenters, drawn from the setup's model, at its own assay interval and at each of the others.

    `tolerance` is the distance from the set point that is acceptable, by default a share of its highest value.
    `workers` and `cluster` are those of `parallel.repeat`, and don't change the result. By default a short job
    takes fewer workers than there are cores.
    """
    if not isinstance(setup, Setup):
        raise InputError(f"A rehearsal needs a setup from simulation.setup.prepare, not {setup!r:.80}.")
    batches = checked_batches(batches)
    plant, spacings = setup.plant, _spacings(setup, assay_intervals_h)
    if tolerance is None:
        tolerance = float(f"{_default_tolerance(setup):.2g}")
    elif not setup.tracks:
        raise InputError("A tolerance needs a set point, and this run only follows a feed schedule.")
    else:
        tolerance = positive(tolerance, "The tolerance")
    settled_h = max(plant.scored_from_h, plant.control.control_start_h + SETTLING_SHARE * plant.hours)
    judged_from_h = float(plant.times[np.searchsorted(plant.times[:-1], settled_h)])

    plausible = replace(setup, plant=_plausible(setup))
    checks = 0 if plausible.plant is plant else min(batches, MOST_CHECKS)
    setups = [replace(plausible, sampling=replace(setup.sampling, every=every)) for every in spacings]
    job = _Job(setups, setup, batches, tolerance, judged_from_h, whole(seed, "The seed", 0, 2**32 - 1))
    runs = len(setups) * batches + checks
    if workers is None and cluster is None:
        workers = min(max(runs * len(plant.times) // STEPS_PER_WORKER, 1), cpu_count())
    digests = repeat(job, range(runs), workers=workers, cluster=cluster, progress=progress)
    tallies = {every * plant.interval_h: tally(islice(digests, batches), batches) for every in spacings}
    held = share_within(tallies[setup.sampling.every * plant.interval_h], digests, plant)
    return Rehearsal(setup, tolerance, judged_from_h, tallies, held)


def checked_batches(batches: int) -> int:
    return whole(batches, "The number of batches to rehearse", FEWEST_BATCHES, MOST_BATCHES)


def share_within(found: Tally, digests: Iterator[Digest], plant: Plant) -> dict[str, float]:
    """The share of other batches' values, under control, that lie within each 90% band. Empty without batches."""
    others, shares = list(digests), {}
    for name in BANDED if others else ():
        low, _, high = found.quantiles[name]
        values, slack = np.array([each.values[name] for each in others]), 1e-9 * high
        scored = plant.controlled & np.isfinite(low)
        if scored.any():
            shares[name] = float(((values >= low - slack) & (values <= high + slack))[:, scored].mean())
    return shares


@dataclass(frozen=True)
class _Job:
    """Its numbers count through the batches of each of `setups`, and then through those of the true plant."""

    setups: list[Setup]
    truth: Setup
    batches: int
    tolerance: float
    judged_from_h: float
    seed: int

    def __call__(self, number: int) -> Digest:
        index, batch = divmod(number, self.batches)
        setup, stream = (self.setups[index], 3) if index < len(self.setups) else (self.truth, 4)
        run = setup.run(np.random.SeedSequence([self.seed, stream, batch]))
        return digest(run, self.tolerance, self.judged_from_h)


def _default_tolerance(setup: Setup) -> float:
    highest = setup.plant.highest_setpoint
    if setup.plant.control.controlled != "biomass":
        return OTHER_TOLERANCE * highest
    if setup.model and setup.out_of_reach:
        highest = min(highest, setup.model.summary.output_range[1])
    return BIOMASS_TOLERANCE * highest


def _plausible(setup: Setup) -> Plant:
    """A bundled plant is rehearsed as a user's own would be: through the model identified from its batches."""
    plant = setup.plant
    if not isinstance(plant, OdePlant) or setup.model is None:
        return plant
    return ModelPlant(model=setup.model, **{field.name: getattr(plant, field.name) for field in fields(Plant)})


def _spacings(setup: Setup, intervals_h: Iterable[float] | None) -> list[int]:
    """Control intervals between assays."""
    plant, own = setup.plant, setup.sampling.every
    if intervals_h is None:
        longest = np.sum(plant.controlled) / 3 if setup.tracks else 0
        near = dict.fromkeys((2 * own, own // 2, own // 4, 4 * own, 8 * own))
        return sorted([own, *[every for every in near if 1 <= every <= longest][:3]])
    if isinstance(intervals_h, str) or not isinstance(intervals_h, Iterable):
        raise InputError(f"The assay intervals are a list of hours, such as [2, 4, 8], not {intervals_h!r}.")
    hours = [positive(each, "An assay interval") for each in islice(intervals_h, MOST_INTERVALS + 1)]
    if len(hours) > MOST_INTERVALS:
        raise InputError(f"A rehearsal compares at most {MOST_INTERVALS} assay intervals.")
    return sorted({own, *(whole_intervals(each, plant, "between assays") for each in hours)})
