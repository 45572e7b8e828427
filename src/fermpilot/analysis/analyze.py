"""From a batches table to its rates, its yields and a comparison of its batches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot._threads import one_blas_thread
from fermpilot._wording import listed
from fermpilot.analysis import findings, records
from fermpilot.analysis.bands import FEWEST_GOOD, Band, Curve, band_of, departures
from fermpilot.analysis.curves import curves_of
from fermpilot.analysis.fit import fit_balance
from fermpilot.analysis.phases import figures, phases
from fermpilot.analysis.pseudobatch import pseudobatch
from fermpilot.analysis.rates import specific_rates
from fermpilot.analysis.records import NO_FEED, Concentration
from fermpilot.analysis.result import Analysis
from fermpilot.analysis.units import result_units
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.usable import checked_training
from fermpilot.errors import InputError
from fermpilot.tables.columns import reading_notes, require_column, source_of, unit_of
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table

_DEPARTURE = ["batch", "signal", "side", "from_h", "to_h", "furthest_h", "value", "usual"]


@one_blas_thread()
def analyze(
    batches: pd.DataFrame | PathLike,
    output: str = "biomass",
    inputs: Sequence[str] | None = None,
    *,
    conditions: Sequence[str] | None = None,
    boluses: Sequence[str] = (),
    withdrawn: str | None = None,
    substrate: str | None = None,
    volume: str | None = None,
    product: str | None = None,
    byproducts: Sequence[str] = (),
    signals: Sequence[str] | None = None,
    feed_concentration: Concentration | Mapping[str, Concentration] | None = None,
    good: Sequence[str] = (),
    by: str | None = None,
    running: pd.DataFrame | PathLike | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Analysis:
    """Work out the rates and yields of one batch or many, and compare them. Columns are named as for `identify`.

    Those headed feed, substrate, product, volume or strain need no naming. `signals` are only compared, and by default
    are all other columns of numbers. `feed_concentration` is the substrate's in the feed: a number, a column, or a dict
    with either for each feed. The band comes from the `good` batches, or else from all. `by` is the column to group by.
    `running` is the table of a batch to lay over the others.
    """
    table, seed = as_table(batches), whole(seed, "The seed", 0, 2**32 - 1)
    columns = records.analysed_columns(
        table, output, inputs, conditions=conditions, boluses=boluses, withdrawn=withdrawn, substrate=substrate,
        volume=volume, product=product, byproducts=byproducts, by=by,
    )  # fmt: skip
    concentrations = records.feed_concentrations(table, columns, feed_concentration)
    sheet = [name for name in concentrations.values() if isinstance(name, str)]
    signals = records.spare_columns(table, columns) if signals is None else signals
    signals = [require_column(table, name) for name in ([signals] if isinstance(signals, str) else signals)]
    others = list(dict.fromkeys([*signals, *sheet]))
    finished = records.read_with(table, columns, others)
    training = checked_training(finished, columns, source_of(table))
    current = [] if running is None else records.read_with(as_table(running), columns, others, optional=True)
    current = [replace(batch, name=f"running {batch.name if batch.name != '1' else ''}".strip()) for batch in current]
    good = records.named_batches(good, finished, table)
    if 0 < len(good) < FEWEST_GOOD:
        raise InputError(f"A band takes {FEWEST_GOOD} or more good batches, not {listed(good)} alone.")

    everyone, rates, rows, phase_rows, slips = [*finished, *current], [], [], [], {}
    curves: dict[str, dict[str, Curve]] = {}
    balance = fit_balance(training, seed)
    for done, batch in enumerate(everyone, 1):
        known, rng = records.concentrations_in(batch, concentrations), np.random.default_rng(seed)
        course = pseudobatch(balance, training, batch, known, rng)
        rates.append(specific_rates(course, columns, balance.step_h))
        whole_batch = figures(course, columns, *course.times[[0, -1]]) | findings.troubles(course, columns)
        rows.append({"batch": batch.name, **records.labels_of(batch, columns), **whole_batch})
        for phase, *ends in phases(course, columns):
            phase_rows.append({"batch": batch.name, "phase": phase, **figures(course, columns, *ends)})
        for name, curve in curves_of(course, columns, signals, balance.step_h):
            curves.setdefault(name, {})[batch.name] = curve
        slips[batch.name] = course.slips
        if progress:
            progress(done, len(everyone))

    bands = _bands(curves, good or [batch.name for batch in finished], bool(good), balance)
    running_names = [batch.name for batch in current]
    summary, departed = _table(rows), pd.DataFrame(departures(curves, bands, running_names), columns=_DEPARTURE)
    notes = [
        *findings.batch_notes(summary, columns),
        *(findings.departure_notes(departed, columns, good, running_names) if bands else ()),
        *([findings.NO_BAND] if len(everyone) > 1 and not bands else []),
        *findings.basis_notes(balance, training, concentrations, {name: unit_of(table, name) for name in signals}),
        *findings.slip_notes(slips),
        *findings.unassayed_notes(everyone, columns, balance.start_h),
        *reading_notes(table),
    ]
    units = {name: unit_of(table, name) for name in table.columns}
    units |= result_units(columns, bool(columns.substrate or concentrations))
    strains = (name for name in columns.categories if summary[name].nunique() > 1)
    return Analysis(
        summary, _table(phase_rows), pd.concat(rates, ignore_index=True), departed, notes, columns, units, curves,
        bands, good, running_names, require_column(table, by) if by else next(strains, None),
    )  # fmt: skip


def _bands(
    curves: Mapping[str, Mapping[str, Curve]], reference: Sequence[str], named: bool, balance: Balance
) -> dict[str, Band]:
    bands = {}
    for name, each in curves.items():
        noise = (
            partial(balance.assay_sd, channel=balance.measured.index(name))
            if name in balance.measured
            else np.zeros_like
        )
        if band := band_of([each[batch] for batch in reference if batch in each], named, noise):
            bands[name] = band
    return bands


def _table(rows: list[dict[str, object]]) -> pd.DataFrame:
    """With the columns in the order of the fullest row."""
    table = pd.DataFrame(rows, columns=list({name: 0 for row in sorted(rows, key=len, reverse=True) for name in row}))
    return table.drop(columns=f"total_{NO_FEED}", errors="ignore")
