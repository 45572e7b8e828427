"""From a batches table to its rates, its yields and a comparison of its batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot._threads import one_blas_thread
from fermpilot._wording import listed
from fermpilot.analysis import findings, records
from fermpilot.analysis.bands import FEWEST_GOOD, Curve, band_of, departures
from fermpilot.analysis.phases import figures, phases
from fermpilot.analysis.pseudobatch import Pseudobatch, pseudobatch, running_total
from fermpilot.analysis.rates import specific_rates
from fermpilot.analysis.records import NO_FEED, Concentration
from fermpilot.analysis.result import Analysis
from fermpilot.analysis.units import result_units
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.batch import Batch, Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.timeline import lay_out
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.batches.usable import checked_training
from fermpilot.dynamics.fitting.flows import stated_flows, use_stated_flows
from fermpilot.dynamics.fitting.posterior import ensemble, fit_members
from fermpilot.dynamics.fitting.priors import culture_priors
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import reading_notes, require_column, source_of, unit_of
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table

_MOST_FITTED = 12  # batches: more would hardly change the model, and each batch is smoothed by its own assays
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

    Those headed feed, substrate, product or volume need no naming. `signals` are only compared, and by default are all
    other columns of numbers. `feed_concentration` is the substrate's in the feed: a number, a column, or a dict with
    either for each feed. The band comes from the `good` batches, or else from all. `by` is the condition to group by.
    `running` is the table of a batch to lay over the others.
    """
    table, seed = as_table(batches), whole(seed, "The seed", 0, 2**32 - 1)
    columns = records.analysed_columns(
        table, output, inputs, conditions=conditions, boluses=boluses, withdrawn=withdrawn, substrate=substrate,
        volume=volume, product=product, byproducts=byproducts,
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
    good, by = records.named_batches(good, finished, table), by and require_column(table, by)
    if 0 < len(good) < FEWEST_GOOD:
        raise InputError(f"A band takes {FEWEST_GOOD} or more good batches, not {listed(good)} alone.")
    if by and by not in columns.conditions:
        raise InputError(f"To group by {by!r}, name it as a condition too: --condition (conditions=[{by!r}]).")

    everyone, rates, rows, phase_rows, slips = [*finished, *current], [], [], [], {}
    curves: dict[str, dict[str, Curve]] = {}
    with np.errstate(all="ignore"):  # a trial step of the fit may overflow, and is then refused
        balance = _fitted(training, seed)
    for done, batch in enumerate(everyone, 1):
        known, rng = records.concentrations_in(batch, concentrations), np.random.default_rng(seed)
        course = pseudobatch(balance, training, batch, known, rng)
        rates.append(own := specific_rates(course, columns, balance.step_h))
        whole_batch = figures(course, columns, own, *course.times[[0, -1]]) | findings.troubles(course, columns)
        rows.append({"batch": batch.name, **records.labels_of(batch, columns), **whole_batch})
        for phase, *ends in phases(course, columns):
            phase_rows.append({"batch": batch.name, "phase": phase, **figures(course, columns, own, *ends)})
        for name, curve in _curves(course, columns, signals, balance.step_h):
            curves.setdefault(name, {})[batch.name] = curve
        slips[batch.name] = course.slips
        if progress:
            progress(done, len(everyone))

    reference, bands = good or [batch.name for batch in finished], {}
    for name, each in curves.items():
        if band := band_of([each[batch] for batch in reference if batch in each], bool(good), _noise(balance, name)):
            bands[name] = band
    summary, departed = _table(rows), pd.DataFrame(departures(curves, bands), columns=_DEPARTURE)
    notes = [
        *findings.batch_notes(summary, columns),
        *findings.departure_notes(departed, good, bool(bands) or len(everyone) == 1),
        *findings.basis_notes(balance, columns, concentrations, _is_volume_known(training)),
        *findings.slip_notes(slips),
        *_unassayed(everyone, columns),
        *reading_notes(table),
    ]
    units = {name: unit_of(table, name) for name in table} | result_units(
        columns, bool(columns.substrate or concentrations)
    )
    by = by or next((name for name in columns.categories if summary[name].nunique() > 1), None)
    return Analysis(
        summary, _table(phase_rows), pd.concat(rates, ignore_index=True), departed, notes, columns, units, curves,
        bands, good, [batch.name for batch in current], by,
    )  # fmt: skip


def _fitted(training: Training, seed: int) -> Balance:
    unknowns = culture_priors(training)
    use_stated_flows(unknowns, training)
    some = np.unique(np.linspace(0, len(training.batches) - 1, _MOST_FITTED).round().astype(int))
    return ensemble(fit_members(unknowns, training.only(some), np.random.default_rng(seed)))


def _is_volume_known(training: Training) -> bool:
    columns = training.columns
    if columns.volume and any(len(batch.readings[columns.volume].times) > 1 for batch in training.batches):
        return True
    return {columns.inputs[i] for i in stated_flows(columns)} >= set(columns.feeds)


def _noise(balance: Balance, name: str) -> tuple[float, float]:
    if name not in balance.measured:
        return 0.0, 0.0
    channel, p = balance.measured.index(name), balance.parameters
    return p["noise"][:, channel].mean(), p["relative_noise"][:, channel].mean()


def _curves(
    course: Pseudobatch, columns: Columns, signals: Sequence[str], step_h: float
) -> Iterator[tuple[str, Curve]]:
    """A feed is compared by its total, so that pulses and boluses count by what they bring."""
    batch = course.batch
    for name in columns.assayed:
        if len((assays := course.assays(name)).times):
            inside = (course.times >= assays.times[0]) & (course.times <= assays.times[-1])
            levels = course.levels[name].mean(axis=(1, 2))
            yield name, Curve(assays, Series(course.times[inside], levels[inside]) if inside.any() else assays)
    logged = [*columns.states[len(columns.assayed) :], *signals]
    times = np.unique(np.append(np.arange(course.times[0], batch.last_h, step_h / 2), batch.last_h))
    for name, means in zip(columns.inputs, batch.mean_inputs(times).T, strict=True):
        if name in columns.feeds and name != NO_FEED:
            yield f"total_{name}", Curve(*[Series(times, running_total(means * np.diff(times)))] * 2)
        elif name in columns.conditions and name not in columns.categories and len(means):
            yield name, Curve(*[Series(times[:-1], means)] * 2)
    if logged:
        times, _, readings = lay_out(batch, logged, course.times[0], batch.last_h, step_h)
        for name, values in zip(logged, readings.T, strict=True):
            if np.sum(is_read := ~np.isnan(values)) > 1:
                yield name, Curve(*[Series(times[is_read], values[is_read])] * 2)


def _table(rows: list[dict[str, object]]) -> pd.DataFrame:
    """With the columns in the order of the fullest row."""
    table = pd.DataFrame(rows, columns=list({name: 0 for row in sorted(rows, key=len, reverse=True) for name in row}))
    return table.drop(columns=f"total_{NO_FEED}", errors="ignore")


def _unassayed(batches: Sequence[Batch], columns: Columns) -> Iterator[Note]:
    if names := [batch.name for batch in batches if len(np.unique(batch.assays.times)) < 2]:
        yield Note("short_batch", f"No rates for {listed(names)}: they take two assays of {columns.output}.", "caution")
