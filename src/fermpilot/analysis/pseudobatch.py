"""A smoothed batch as if it had been neither diluted nor sampled, so that a change is the cells' own doing.

Each concentration is multiplied by the dilution so far, and the substrate that was fed is taken off.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from fermpilot.analysis.records import total_unit
from fermpilot.analysis.smoother import Slip, smooth
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.batch import Batch, Series
from fermpilot.dynamics.batches.training import Training


@dataclass(frozen=True)
class Pseudobatch:
    """Each course is an array of (times, members, draws), in the user's units."""

    batch: Batch
    times: np.ndarray
    inputs: np.ndarray  # the means between each two times
    levels: dict[str, np.ndarray]  # what each column should have read
    dilution: np.ndarray
    fed: np.ndarray  # substrate, or if that is not assayed and its concentration not given, the first feed itself
    slips: list[Slip]
    has_cells: bool  # at some time, and beyond the noise of an empty vessel's assay

    def held(self, name: str) -> np.ndarray:
        return self.levels[name] * self.dilution

    def at(self, course: np.ndarray, times: np.ndarray | list[float]) -> np.ndarray:
        return _interpolated(times, self.times, course)

    def assays(self, name: str) -> Series:
        """Without the slips, and with the mean of any replicates."""
        times, values = self.batch.readings[name]
        slips = {(slip.time_h, slip.value) for slip in self.slips if slip.signal == name and slip.left_out}
        kept = np.array([each not in slips for each in zip(times, values, strict=True)], bool)
        times, place = np.unique(times[kept], return_inverse=True)
        return Series(times, np.bincount(place, values[kept]) / np.bincount(place))

    def span(self, *names: str) -> tuple[float, float]:
        """The time that the assays of all these columns cover. It is empty if it does not end after it starts."""
        times = [self.batch.readings[name].times for name in names]
        if not self.has_cells:
            return np.inf, -np.inf  # with no cells there is no specific rate
        return max(each.min(initial=np.inf) for each in times), min(each.max(initial=-np.inf) for each in times)


def pseudobatch(
    balance: Balance, training: Training, batch: Batch, concentrations: Mapping[int, float], rng: np.random.Generator
) -> Pseudobatch:
    """`concentrations` has the substrate's in those feeds, by their place, for which it is known."""
    columns, p = training.columns, balance.parameters
    timeline = training.timeline(batch, balance.measured, balance.step_h)
    read = dict(zip(balance.measured, balance.active.searchsorted(p["reads"][0]).tolist(), strict=False))
    volume, delivery = columns.volume or " volume", " delivery"  # no column's name starts with a space
    wanted = read | {volume: balance.place("volume") or 0, delivery: balance.place("delivery") or 0}
    times, states, slips = smooth(balance, timeline, wanted, rng)
    scales = dict(zip(balance.measured, p["scale"].T[..., None], strict=False))
    inputs = batch.mean_inputs(times)
    amounts = np.maximum(inputs, 0) * np.diff(times)[:, None]

    def added(per_unit: np.ndarray) -> np.ndarray:
        return (amounts @ per_unit[:, : amounts.shape[1]].T)[..., None]

    removed = added(p["withdrawal"]) if columns.withdrawn else None
    dilution, per_volume = _vessel(np.maximum(states[volume], 1e-3), added(p["inflow"]), removed)
    supply = p["supply"] * scales.get(columns.substrate or "", 0.0)
    modelled = running_total(per_volume * added(supply) * np.exp(states[delivery][:-1]))
    for i, concentration in concentrations.items():
        supply[:, i] = concentration * p["inflow"][:, i]
    if not (columns.substrate or concentrations) and columns.volume:
        supply[:, 0] = total_unit(columns, columns.inputs[0])[1] / scales[volume][:, 0]
    fed = running_total(per_volume * added(supply))
    if columns.substrate:
        # Between its assays the substrate rises by what the model fed. A bolus must cancel against that same amount.
        knots = np.union1d(times[[0, -1]], np.clip(batch.readings[columns.substrate].times, *times[[0, -1]]))
        fed = modelled + _interpolated(times, knots, _interpolated(knots, times, fed - modelled))
    levels = {name: states[name] * scale for name, scale in scales.items()}
    most = min(levels[columns.output].mean(axis=(1, 2)).max(), batch.assays.values.max(initial=0))
    has_cells = bool(most > 3 * balance.assay_sd(np.zeros(1), 0)[0])
    return Pseudobatch(batch, times, inputs, levels, dilution, fed, slips, has_cells)


def _vessel(volume: np.ndarray, inflow: np.ndarray, removed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The dilution so far, and what a unit added in each step raises an undiluted concentration by."""
    if removed is None:
        # What the volume falls short of the feeds flowed out during the step, as from a chemostat.
        outflow = np.maximum(inflow - np.diff(volume.mean(axis=2, keepdims=True), axis=0), 0)
        held = volume[:-1] * exprel(np.diff(np.log(volume), axis=0))  # the logarithmic mean
        steps = (np.diff(volume, axis=0) + outflow) / held
        left = held / exprel(steps)
    else:
        left = np.maximum(volume[:-1] - removed, 0.01 * volume[:-1])
        steps = np.log(volume[1:] / left)
    dilution = np.exp(running_total(steps))
    return dilution, dilution[:-1] / left


def running_total(steps: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros((1, *steps.shape[1:])), steps.cumsum(axis=0)])


def _interpolated(at: np.ndarray | list[float], times: np.ndarray, course: np.ndarray) -> np.ndarray:
    place = np.interp(np.asarray(at), times, np.arange(len(times)))
    row, share = place.astype(int), (place % 1)[:, None, None]
    return (1 - share) * course[row] + share * course[np.minimum(row + 1, len(times) - 1)]
