"""What an engineer should know about a model, as figures and as sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot._wording import series
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.validation.left_out import rmse, scored
from fermpilot.notes import Note

_FEW_BATCHES = 5
_ODD_BATCH = 2.5  # times the median batch's error
_FAR_SDS = 3.0


def scores(model: Model, forecasts: pd.DataFrame | None = None) -> dict[str, float]:
    """The RMSE of left-out forecasts, that of three simpler rivals, and the intervals' coverage.

    By default they are those of the biomass up to the horizon.
    """
    forecasts = scored(model.left_out, model.columns.output, "ahead") if forecasts is None else forecasts
    return {
        "rmse": rmse(forecasts),
        "rmse_ridge": rmse(forecasts, "ridge"),
        "rmse_last_assay_held": rmse(forecasts, "held"),
        "rmse_feed_ignored": rmse(forecasts, "blind"),
        "coverage": float((_errors_in_sds(model, forecasts).abs() <= Z_95).mean()),
    }


def scores_by_batch(model: Model) -> pd.DataFrame:
    groups = scored(model.left_out, model.columns.output, "ahead").groupby("batch", sort=False)
    return _rounded(pd.DataFrame([{"batch": name, **scores(model, forecasts)} for name, forecasts in groups]))


def scores_by_signal(model: Model) -> pd.DataFrame:
    groups = model.left_out[model.left_out["span"] != "next"].groupby(["signal", "span"])
    rows = [{"signal": signal, "span": span, **scores(model, forecasts)} for (signal, span), forecasts in groups]
    rows.sort(key=lambda row: model.columns.assayed.index(row["signal"]))
    return _rounded(pd.DataFrame(rows).drop(columns="rmse_feed_ignored"))


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(lambda cell: float(f"{cell:.3g}") if isinstance(cell, float) else cell)


def _errors_in_sds(model: Model, forecasts: pd.DataFrame) -> pd.Series:
    return (forecasts["measured"] - forecasts["forecast"]) / (
        forecasts["sd"] * forecasts["signal"].map(model.inflation)
    )


def model_notes(model: Model) -> Iterator[Note]:
    summary, columns, effect = model.summary, model.columns, model.feed_effect
    yield from _accuracy(model, columns.output, "ahead", f"up to {summary.horizon_h:.3g} h ahead")
    if columns.product in model.measured:
        yield from _accuracy(model, columns.product, "whole", "over a whole run")
    response = f"{columns.with_unit(columns.output, -effect.response)} (SD {effect.response_sd:.2g})"
    yield effect.note(columns.inputs[0], response)
    if effect.needs_trial:
        yield Note("trial", "One run with steps in the feed would show its effect. The report proposes a schedule.")
    low, high = (columns.with_unit(columns.output, model.assay_sd(max(end, 0))) for end in summary.output_range)
    yield Note(
        "assay_error",
        f"One assay's error (SD) is about {low} at the lowest {columns.output} and {high} at the highest.",
    )
    if summary.batches < _FEW_BATCHES:
        text = f"With only {summary.batches} batches, the spread between batches and the intervals are rough."
        yield Note("few_batches", text, "caution")
    by_batch = scores_by_batch(model)
    if len(odd := by_batch[by_batch["rmse"] > _ODD_BATCH * by_batch["rmse"].median()]):
        text = f"Forecast far worse than the rest, so perhaps run differently: batch {series(odd['batch'])}."
        yield Note("odd_batch", text, "caution")
    yield from _far_assays(model)
    for name in columns.inputs[1:]:
        if np.ptp(summary.input_ranges[name]) == 0:
            yield Note("constant_input", f"{name} is the same throughout, so the effect of changing it is unknown.")
    if len(columns.feeds) > 1 or columns.conditions:
        yield Note("input_part", f"Feeds: {series(columns.feeds)}. Conditions: {series(columns.conditions) or 'none'}.")


def _accuracy(model: Model, name: str, span: str, words: str) -> Iterator[Note]:
    if (forecasts := scored(model.left_out, name, span)).empty:
        return
    errors = scores(model, forecasts)
    own, ridge, held = (
        model.columns.with_unit(name, errors[key]) for key in ("rmse", "rmse_ridge", "rmse_last_assay_held")
    )
    rivals = f"A ridge regression is off by {ridge}" + (
        f", and the last assay held by {held}." if span == "ahead" else "."
    )
    yield Note("accuracy", f"Forecasts of {name} in left-out batches, {words}, are off by {own} (RMSE). {rivals}")
    if errors["rmse"] >= errors["rmse_last_assay_held"]:
        yield Note("no_skill", f"The model forecasts {name} no better than its last assay. Do not rely on it.", "check")


def _far_assays(model: Model) -> Iterator[Note]:
    """An assay far from its forecast is suspect only if the next one is back on course. No assay is left out."""
    rows = model.left_out[model.left_out["span"] == "next"]
    rows = rows[rows["signal"].isin([model.columns.output, model.columns.product])]
    z = _errors_in_sds(model, rows)
    after = z.groupby([rows["batch"], rows["signal"]]).shift(-1)
    suspect = (rows["slip"] > 0.5) & (after * np.sign(z) < _FAR_SDS) & (z.abs() > _FAR_SDS)
    missed = ((z.abs() > _FAR_SDS) | (rows["slip"] > 0.5)) & ~suspect

    def named(which: pd.Series) -> str:
        worst = rows[which].loc[z[which].abs().sort_values(ascending=False).index].itertuples()
        places = (
            f"{r.signal} {r.measured:.4g} at {r.time_h:.4g} h in batch {r.batch} ({r.forecast:.3g} forecast)"
            for r in worst
        )
        return series(places, 4, ", ")

    if suspect.any():
        text = "They hardly count in the fit, but do in its error. Check the lab book, and correct or exclude them."
        yield Note("suspect_assay", f"Assays that look suspect: {named(suspect)}. {text}", "check")
    if missed.any():
        yield Note(
            "model_misses", f"The model misses these assays, which stay in its error: {named(missed)}.", "caution"
        )
