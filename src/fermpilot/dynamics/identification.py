"""From a batches table to a model that has been tested on each of its batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from numbers import Integral

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before it can be held to one thread

from fermpilot._threads import one_blas_thread
from fermpilot._wording import listed
from fermpilot.dynamics.balance_fit import fit_balance, search
from fermpilot.dynamics.batches import Batch, Columns, find_feeds, read_batches
from fermpilot.dynamics.evidence import weigh
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.narx_fit import fit_narx_folds
from fermpilot.dynamics.record import describe
from fermpilot.dynamics.summary import model_notes
from fermpilot.dynamics.suspects import without_suspects
from fermpilot.dynamics.training import Training
from fermpilot.dynamics.validation import widening
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, role_of, source_of
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table

STRUCTURES = ("auto", "narx")
MAX_BATCHES = 1000
_FEWEST_ASSAYS = 3
_STAGES = 5


@one_blas_thread()
def identify(
    batches: pd.DataFrame | PathLike,
    output: str = "biomass",
    inputs: Sequence[str] = ("feed",),
    *,
    substrate: str | None = None,
    volume: str | None = None,
    signals: Sequence[str] = (),
    structure: str = "auto",
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Model:
    """Learn how `output` follows the `inputs`, of which the first is the feed to control.

    `substrate` and `volume` name those columns where they are logged. Each of the online `signals` is kept if it
    sharpens the estimate between assays. `structure` is "auto" for the mass balance, or "narx" for Zhu & Zhu's model.
    """
    if structure not in STRUCTURES:
        raise InputError(f"The structure is one of {listed(STRUCTURES)}, not {structure!r}.")
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is a whole number from 0 up, not {seed!r}.")
    table, stages = as_table(batches), count(1)

    def tick() -> None:
        if progress:
            progress(next(stages), _STAGES)

    columns = Columns(output, _names(inputs, "inputs"), substrate, volume, _names(signals, "signals")).as_in(table)
    training, notes = _training(table, columns)
    if structure == "narx":
        fitted = fit_narx_folds(training, seed)
    else:
        optima = search(training, seed)
        tick()
        training, suspects = without_suspects(optima[0].balance, training)
        if suspects:
            training = replace(training, record=describe(training.batches, columns, training.record.feeds))
            optima = search(training, seed)
            notes += suspects
        fitted = fit_balance(optima, training, seed, tick)
    evidence = weigh(fitted.structure, training.record, fitted.from_assays, fitted.blind, seed)
    left_out = fitted.left_out.assign(blind=fitted.blind["forecast"])
    model = Model(columns, fitted.structure, training.record, evidence, widening(left_out), left_out, [])
    if progress:
        progress(_STAGES, _STAGES)
    return replace(model, notes=[*model_notes(model), *notes, *fitted.notes])


def _names(names: object, part: str) -> tuple[str, ...]:
    if names is None or isinstance(names, str):
        return () if names is None else (names,)
    if not isinstance(names, Iterable) or isinstance(names, set | frozenset):
        raise InputError(f"{part} is a list of column names, not {names!r:.60}.")
    return tuple(names)


def _training(table: pd.DataFrame, columns: Columns) -> tuple[Training, list[str]]:
    feeds = find_feeds(table, columns)
    batches, source = read_batches(table, columns, feeds=feeds), source_of(table)
    if len(batches) > MAX_BATCHES:
        raise InputError(f"{source} has {len(batches):,} batches, and the limit is {MAX_BATCHES:,}.")
    usable = [batch for batch in batches if _is_usable(batch)]
    if len(usable) < 2:
        raise InputError(
            f"A model needs at least two batches with {_FEWEST_ASSAYS} or more assays of {columns.output!r}, so "
            f"that it can be tested on a batch that it has not seen. {source} has {len(usable)}. "
            "A column named batch says which rows belong together."
        )
    assays = np.concatenate([batch.assays.values for batch in usable])
    if np.ptp(assays) == 0 or np.quantile(assays, 0.9) <= 0:
        raise InputError(f"{source}: nearly every assay of {columns.output!r} is {np.median(assays):g}. Nothing grows.")
    for name in (columns.substrate, columns.volume):
        if name is not None and not any(len(batch.readings[name].times) for batch in usable):
            raise InputError(f"{source}: the column {name!r} has no values. Leave it out.")
    notes = []
    if short := [batch.name for batch in batches if not _is_usable(batch)]:
        notes.append(f"Left out, with fewer than {_FEWEST_ASSAYS} assays from 0 h on: batch {listed(short)}.")
    if all(_only_rises(batch.inputs[0].values) for batch in usable):
        notes.append(
            f"{columns.inputs[0]} only ever rises, and is read as a rate. "
            "If it is a running total, this model is wrong: fermpilot import converts a total to a rate."
        )
    spare = [name for name in table if name not in columns.names and table[name].dtype.kind in "if"]
    if spare := [name for name in spare if not role_of(name) and name != find_column(table, "time_h")]:
        notes.append(
            f"Not used: {listed(spare, 12)}. Name any further feed or condition as an input, "
            "and the substrate, the volume and online signals as such."
        )
    return Training(usable, columns, describe(usable, columns, feeds)), notes


def _only_rises(feeds: np.ndarray) -> bool:
    """Throughout, and to many times its first value. A planned ramp seldom does both."""
    fed = feeds[feeds > 0]
    steps = np.diff(fed)
    return bool(len(fed) > 5 and steps.min() >= 0 and np.mean(steps > 0) > 0.8 and fed[-1] > 5 * fed[0])


def _is_usable(batch: Batch) -> bool:
    return len(np.unique(batch.assays.times.round(4))) >= _FEWEST_ASSAYS
