"""Fit the mass balance, then add the correction and each online signal where left-out batches support them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.balance_priors import balance_priors
from fermpilot.dynamics.correction import learn, missed_rates, with_correction
from fermpilot.dynamics.likelihood import Forecasts
from fermpilot.dynamics.scoring import Posterior, Prior, place
from fermpilot.dynamics.soft_sensor import with_signal
from fermpilot.dynamics.training import Fitted, Training
from fermpilot.dynamics.validation import is_supported, left_out_forecasts, rmse
from fermpilot.models.lssvm.regressor import LSSVM

_CANDIDATES, _STARTS, _FINALISTS = 60, 7, 3
_SEARCH_BATCHES = 12  # the starts are compared on this many
_HOPELESS = 15.0  # an optimum this much less probable, in logarithms, is dropped
_FEWEST_GAPS = 16  # between assays, for a correction
_ALTERNATIVES = 40


@dataclass(frozen=True)
class Estimate:
    """The balance as fitted to some batches: all of them, or those of one fold."""

    training: Training
    measured: tuple[str, ...]
    fixed: np.ndarray
    priors: Sequence[Prior]
    z: np.ndarray

    def posterior(self) -> Posterior:
        record, columns = self.training.record, self.training.columns
        timelines = self.training.timelines(self.measured, record.step_h)
        further = np.array([name not in (columns.output, columns.volume) for name in self.measured])
        return Posterior(Forecasts(timelines, record.horizon_h, further), self.fixed, self.priors)

    def refitted(self, steps: int = 12, **changes: Any) -> "Estimate":
        changed = replace(self, **changes)
        return replace(changed, z=changed.posterior().descend(changed.z, steps, tolerance=0.1)[0])

    def extended(self, fixed: np.ndarray, priors: Sequence[Prior], **changes: Any) -> "Estimate":
        """Refitted with further parameters."""
        return self.refitted(fixed=fixed, priors=[*self.priors, *priors], z=np.pad(self.z, (0, len(priors))), **changes)

    @property
    def balance(self) -> MassBalance:
        return MassBalance(place(self.fixed, self.priors, self.z), self.measured, self.training.record.start_h)


def search(training: Training, seed: int) -> list[Estimate]:
    """The balance's distinct local optima, the best first. The best of many draws from the priors lead to them."""
    fixed, priors = balance_priors(training.batches, training.columns, training.record)
    measured = tuple(name for name in training.columns.measured if name not in training.columns.signals)
    estimate = Estimate(training, measured, fixed, priors, np.zeros(len(priors)))
    some = np.unique(np.linspace(0, len(training.batches) - 1, _SEARCH_BATCHES).round().astype(int))
    posterior = replace(estimate, training=training.only(some)).posterior()
    draws = np.random.default_rng(seed).normal(size=(_CANDIDATES, len(priors))) * [not p.is_noise for p in priors]
    starts = [estimate.z, *sorted(draws, key=posterior.cost)[: _STARTS - 1]]
    ends = sorted((posterior.descend(z, 7) for z in starts), key=lambda end: end[1])
    ends = sorted((posterior.descend(z, 40) for z, _ in ends[:_FINALISTS]), key=lambda end: end[1])
    rises = np.diff([cost for _, cost in ends], prepend=-np.inf)
    rivals = [z for (z, cost), rise in zip(ends, rises, strict=True) if rise > 0.5 and cost < ends[0][1] + _HOPELESS]
    return [replace(estimate, z=z) for z in rivals]


def fit_balance(optima: Sequence[Estimate], training: Training, seed: int, tick: Callable[[], None]) -> Fitted:
    """`tick` is called after each of three stages. Each fold refits all `optima`, and chooses by its own batches."""
    fits = [
        min((each.refitted(25, training=part) for each in optima), key=lambda fit: fit.posterior().cost(fit.z))
        for part in (training, *training.split())
    ]
    forecasts = _left_out(fits)
    tick()
    corrected = _corrected(fits, seed)
    if corrected and is_supported(candidate := _left_out(corrected), forecasts):
        notes = [f"An LS-SVM corrects the mass balance. It cut the left-out error by {_cut(candidate, forecasts)}."]
        fits, forecasts = corrected, candidate
    else:
        notes = ["The mass balance stands alone: an LS-SVM's correction did not help on left-out batches."]
    from_assays, blind = forecasts, left_out_forecasts(training.blind(), _blind(fits))
    tick()
    for name in training.columns.signals:
        sensing = _sensing(fits, name)
        if sensing and is_supported(_next(candidate := _left_out(sensing)), _next(forecasts)):
            notes.append(
                f"{name} sharpens the estimate between assays. On left-out batches it cut the error just before "
                f"each assay by {_cut(_next(candidate), _next(forecasts))}."
            )
            fits, forecasts = sensing, candidate
        else:
            notes.append(f"{name} is not used: it did not sharpen the estimate on left-out batches.")
    whole = fits[0]
    draws = whole.posterior().plausible(whole.z, _ALTERNATIVES, np.random.default_rng(seed))
    alternatives = np.array([place(whole.fixed, whole.priors, z) for z in draws])
    tick()
    return Fitted(replace(whole.balance, alternatives=alternatives), forecasts, from_assays, blind, notes)


def _left_out(fits: Sequence[Estimate]) -> pd.DataFrame:
    return left_out_forecasts(fits[0].training, [fit.balance for fit in fits[1:]])


def _next(forecasts: pd.DataFrame) -> pd.DataFrame:
    return forecasts[forecasts["is_next"]]


def _cut(better: pd.DataFrame, worse: pd.DataFrame) -> str:
    return f"{1 - rmse(better) / rmse(worse):.0%}, from {rmse(worse):.3g} to {rmse(better):.3g}"


def _corrected(fits: Sequence[Estimate], seed: int) -> list[Estimate] | None:
    """Each fit with its own correction. None if it hardly helps even on the batches that it was fitted to."""
    tuned: LSSVM | None = None
    result: list[Estimate] = []
    for fit in fits:
        missed = missed_rates(fit.balance, fit.training)
        if len(missed.rates) < _FEWEST_GAPS:
            return None
        machine = learn(missed, seed, like=tuned)
        result.append(fit.extended(*with_correction(fit.fixed, machine, missed)))
        before, after = (each.balance.parameters["usual_error"] for each in (fit, result[-1]))
        if tuned is None and after > 0.97 * before:
            return None
        tuned = tuned or machine
    return result


def _blind(fits: Sequence[Estimate]) -> list[MassBalance]:
    """Without the feed the errors may be far larger, so the noise is also tried afresh."""
    whole = replace(fits[0], training=fits[0].training.blind())
    noisier = np.where([prior.is_noise for prior in whole.priors], np.maximum(whole.z, 0) + 0.5, whole.z)
    whole = whole.refitted(20, z=min(whole.z, noisier, key=whole.posterior().cost))
    return [fit.refitted(5, training=fit.training.blind(), z=whole.z).balance for fit in fits[1:]]


def _sensing(fits: Sequence[Estimate], name: str) -> list[Estimate] | None:
    """Each fit with one more signal. The balance is refitted too, since a signal shows what happens between assays."""
    result = []
    for fit in fits:
        if (added := with_signal(fit.balance, fit.training, name)) is None:
            return None
        result.append(fit.extended(*added, measured=(*fit.measured, name)))
    return result
