"""The sizes of things in a set of batches, read straight from them. The priors are in these units."""

from functools import cached_property

import numpy as np

from fermpilot.dynamics.batches.batch import Series
from fermpilot.dynamics.batches.summary import last_assay_h
from fermpilot.dynamics.batches.training import Training
from fermpilot.tables.units import conversion


class Sizes:
    def __init__(self, training: Training) -> None:
        self.training, columns, summary = training, training.columns, training.summary
        self.hours = max(summary.duration_h - summary.start_h, summary.step_h)
        self.biomass = self.typical(columns.output)
        steps = [
            batch.mean_inputs(np.arange(summary.start_h, last_assay_h(batch, columns) + summary.step_h, summary.step_h))
            for batch in training.batches
        ]
        self.inputs = np.concatenate(steps)  # a row for each step of each batch
        totals = self.inputs.sum(axis=0) * summary.step_h / len(steps)
        given = {name: i for i, name in enumerate(columns.inputs) if totals[i] > 0}
        # By an input's place: its usual total over a batch.
        self.fed = {0: totals[0] or self.hours} | {i: totals[i] for name, i in given.items() if name in columns.feeds}
        self.withdrawn = {i: totals[i] for name, i in given.items() if name == columns.withdrawn}
        levels = [i for name, i in given.items() if name in columns.conditions and name not in columns.categories]
        self.switched = {i: totals[i] for i in levels if self.inputs[:, i].min() == 0}

    def _series(self, name: str) -> list[Series]:
        return [batch.readings[name] for batch in self.training.batches if len(batch.readings[name].times)]

    def highest(self, name: str) -> float:
        """Of all batches, leaving aside a stray value."""
        values = np.concatenate([series.values for series in self._series(name)])
        return float(np.quantile(values, 0.98, method="lower") or values.max()) or 1.0

    def typical(self, name: str) -> float:
        """What a usual batch reaches."""
        reached = np.median([np.quantile(series.values, 0.9) for series in self._series(name)])
        return max(float(reached), 0.1 * self.highest(name))

    def first(self, name: str) -> float | None:
        """The usual value at the start, if it is measured near then."""
        early_h = self.training.summary.start_h + self.hours / 16
        values = [series.values[0] for series in self._series(name) if series.times[0] <= early_h]
        return float(np.median(values)) if values else None

    @cached_property
    def growth_rate(self) -> float:
        """The fastest growth that most batches show over two gaps between assays, and at least a few doublings."""
        fastest = []
        for times, values in self._series(self.training.columns.output):
            logs = np.log(np.maximum(values, 0) + 0.02 * self.biomass)
            later = np.minimum(np.searchsorted(times, times + self.hours / 12), len(times) - 1)
            fastest.append(np.max((logs[later] - logs) / np.maximum(times[later] - times, self.hours / 12)))
        return max(float(np.quantile(fastest, 0.7)), 2.5 / self.hours)

    @cached_property
    def inoculum(self) -> float:
        """The earliest assays, traced back to the start."""
        start_h = self.training.summary.start_h
        firsts = [(times[0] - start_h, values[0]) for times, values in self._series(self.training.columns.output)]
        delays, values = np.array(firsts).T
        early = delays <= np.median(delays)
        traced = np.median((values * np.exp(-max(self.growth_rate, 8 / self.hours) * delays))[early])
        return max(float(traced), 1e-3 * self.biomass)

    @cached_property
    def substrate_demand(self) -> tuple[float, float]:
        """The substrate that a unit of biomass takes, and the SD of its logarithm.

        Where the feed limits growth, the assays stay near 0 and don't show it. But it is about 2 g for a gram, and of
        that order for OD, wet weight and 10⁶ cells/mL, which are the units that give a biomass of ordinary size.
        """
        name = self.training.columns.substrate or ""
        shown, usual = (
            self.highest(name) / (0.4 * self.biomass),
            2 * (conversion("g/L", self.training.columns.unit(name)) or 1),
        )
        return (usual, 0.8) if 0.3 < self.biomass < 1000 and shown < 30 * usual else (shown, 1.8)

    @cached_property
    def starting_volume(self) -> float:
        return float(np.median([series.values[0] for series in self._series(self.training.columns.volume or "")])) or 1

    def flows(self) -> dict[int, float]:
        """The share of the starting volume in a unit of each feed and of the withdrawals, by regression.

        Empty if no batch has two readings of the volume.
        """
        from scipy.optimize import nnls

        signs = dict.fromkeys(self.fed, 1.0) | dict.fromkeys(self.withdrawn, -1.0)
        per_total = np.array([signs[i] / total for i, total in (self.fed | self.withdrawn).items()])
        amounts, changes = [np.zeros((1, len(signs)))], [np.zeros(1)]
        for batch in self.training.batches:
            times, volumes = batch.readings[self.training.columns.volume or ""]
            if len(times) > 1:
                amounts.append((batch.mean_inputs(times) * np.diff(times)[:, None]).cumsum(axis=0)[:, list(signs)])
                changes.append((volumes[1:] - volumes[0]) / self.starting_volume)
        if len(changes) == 1:
            return {}
        shares = np.maximum(nnls(np.concatenate(amounts) * per_total, np.concatenate(changes))[0], 0.02)
        return dict(zip(signs, (shares * np.abs(per_total)).tolist(), strict=True))
