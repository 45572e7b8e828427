"""What an engineer would point out in a set of batches, and what the figures rest on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.analysis.bands import FEWEST_UNNAMED
from fermpilot.analysis.pseudobatch import Pseudobatch
from fermpilot.analysis.records import Concentration
from fermpilot.analysis.smoother import Slip
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.fitting.flows import stated_flows
from fermpilot.notes import Note
from fermpilot.tables.display import show_number
from fermpilot.tables.units import amount_of, is_amount

NO_BAND = Note("no_band", f"A band to compare with takes {FEWEST_UNNAMED} batches, or 2 that are named as good.")
_LATE = 0.2  # of a batch
_MOST_TOLD = 8
_OVERFED, _LOST = 0.15, 0.15  # shares of the feed and of the product that are worth a note


def troubles(course: Pseudobatch, columns: Columns) -> dict[str, float]:
    """The share of the feed that piled up, and of the product that vanished: each as far as it is beyond doubt."""
    found = {}
    if columns.substrate and len(times := course.assays(columns.substrate).times) > 1:
        held, fed = course.at(course.held(columns.substrate), times), course.at(course.fed, times[[0, -1]])
        mean = held.mean(axis=(1, 2))
        high = np.argmax(mean - np.minimum.accumulate(mean))
        low = np.flatnonzero(mean[: high + 1] <= 0.02 * mean[high] + 0.98 * mean[: high + 1].min() + 1e-12)[-1]
        rise = _beyond_doubt(held[high] - held[low])
        if (total := np.diff(fed, axis=0).mean()) > 0:
            found = {"feed_piled_up": min(rise / total, 1.0), "piled_up_from_h": times[low] if rise else np.nan}
    if columns.product and len(times := course.assays(columns.product).times) > 1:
        held = course.at(course.held(columns.product), times)
        peak = held.mean(axis=(1, 2)).argmax()
        share = min(fall / held[peak].mean(), 1.0) if (fall := _beyond_doubt(held[peak] - held[-1])) else 0.0
        found |= {"product_lost": share, "lost_from_h": times[peak] if fall else np.nan}
    return found


def _beyond_doubt(draws: np.ndarray) -> float:
    """Their mean, or 0 if the assays' noise could explain it."""
    return float(draws.mean()) if draws.mean() > 3 * draws.std() else 0.0


def batch_notes(summary: pd.DataFrame, columns: Columns) -> Iterator[Note]:
    rows, substrate, product = summary.to_dict("records"), columns.substrate or "", columns.product or ""
    if overfed := [row for row in rows if row.get("feed_piled_up", 0) > _OVERFED]:
        cases = (
            f"{row['batch']} ({row['feed_piled_up']:.0%} of the feed, from {row['piled_up_from_h']:.3g} h, "
            f"up to {_shown(row['max_substrate'], columns.unit(substrate))})"
            for row in sorted(overfed, key=lambda row: -row["feed_piled_up"])
        )
        yield Note("overfed", f"Overfed, so that {substrate} piled up: {series(cases)}.", "check")
    if lost := [row for row in rows if row.get("product_lost", 0) > _LOST]:
        cases = (
            f"{row['batch']} ({row['product_lost']:.0%} after {row['lost_from_h']:.3g} h; highest "
            f"{_shown(row['max_titer'])}, last {_shown(row['final_titer'], columns.unit(product))})"
            for row in sorted(lost, key=lambda row: -row["product_lost"] * row["max_titer"])
        )
        yield Note("product_lost", f"Lost {product}, beyond what dilution explains: {series(cases, 8)}.", "check")


def departure_notes(
    departures: pd.DataFrame, columns: Columns, good: Sequence[str], running: Sequence[str]
) -> Iterator[Note]:
    """A running batch, or one whose culture departs, gets a note of its own with whatever else left its band."""
    others, is_running = "the good batches" if good else "the other batches", departures["batch"].isin(running)
    for name in sorted(set(running) - set(departures["batch"])):
        yield Note("running_inside", f"So far, batch {name!r} does not depart from {others}.")
    told = pd.concat([departures[is_running], departures[departures["signal"].isin(columns.assayed)]])
    told = told.drop_duplicates("batch")[:_MOST_TOLD]
    for first in told.to_dict("records"):
        rest = departures[(departures["batch"] == first["batch"]) & (departures["signal"] != first["signal"])]
        text = (
            f"{first['batch']} departs from {others} at {first['from_h']:.3g} h, when {first['signal']} goes "
            f"{first['side']} their band ({_shown(first['value'])} against {_shown(first['usual'])} at "
            f"{first['furthest_h']:.3g} h)."
        )
        is_earlier = rest["from_h"] < first["from_h"]
        for when, rows in (("Before that", rest[is_earlier]), ("Then", rest[~is_earlier])):
            text += f" {when}: {series(map(_briefly, rows.to_dict('records')), 3)}." * bool(len(rows))
        yield Note("departs", text, "check" if first["batch"] in running else "info")
    rest = departures[~departures["batch"].isin(told["batch"])].drop_duplicates("batch")
    if cases := [f"{row['batch']} in {_briefly(row)}" for row in rest.to_dict("records")]:
        yield Note("departs_otherwise", f"{'Also outside' if len(told) else 'Outside'} the band: {series(cases)}.")
    elif not (len(told) or running):
        yield Note("none_departs", f"No batch leaves the band of {others}.")


def _briefly(row: Mapping[Any, Any]) -> str:
    return f"{row['signal']} ({row['side']} from {row['from_h']:.3g} h)"


def slip_notes(slips: Mapping[str, Sequence[Slip]]) -> Iterator[Note]:
    for code, left_out, text in (
        ("slips", True, "Left out as likely slips, since the next reading is back on course"),
        ("last_off_course", False, "Off course but followed, since no later reading tells a slip from a change"),
    ):
        cases = [
            f"{batch}'s {slip.signal} at {slip.time_h:.4g} h "
            f"({_shown(slip.value)}, where {_shown(slip.expected)} was expected)"
            for batch, some in slips.items()
            for slip in some
            if slip.left_out == left_out
        ]
        if cases:
            yield Note(code, f"{text}: {series(cases)}.")


def unassayed_notes(batches: Sequence[Batch], columns: Columns, start_h: float) -> Iterator[Note]:
    if names := [batch.name for batch in batches if len(np.unique(batch.assays.times)) < 2]:
        yield Note("short_batch", f"No rates for {listed(names)}: they take two assays of {columns.output}.", "caution")
    spans = {batch.name: batch.assays.times[[0, -1]] - start_h for batch in batches if batch.name not in names}
    if late := [f"{name} ({start_h + first:.3g} h)" for name, (first, last) in spans.items() if first > _LATE * last]:
        text = f"Rates and yields start at the first assay of {columns.output}, which is late in {series(late)}."
        yield Note("late_assays", text, "caution")


def _shown(value: float, unit: str = "") -> str:
    return f"{show_number(round(value, 9), 3)} {unit}".strip()


def basis_notes(
    balance: Balance, training: Training, concentrations: Mapping[int, Concentration], spare: Mapping[str, str]
) -> Iterator[Note]:
    """`spare` has the units of the columns that have no part."""
    columns = training.columns
    feeds = [name for name in columns.feeds if training.summary.input_ranges[name][1] > 0]
    is_logged = columns.volume and any(len(batch.readings[columns.volume].times) > 1 for batch in training.batches)
    volume_known = is_logged or {columns.inputs[i] for i in stated_flows(columns)} >= set(feeds)
    if not feeds:
        text = "Nothing was fed, so these are taken as batch cultures."
        if flows := [name for name in spare if is_amount(amount_of(spare[name]))]:
            yield Note("no_feed", f"{text} If {listed(flows, 3)} is a feed, name it as one.", "caution")
        else:
            yield Note("no_feed", f"{text} If they were fed, name the column of the feed or the boluses.")
        return
    if not volume_known:
        text = (
            "The dilution by the feed is a guess, which widens the intervals and may shift every rate and yield. Name "
            "a column with the volume. Its value at 0 h will do, if it and the feeds have units."
        )
        yield Note("dilution_guessed", text, "caution")
    unknown = [i for i, name in enumerate(columns.inputs) if name in feeds and i not in concentrations]
    if not columns.substrate:
        basis = "substrate fed" if concentrations else f"unit of {columns.inputs[0]}"
        yields = f"Yields are per {basis}, once the feed starts." if columns.volume else "Yields need the volume."
        yield Note("no_substrate", f"With no assays of the substrate there is no uptake rate. {yields}")
    elif unknown:
        p, text = balance.parameters, "The substrate in the feed was estimated from the batches"
        if volume_known:
            found = p["supply"][:, unknown[0]] * p["scale"][:, balance.measured.index(columns.substrate)]
            low, high = np.quantile(found / np.maximum(p["inflow"][:, unknown[0]], 1e-30), [0.05, 0.95])
            unit = columns.unit(columns.substrate)
            text += f", at {_shown(low)} to {_shown(high, unit)} for {columns.inputs[unknown[0]]!r}"
        names = listed(columns.inputs[i] for i in unknown)
        advice = f"Uptake rates and yields rest on it. Give the feed concentration of {names} if you know it."
        yield Note("concentration_estimated", f"{text}. {advice}", "caution")
