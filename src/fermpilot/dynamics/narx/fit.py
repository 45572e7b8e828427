"""Fit the NARX model to several batches, with nothing lagged from one into the next."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fermpilot._wording import series
from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.narx.structure import Narx, regressors
from fermpilot.dynamics.validation.left_out import Fitted
from fermpilot.models.lssvm.regressor import LSSVM
from fermpilot.notes import Note

UNTUNED = (10.0, 1.0)  # C and sigma as they are commonly left; the paper does not give its untuned values
_MOST_SAMPLES = 500  # per batch
_MAD_TO_SD = 1.4826


def fit_narx(
    batches: Sequence[Batch],
    published: bool = False,
    tuned: bool = True,
    seed: int = 0,
    start_h: float = 0.0,
    like: Narx | None = None,
) -> Narx:
    """The swarm tunes C and sigma by Eq. 9 on left-out batches, unless they and the interval are taken from `like`."""
    gaps = np.concatenate([np.diff(np.unique(batch.assays.times)) for batch in batches])
    duration_h = max(batch.assays.times[-1] for batch in batches) - start_h
    interval_h = like.interval_h if like else float(max(np.median(gaps), duration_h / _MOST_SAMPLES))
    parts = [regressors(batch, interval_h) for batch in batches]
    points, increments, intervals = (np.concatenate(part) for part in zip(*parts, strict=True))
    groups = np.repeat(np.arange(len(batches)), [len(part[1]) for part in parts])
    count, levels = len(batches[0].inputs), points[:, 0] + increments
    C, sigma = (like.C, like.sigma) if like else (None, None) if tuned else UNTUNED
    machine = LSSVM(C, sigma, linear=() if published else (1, 1 + count), seed=seed)
    targets, size = levels if published else increments, np.quantile(np.abs(levels), 0.9)
    machine.fit(
        points,
        targets,
        np.minimum(intervals, 2) ** 2,
        groups=groups if len(batches) > 1 else None,
        relative_to=np.maximum(np.abs(levels), 0.05 * size),
    )
    firsts = np.array([batch.assays.values[0] for batch in batches])
    late = np.median([batch.assays.times[0] for batch in batches]) > start_h + interval_h
    assay, process, spread = _noises((targets - machine.left_out_) * intervals, intervals, groups, 1e-4 * size)
    return Narx(
        expansion=machine.expansion_,
        alternatives=[machine.expansion_],
        published=published,
        C=machine.C_,
        sigma=machine.sigma_,
        output=next(iter(batches[0].readings)),
        start_h=start_h,
        interval_h=interval_h,
        first_output=max(float(firsts.min() if late else np.median(firsts)), 0.0),
        first_sd=float(np.hypot(firsts.std(), assay + 0.1 * np.abs(firsts).mean())),
        first_inputs=tuple(np.mean([part[0][0, 1 + count :] for part in parts], axis=0).tolist()),
        assay_noise=assay,
        process_noise=process,
        offset_spread=spread,
        offset_drift=process * min(18 * interval_h / duration_h, 0.5),
    )


def _noises(errors: np.ndarray, intervals: np.ndarray, groups: np.ndarray, least: float) -> tuple[float, float, float]:
    """Assay noise, process noise and the batches' offsets, from the left-out one-step errors.

    An assay's error v enters two neighbouring errors, e = w + v(t) - v(t-1). So var(e) = q + 2 r, and the
    difference of neighbours has the variance 2 q + 6 r where w is white, and less where it drifts slowly.
    """
    neighbours = np.diff(errors)[np.diff(groups) == 0]
    assay = max(_MAD_TO_SD * float(np.median(np.abs(neighbours))) / 6**0.5, least)
    variance = np.mean(errors**2)
    process = np.sqrt(max(variance - 2 * assay**2, 0.1 * variance) / intervals.mean()) / 2
    offsets = np.bincount(groups, errors) / np.bincount(groups, intervals)
    return assay, float(process), float(np.hypot(offsets.std(), process))


def fit_narx_folds(training: Training, seed: int) -> Fitted:
    start_h = training.summary.start_h
    narx = fit_narx(training.batches, seed=seed, start_h=start_h)
    folds = [fit_narx(training.only(kept).batches, start_h=start_h, like=narx) for kept in training.splits()]
    text = f"The NARX model steps by {narx.interval_h:.3g} h, with C = {narx.C:.3g} and σ = {narx.sigma:.3g}."
    notes = [Note("narx", text)]
    if unused := training.columns.measured[1:]:
        notes.append(Note("narx_unused", f"The NARX model has no use for {series(unused)}."))
    gaps = np.concatenate([np.diff(batch.assays.times) for batch in training.batches])
    if np.mean(np.abs(gaps / narx.interval_h - 1) > 0.25) > 0.1:
        notes.append(Note("narx_uneven", "The assays are unevenly spaced, which suits the default structure better."))
    return Fitted(replace(narx, alternatives=[fold.expansion for fold in folds]), folds, folds, notes)
