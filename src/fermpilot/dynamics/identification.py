"""From a batches table to a model that has been tested on each of its batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from numbers import Integral

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before it can be held to one thread

from fermpilot._threads import one_blas_thread
from fermpilot._wording import listed
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.roles import assign_columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.batches.usable import FEWEST_ASSAYS, checked_training, is_usable
from fermpilot.dynamics.fitting.posterior import ensemble, extended, fit_members, fold_balances
from fermpilot.dynamics.fitting.priors import culture_priors
from fermpilot.dynamics.fitting.signals import with_signal
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.narx.fit import fit_narx_folds
from fermpilot.dynamics.notes import model_notes
from fermpilot.dynamics.validation.feed_effect import weigh
from fermpilot.dynamics.validation.left_out import Fitted, error_cut, gains, inflation, left_out_forecasts
from fermpilot.dynamics.validation.ridge import ridge_forecasts
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import find_column, reading_notes, role_of, source_of
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table

STRUCTURES = ("auto", "narx")
_LEAST_CUT = 0.1  # of the left-out error, for an online signal to be kept


@one_blas_thread()
def identify(
    batches: pd.DataFrame | PathLike,
    output: str = "biomass",
    inputs: Sequence[str] = ("feed",),
    *,
    conditions: Sequence[str] | None = None,
    boluses: Sequence[str] = (),
    withdrawn: str | None = None,
    substrate: str | None = None,
    volume: str | None = None,
    product: str | None = None,
    byproducts: Sequence[str] = (),
    signals: Sequence[str] = (),
    structure: str = "auto",
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Model:
    """Learn a culture's kinetics from past batches. Each argument up to `signals` names columns of their table.

    `output` is the biomass. `inputs` are feed rates, the one to control first. `conditions` are levels, switches and
    categories. `boluses` are amounts added, and `withdrawn` is broth taken out, at their row's time. Each of the online
    `signals` is kept if it sharpens the estimate between assays. `structure` may be "narx", for Zhu & Zhu's model.
    """
    if structure not in STRUCTURES:
        raise InputError(f"The structure is one of {listed(STRUCTURES)}, not {structure!r}.")
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is a whole number from 0 up, not {seed!r}.")
    table, stages = as_table(batches), count(1)
    columns = assign_columns(
        table, output, inputs, conditions=conditions, boluses=boluses, withdrawn=withdrawn, substrate=substrate,
        volume=volume, product=product, byproducts=byproducts, signals=signals,
    )  # fmt: skip

    def tick() -> None:
        if progress:
            progress(next(stages), 3 + len(columns.signals) if structure == "auto" else 1)

    training, table_notes = _training(table, columns)
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
        fitted = fit_narx_folds(training, seed) if structure == "narx" else _fit_balance(training, seed, tick)
    model = _tested(fitted, training, seed)
    tick()
    return replace(model, notes=[*model_notes(model), *table_notes, *_unused(table, columns), *fitted.notes])


def _fit_balance(training: Training, seed: int, tick: Callable[[], None]) -> Fitted:
    rng, unknowns, notes = np.random.default_rng(seed), culture_priors(training), []
    members = fit_members(unknowns, training, rng)
    tick()
    folds = plain_folds = fold_balances(members, training)
    tick()
    for name in training.columns.signals:
        note = Note("signal_unused", f"{name} is not used: it did not sharpen the estimate on left-out batches.")
        if (sensing := with_signal(unknowns, ensemble(members[:2]), training, name)) is not None:
            candidates = extended(members, sensing, training, rng)
            candidate_folds = fold_balances(candidates, training)
            better, worse = (
                left_out_forecasts(training, each, [training.columns.output]).query("span == 'next'")
                for each in (candidate_folds, folds)
            )
            if (cut := error_cut(better, worse)) >= _LEAST_CUT and gains(better, worse).sum() > 0:
                unknowns, members, folds = sensing, candidates, candidate_folds
                text = f"On left-out batches it cut the error just before each assay by {cut:.0%}."
                note = Note("signal_used", f"{name} sharpens the estimate between assays. {text}")
        notes.append(note)
        tick()
    return Fitted(ensemble(members), folds, plain_folds, notes)


def _tested(fitted: Fitted, training: Training, seed: int) -> Model:
    """The feed's effect is judged without the online signals, which would give it away."""
    columns, typical = training.columns, training.summary.typical_feed
    left_out = left_out_forecasts(training, fitted.folds, columns.assayed)
    is_biomass = left_out["signal"] == columns.output
    same = fitted.folds is fitted.plain_folds
    plain = left_out[is_biomass] if same else left_out_forecasts(training, fitted.plain_folds, [columns.output])
    blinded = replace(training, batches=[batch.with_feed(typical) for batch in training.batches])
    blind = left_out_forecasts(blinded, fitted.plain_folds, [columns.output])
    left_out.loc[is_biomass, "blind"] = blind["forecast"].to_numpy()
    left_out["ridge"] = ridge_forecasts(training, left_out)
    near = (blind["span"] != "whole").to_numpy()
    effect = weigh(fitted.structure, training, plain[near], blind[near], seed)
    return Model(columns, fitted.structure, training.summary, effect, inflation(left_out), left_out, [])


def _training(table: pd.DataFrame, columns: Columns) -> tuple[Training, list[Note]]:
    batches, source, notes = read_batches(table, columns), source_of(table), reading_notes(table)
    if (usable := sum(map(is_usable, batches))) < 2:
        raise InputError(
            f"A model needs at least two batches with {FEWEST_ASSAYS} or more assays of {columns.output!r}, so "
            f"that it can be tested on a batch that it has not seen. {source} has {usable}. "
            "A column named batch says which rows belong together."
        )
    titers = [batch.readings[columns.product] for batch in batches if columns.product]
    if any(len(times) for times, _ in titers) and not any((values[times > 0] > 0).any() for times, values in titers):
        raise InputError(
            f"{source}: the column {columns.product!r} has no value above 0 after the start. Leave it out."
        )
    if short := [batch.name for batch in batches if not is_usable(batch)]:
        text = f"Left out, with fewer than {FEWEST_ASSAYS} assays from 0 h on: batch {listed(short)}."
        notes.append(Note("short_batch", text, "caution"))
    return checked_training(batches, columns, source), notes


def _unused(table: pd.DataFrame, columns: Columns) -> Iterator[Note]:
    spare = [name for name in table if name not in columns.names and table[name].dtype.kind in "if"]
    if spare := [name for name in spare if not role_of(name) and name != find_column(table, "time_h")]:
        advice = "Name any product, substrate, by-product, volume, further feed, condition or online signal as such."
        yield Note("unused_columns", f"Not used: {listed(spare, 12)}. {advice}")
