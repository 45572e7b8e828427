"""What an engineer would point out in a set of batches, and what the figures rest on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.analysis.bands import FEWEST_UNNAMED
from fermpilot.analysis.pseudobatch import Pseudobatch
from fermpilot.analysis.records import NO_FEED, Concentration
from fermpilot.analysis.smoother import Slip
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.notes import Note

_OVERFED, _LOST = 0.25, 0.15  # shares of the feed and of the product that are worth a note


def troubles(course: Pseudobatch, columns: Columns) -> dict[str, float]:
    """The share of the feed that piled up, and of the product that vanished: each as far as it is beyond doubt."""
    found = {}
    if columns.substrate and len(times := course.assays(columns.substrate).times) > 1:
        held, fed = course.at(course.held(columns.substrate), times), course.at(course.fed, times[[0, -1]])
        rise, low, _ = _largest_rise(held)
        if (total := np.diff(fed, axis=0).mean()) > 0:
            found = {"feed_piled_up": min(rise / total, 1.0), "piled_up_from_h": times[low] if rise else np.nan}
    if columns.product and len(times := course.assays(columns.product).times) > 1:
        held = course.at(course.held(columns.product), times)
        fall, peak, _ = _largest_rise(-held)
        share = min(fall / held[peak].mean(), 1.0) if fall else 0.0
        found |= {"product_lost": share, "lost_from_h": times[peak] if fall else np.nan}
    return found


def _largest_rise(draws: np.ndarray) -> tuple[float, int, int]:
    """Its size, or 0 if the assays' noise could explain it, and the rows between which it happens."""
    mean = draws.mean(axis=(1, 2))
    end = int(np.argmax(mean - np.minimum.accumulate(mean)))
    rise = mean[end] - mean[: end + 1].min()
    start = int(np.flatnonzero(mean[: end + 1] <= mean[end] - 0.98 * rise)[-1])
    return (rise if rise > 3 * np.std(draws[end] - draws[start]) else 0.0), start, end


def batch_notes(summary: pd.DataFrame, columns: Columns) -> Iterator[Note]:
    rows, substrate, product = summary.to_dict("records"), columns.substrate or "", columns.product or ""
    if overfed := [row for row in rows if row.get("feed_piled_up", 0) > _OVERFED]:
        cases = (
            f"{row['batch']} ({row['feed_piled_up']:.0%} of the feed, from {row['piled_up_from_h']:.3g} h, "
            f"up to {columns.with_unit(substrate, row['max_substrate'])})"
            for row in sorted(overfed, key=lambda row: -row["feed_piled_up"])
        )
        yield Note("overfed", f"Overfed, so that {substrate} piled up: {series(cases)}.", "check")
    if lost := [row for row in rows if row.get("product_lost", 0) > _LOST]:
        cases = (
            f"{row['batch']} ({row['product_lost']:.0%} after {row['lost_from_h']:.3g} h; highest "
            f"{row['max_titer']:.3g}, last {columns.with_unit(product, row['final_titer'])})"
            for row in sorted(lost, key=lambda row: -row["product_lost"] * row["max_titer"])
        )
        yield Note("product_lost", f"Lost {product}, beyond what dilution explains: {series(cases, 8)}.", "check")


def departure_notes(departures: pd.DataFrame, good: Sequence[str], has_band: bool) -> Iterator[Note]:
    others = "the good batches" if good else "the other batches"
    for batch, rows in list(departures.groupby("batch", sort=False))[:8]:
        first, *later = rows.to_dict("records")
        text = (
            f"{batch} departs from {others} at {first['from_h']:.3g} h, when {first['signal']} goes {first['side']} "
            f"their band ({first['value']:.3g} against {first['usual']:.3g} at {first['furthest_h']:.3g} h)."
        )
        then = series((f"{row['signal']} ({row['side']}, {row['from_h']:.3g} h)" for row in later), 3)
        yield Note("departs", text + f" Then {then}." * bool(later), "caution")
    if (count := departures["batch"].nunique()) > 8:
        yield Note("departs_more", f"{count} batches depart in all. The table of departures has each.", "caution")
    if not has_band:
        text = f"There is no band to compare with: it takes {FEWEST_UNNAMED} batches, or 2 that are named as good."
        yield Note("no_band", text)
    elif not count:
        yield Note("none_departs", f"No batch leaves the band of {others}.")


def slip_notes(slips: Mapping[str, Sequence[Slip]]) -> Iterator[Note]:
    cases = [
        f"{batch}'s {slip.signal} at {slip.time_h:.4g} h ({slip.value:.3g}, where {slip.expected:.3g} was expected)"
        for batch, some in slips.items()
        for slip in some
    ]
    if cases:
        yield Note("slips", f"Left out as likely slips, since the next reading is back on course: {series(cases)}.")


def basis_notes(
    balance: Balance, columns: Columns, concentrations: Mapping[int, Concentration], volume_known: bool
) -> Iterator[Note]:
    if NO_FEED in columns.feeds:
        yield Note("no_feed", "No feed was named, so these are taken as batch cultures. Name one with --feed.")
        return
    if not volume_known:
        text = (
            "The dilution by the feed is a guess, which widens the intervals and may shift every rate and yield. Give "
            "--volume a column with the volume. Its value at 0 h will do, if it and the feeds have units."
        )
        yield Note("dilution_guessed", text, "caution")
    unknown = [i for i, name in enumerate(columns.inputs) if name in columns.feeds and i not in concentrations]
    if not columns.substrate:
        basis = "substrate fed" if concentrations else f"unit of {columns.inputs[0]}"
        yields = f" Yields are per {basis}, from when the feed starts." if columns.volume else " Nor are there yields."
        yield Note("no_substrate", f"With no assays of the substrate there is no uptake rate.{yields}")
    elif unknown:
        p, text = balance.parameters, "The substrate in the feed was estimated from the batches"
        if volume_known:
            found = p["supply"][:, unknown[0]] * p["scale"][:, balance.measured.index(columns.substrate)]
            low, high = np.quantile(found / np.maximum(p["inflow"][:, unknown[0]], 1e-30), [0.05, 0.95])
            text += f", at {low:.3g} to {columns.with_unit(columns.substrate, high)} for {columns.inputs[unknown[0]]}"
        feeds = listed(columns.inputs[i] for i in unknown)
        advice = f"Uptake rates and yields rest on it. Give it for {feeds} with --feed-concentration."
        yield Note("concentration_estimated", f"{text}. {advice}", "caution")
