"""The report on a model: how far to trust it, what it has learned, and each batch as forecast without it."""

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot.dynamics.balance.curves import UNUSED_SHARE, feed_response, overflow_feeds
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.notes import scores, scores_by_batch, scores_by_signal
from fermpilot.dynamics.validation.feed_trial import FeedTrial
from fermpilot.dynamics.validation.left_out import scored
from fermpilot.report.charts import COLOURS, Trace, axis_title, band, figure, line, plain, points, rule
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table

_MOST_BATCHES = 30
_LINES = (("forecast", "Model", COLOURS[0], "solid"), ("ridge", "Ridge regression", COLOURS[1], "dash"))
_HEADERS = {
    "batch": "Batch",
    "signal": "Signal",
    "span": "Forecast",
    "rmse": "Model",
    "rmse_ridge": "Ridge regression",
    "rmse_last_assay_held": "Last assay held",
    "rmse_feed_ignored": "Feed ignored",
    "coverage": "In the 95% interval (%)",
}


def model_report(model: Model, trial: FeedTrial | None = None) -> Report:
    """`trial` replaces the default run that is proposed where the feed's effect is unproven."""
    columns, summary = model.columns, model.summary
    caption = "RMSE on left-out batches, in each signal's unit. The intervals' width was set on these same forecasts."
    sections = [
        Section("How far to trust it", [_headline(model), Notes(model.notes), Table(error_table(model), caption)]),
        Section("The feed's effect", _feed_effect(model, trial)),
    ]
    if isinstance(model.structure, Balance):
        sections.append(Section("What it has learned", _learned(model, model.structure)))
    sections += [_left_out(model, name) for name in model.assayed if (model.left_out["signal"] == name).any()]
    subtitle = f"From {', '.join(columns.inputs)}, learned on {summary.batches} batches with {summary.assays} assays"
    return Report(f"A model of {', '.join(model.assayed)}", sections, subtitle)


def error_table(model: Model) -> pd.DataFrame:
    spans = {"ahead": f"up to {model.summary.horizon_h:.3g} h ahead", "whole": "whole run"}
    return _labelled(scores_by_signal(model).replace({"span": spans}))


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(coverage=(100 * table["coverage"]).round()).dropna(axis=1, how="all").rename(columns=_HEADERS)


def _headline(model: Model) -> Facts:
    columns, facts = model.columns, []
    for name, span, words in (
        (columns.output, "ahead", f"up to {model.summary.horizon_h:.3g} h ahead"),
        (columns.product, "whole", "over a whole run"),
    ):
        if name is not None and len(forecasts := scored(model.left_out, name, span)):
            errors = scores(model, forecasts)
            rival = "" if np.isnan(errors["rmse_ridge"]) else f". Ridge regression: {errors['rmse_ridge']:.3g}"
            facts.append(
                (f"Error in {name}", columns.with_unit(name, errors["rmse"]), f"Left-out batches, {words}{rival}")
            )
    proven, highest = model.feed_effect_proven, model.summary.output_range[1]
    use = "Fit to control with" if proven else "For trimming a schedule only"
    assay = columns.with_unit(columns.output, model.assay_sd(highest))
    facts.append(("The feed's effect", "Shown" if proven else "Not shown", use))
    return Facts([*facts, ("One assay's error", assay, f"SD at the highest {columns.output}, from the batches")])


def _feed_effect(model: Model, trial: FeedTrial | None) -> list[Block]:
    summary, feed = model.summary, model.columns.inputs[0]
    times = np.arange(summary.start_h, summary.duration_h, summary.step_h)
    usual, responses = summary.typical_inputs(times), []
    for share, name, colour in ((1.2, "A fifth more", 2), (1.0, "Usual feed", 0), (0.8, "A fifth less", 4)):
        plan = np.column_stack([share * usual[:, 0], usual[:, 1:]])
        biomass = model.start().outlook(plan, summary.step_h)[0]
        responses.append(line(times + summary.step_h, biomass, name, COLOURS[colour]))
    per_step = summary.step_h if model.columns.dosed else 1.0
    feeds = [line(times, per_step * usual[:, 0], "Usual feed", line={"shape": "hv"})]
    blocks: list[Block] = []
    if model.feed_effect.needs_trial:
        schedule, note = trial or model.feed_trial()
        feeds.append(line(schedule["time_h"], schedule[feed], "Proposed run", COLOURS[1], line={"shape": "hv"}))
        changes = schedule if model.columns.dosed else schedule[schedule[feed].diff() != 0]
        blocks = [note, Table(changes, "The proposed run.")]
    caption = (
        "The model's view of an average batch." if model.feed_effect_proven else "The batches do not confirm this."
    )
    return [
        Chart(figure(feeds, "Time (h)", _title(model, feed), yaxis={"rangemode": "tozero"})),
        Chart(figure(responses, "Time (h)", _title(model, model.columns.output)), caption),
        *blocks,
    ]


def _learned(model: Model, balance: Balance) -> list[Block]:
    summary, columns, feed = model.summary, model.columns, model.columns.inputs[0]
    time_h = round((max(summary.feed_start_h, summary.start_h) + summary.duration_h) / 2)
    response = feed_response(balance, summary, time_h)
    feed_title = f"{_title(model, feed)} per hour" if columns.dosed else _title(model, feed)
    seen = [rule("x", summary.feed_range[1])]
    onset = np.quantile(overflow_feeds(response), [0.1, 0.5, 0.9], method="nearest")
    caption = _overflow_text(*onset)
    unused = _band(response["feed"], 100 * response["unused"])
    charts = [
        Chart(figure(_band(response["feed"], response["growth_rate"]), feed_title, "Growth rate (1/h)", shapes=seen)),
        Chart(figure(unused, feed_title, "Feed left unused (%)", shapes=seen), caption),
    ]
    if columns.product:
        title = f"{plain(columns.product)} per {plain(columns.output)} and hour"
        growth = response.groupby("feed")["growth_rate"].transform("median")
        rising = response["feed"] <= response["feed"].iloc[growth.argmax()]
        by_growth = _band(growth[rising], response["production_rate"][rising])
        charts += [
            Chart(figure(by_growth, "Growth rate (1/h)", title), "Up to the feed that gives the fastest growth."),
            Chart(figure(_band(response["feed"], response["production_rate"]), feed_title, title, shapes=seen)),
        ]
    text = (
        f"A usual batch, held at each feed for a twelfth of its length from {time_h} h. The bands hold 80% of the "
        "models that the batches allow. Right of the dashed line, no batch was ever fed."
    )
    return [text, *charts]


def _overflow_text(low: float, middle: float, high: float) -> str:
    """Each is infinite if it lies beyond the chart."""
    unused = f"Over {UNUSED_SHARE:.0%} of the feed"
    if low == np.inf:
        return "No overflow is expected at these feeds."
    if middle == np.inf:
        return f"{unused} may overflow or pile up from {low:.3g}, though most of the models expect less."
    doubt = f"{low:.3g} to {high:.3g}" if high < np.inf else f"{low:.3g} or more"
    return f"{unused} overflows or piles up from about {middle:.3g} (range: {doubt})."


def _band(x: pd.Series, y: pd.Series) -> list[Trace]:
    low, middle, high = (y.groupby(x).quantile(share) for share in (0.1, 0.5, 0.9))
    return [band(middle.index, low, high, ""), line(middle.index, middle, "")]


def _left_out(model: Model, name: str) -> Section:
    """The biomass is shown as it is used in control, and every other signal as it is in a plan."""
    is_biomass, forecasts = name == model.columns.output, model.left_out[model.left_out["signal"] == name]
    errors = (forecasts["forecast"] - forecasts["measured"]).abs().groupby(forecasts["batch"], sort=False).mean()
    worst, charts = set(errors.nlargest(_MOST_BATCHES).index), []
    for batch, own in forecasts.groupby("batch", sort=False):
        if batch in worst:
            legs = _legs(own) if is_biomass else [own[own["span"] == "whole"]]
            traces = [trace for number, leg in enumerate(legs) if len(leg) for trace in _leg(model, leg, number == 0)]
            first = own.nsmallest(1, "from_h")
            assays = np.append(first["from_h"], own["time_h"]), np.append(first["held"], own["measured"])
            traces.append(points(*assays, "Assay", marker={"size": 5}))
            charts.append(Chart(figure(traces, f"Time (h) in batch {plain(batch)}", _title(model, name))))
    reach = f"runs up to {model.summary.horizon_h:.3g} h ahead" if is_biomass else "covers the whole run"
    text = (
        f"Each forecast {reach}. It knows the inputs but no later assay. The band is its 95% interval for a new assay."
    )
    if len(errors) > _MOST_BATCHES:
        text += f" The {_MOST_BATCHES} batches with the largest errors are drawn."
    tables = [Table(_labelled(scores_by_batch(model)), "RMSE of each batch's forecasts.")] if is_biomass else []
    about = "Each batch, forecast by a model that never saw it"
    return Section(
        f"Left-out batches: {name}", [text, *charts, *tables], name != model.columns.product and not is_biomass, about
    )


def _leg(model: Model, leg: pd.DataFrame, first: bool) -> list[Trace]:
    times, start = np.append(leg["from_h"].iloc[0], leg["time_h"]), np.nan_to_num(leg["held"].iloc[0])
    half = Z_95 * model.inflation[leg["signal"].iloc[0]] * leg["sd"]
    low, high = np.append(start, (leg["forecast"] - half).clip(lower=0)), np.append(start, leg["forecast"] + half)
    traces = [band(times, low, high, "", legendgroup="forecast")]
    for column, label, colour, dash in _LINES:
        if leg[column].notna().all():
            style = {"line": {"dash": dash}, "legendgroup": column, "showlegend": first}
            traces.append(line(times, np.append(start, leg[column]), label, colour, **style))
    return traces


def _legs(forecasts: pd.DataFrame) -> list[pd.DataFrame]:
    """The chain of forecasts in which each starts where the last one ended."""
    legs: list[pd.DataFrame] = []
    for from_h, leg in forecasts[forecasts["span"] != "whole"].groupby("from_h"):
        if not legs or from_h >= legs[-1]["time_h"].max():
            ahead = leg[leg["span"] == "ahead"]
            legs.append(ahead if len(ahead) else leg)
    return legs


def _title(model: Model, name: str) -> str:
    return axis_title(name, model.columns.unit(name))
