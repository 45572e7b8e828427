"""What an engineer should know about a model, as figures and as sentences."""

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.balance_layout import PARAMETERS
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.validation import rmse

_FEW_BATCHES = 5
_ODD_BATCH = 2.5  # times the median batch's error


def scores(model: Model, forecasts: pd.DataFrame | None = None) -> dict[str, float]:
    """The RMSE of left-out forecasts up to the horizon, that of two simpler rivals, and the intervals' coverage."""
    forecasts = model.left_out if forecasts is None else forecasts
    ahead = forecasts if forecasts["is_next"].all() else forecasts[~forecasts["is_next"]]
    inside = (ahead["measured"] - ahead["forecast"]).abs() <= Z_95 * model.widening * ahead["sd"]
    return {
        "rmse": rmse(ahead),
        "rmse_last_assay_held": rmse(ahead, "held"),
        "rmse_feed_ignored": rmse(ahead, "blind"),
        "coverage": float(inside.mean()),
    }


def scores_by_batch(model: Model) -> pd.DataFrame:
    groups = model.left_out.groupby("batch", sort=False)
    table = pd.DataFrame([{"batch": name, **scores(model, forecasts)} for name, forecasts in groups])
    return table.map(lambda cell: _rounded(cell) if isinstance(cell, float) else cell)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def balance_table(model: Model, balance: MassBalance) -> pd.DataFrame:
    """The parameters that an engineer can judge, with the range that holds 90% of the plausible sets."""
    columns = model.columns
    biomass = columns.unit(columns.output) or "biomass units"
    rows = [
        ("inoculum", 0, "Biomass at the start", biomass),
        ("first_pool", 0, "Biomass that the starting medium can make", biomass),
        ("growth_rate", 0, "Highest growth rate", "1/h"),
        ("lag_h", 0, "Lag until half that rate", "h"),
        ("maintenance", 0, "Growth forgone for maintenance", "1/h"),
        ("decay", 0, "Decay of young cells", "1/h"),
        *(
            ("supply", i, f"Biomass from one unit of {name} for an hour, at the starting volume", biomass)
            for i, name in enumerate(columns.inputs)
            if model.record.feeds[i]
        ),
        ("yield_spread", 0, "Spread of the yield between batches", "relative SD"),
        ("vigour_spread", 0, "Spread of the growth rate between batches", "relative SD"),
    ]
    sets = np.vstack([balance.vector, balance.alternatives]).view(PARAMETERS)[:, 0]
    table = []
    for name, index, label, unit in rows:
        best, *others = sets[name].reshape(len(sets), -1)[:, index]
        table.append((label, *(_rounded(value) for value in (best, *np.quantile(others, [0.05, 0.95]))), unit))
    return pd.DataFrame(table, columns=["Parameter", "Estimate", "From", "To", "Unit"])


def biomass_text(model: Model, value: float) -> str:
    """A biomass with its unit."""
    return f"{value:.3g} {model.columns.unit(model.columns.output)}".strip()


def model_notes(model: Model) -> list[str]:
    record, columns, overall = model.record, model.columns, scores(model)
    low, high = record.output_range
    own, held, blind = (
        biomass_text(model, overall[key]) for key in ("rmse", "rmse_last_assay_held", "rmse_feed_ignored")
    )
    notes = [
        f"Forecasts of left-out batches, up to {record.horizon_h:.3g} h ahead, are off by {own} (RMSE). "
        f"Holding the last assay is off by {held}, and a model that ignores the feed by {blind}.",
        model.evidence.note(columns.inputs[0]),
    ]
    if not model.feed_effect_proven:
        notes.append("One run with steps in the feed would show its effect. The report proposes a schedule for it.")
    if overall["rmse"] >= overall["rmse_last_assay_held"]:
        notes.append("The model forecasts no better than holding the last assay. Do not rely on it.")
    notes.append(
        f"One assay's error (SD) is about {biomass_text(model, model.assay_sd(max(low, 0)))} "
        f"at the lowest {columns.output} and {biomass_text(model, model.assay_sd(high))} at the highest."
    )
    if record.batches < _FEW_BATCHES:
        notes.append(f"With only {record.batches} batches, the spread between batches and the intervals are rough.")
    by_batch = scores_by_batch(model)
    if len(odd := by_batch[by_batch["rmse"] > _ODD_BATCH * by_batch["rmse"].median()]):
        notes.append(
            f"Forecast far worse than the rest, so perhaps run differently: batch {', '.join(odd['batch'][:10])}."
        )
    for name, is_feed in list(zip(columns.inputs, record.feeds, strict=True))[1:]:
        least, most = record.input_ranges[name]
        if least == most:
            notes.append(f"{name} is {least:g} throughout, so the effect of changing it is unknown.")
        else:
            notes.append(f"{name} is taken as {'a further feed' if is_feed else 'a condition, and not a feed'}.")
    return notes
