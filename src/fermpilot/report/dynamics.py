"""The report on a biomass model: how far to trust it, then each batch as forecast by a model that never saw it."""

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.feed_trial import FeedTrial
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.summary import balance_table, biomass_text, scores, scores_by_batch
from fermpilot.report.charts import COLOURS, GREY, axis_title, band, figure, line, plain, points
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table

_MOST_CHARTS = 30
_RIVALS = (
    ("forecast", "Model", COLOURS[0], "solid"),
    ("blind", "Feed ignored", COLOURS[1], "dash"),
    ("held", "Last assay held", GREY, "dot"),
)


def model_report(model: Model, trial: FeedTrial | None = None) -> Report:
    """`trial` replaces the default run that is proposed where the feed's effect is unproven."""
    sections = [
        Section("How far to trust it", [_headline(model), Notes(model.notes)]),
        Section("The feed's effect", _feed_effect(model, trial)),
        Section("Each batch, forecast by a model that never saw it", _left_out(model)),
    ]
    if isinstance(model.structure, MassBalance):
        caption = (
            "The ranges hold 90% of the parameter sets that the batches allow. Without substrate and volume "
            "readings, several parameters can stand in for each other, so judge the model by its forecasts."
        )
        sections.append(Section("The mass balance", [Table(balance_table(model, model.structure), caption)]))
    columns, record = model.columns, model.record
    subtitle = f"From {', '.join(columns.inputs)}, learned on {record.batches} batches with {record.assays} assays"
    return Report(f"A model of {columns.output}", sections, subtitle)


def _headline(model: Model) -> Facts:
    overall, proven = scores(model), model.feed_effect_proven
    held, blind = (biomass_text(model, overall[key]) for key in ("rmse_last_assay_held", "rmse_feed_ignored"))
    use = "Fit to control with" if proven else "For trimming a schedule only"
    return Facts(
        [
            (
                "Forecast error",
                biomass_text(model, overall["rmse"]),
                f"RMSE on left-out batches, up to {model.record.horizon_h:.3g} h ahead. Last assay held: {held}",
            ),
            (
                "The feed's effect",
                "Shown" if proven else "Not shown",
                f"{use}. Error with the feed ignored: {blind}",
            ),
            (
                "One assay's error",
                biomass_text(model, model.assay_sd(model.record.output_range[1])),
                f"SD at the highest {model.columns.output}, estimated from the batches",
            ),
        ]
    )


def _feed_effect(model: Model, trial: FeedTrial | None) -> list[Block]:
    record, feed = model.record, model.columns.inputs[0]
    times = np.arange(record.start_h, record.duration_h, record.step_h)
    usual, responses = record.typical_inputs(times), []
    for share, name, colour in ((1.2, "A fifth more", 2), (1.0, "Usual feed", 0), (0.8, "A fifth less", 4)):
        plan = np.column_stack([share * usual[:, 0], usual[:, 1:]])
        biomass = model.start().predict(plan, record.step_h).biomass
        responses.append(line(times + record.step_h, biomass, name, COLOURS[colour]))
    feeds = [line(times, usual[:, 0], "Usual feed", line={"shape": "hv"})]
    blocks: list[Block] = []
    if not model.feed_effect_proven:
        trial = trial or model.feed_trial()
        schedule = trial.schedule
        feeds.append(line(schedule["time_h"], schedule[feed], "Proposed run", COLOURS[1], line={"shape": "hv"}))
        changes = schedule[schedule[feed].diff() != 0]
        blocks = [trial.note, Table(changes, "The proposed run. Each feed holds until the next row.")]
    caption = (
        "The model's view of an average batch." if model.feed_effect_proven else "The batches do not confirm this."
    )
    return [
        Chart(figure(feeds, "Time (h)", axis_title(feed, model.columns.unit(feed)), yaxis={"rangemode": "tozero"})),
        Chart(figure(responses, "Time (h)", _output_title(model)), caption),
        *blocks,
    ]


def _left_out(model: Model) -> list[Block]:
    table = scores_by_batch(model)
    worst = set(table.nlargest(_MOST_CHARTS, "rmse")["batch"])
    text = (
        f"Each line starts from an assay and runs up to {model.record.horizon_h:.3g} h ahead, or across one longer "
        "gap. It knows the inputs but no later assay. The band is its 95% interval for a new assay."
    )
    if len(table) > _MOST_CHARTS:
        text += f" The {_MOST_CHARTS} batches with the largest errors are drawn."
    groups = model.left_out.groupby("batch", sort=False)
    charts = [_batch_chart(model, str(name), forecasts) for name, forecasts in groups if name in worst]
    table["coverage"] = (100 * table["coverage"]).round()
    table.columns = pd.Index(["Batch", "Model", "Last assay held", "Feed ignored", "Assays in the 95% interval (%)"])
    caption = "RMSE of all forecasts of each batch. The intervals' width was set on these same forecasts."
    return [text, *charts, Table(table, caption)]


def _batch_chart(model: Model, name: str, forecasts: pd.DataFrame) -> Chart:
    traces = []
    for number, leg in enumerate(_legs(forecasts)):
        times, start = np.append(leg["from_h"].iloc[0], leg["time_h"]), leg["held"].iloc[0]
        half, first = Z_95 * model.widening * leg["sd"], number == 0
        low, high = (
            np.append(start, edge) for edge in ((leg["forecast"] - half).clip(lower=0), leg["forecast"] + half)
        )
        traces.append(band(times, low, high, "", legendgroup="forecast"))
        for column, label, colour, dash in _RIVALS:
            style = {"line": {"dash": dash}, "legendgroup": column, "showlegend": first}
            traces.append(line(times, np.append(start, leg[column]), label, colour, **style))
    assays = forecasts[forecasts["is_next"]]
    times = np.append(assays["from_h"].iloc[0], assays["time_h"])
    traces.append(points(times, np.append(assays["held"].iloc[0], assays["measured"]), "Assay", marker={"size": 5}))
    return Chart(figure(traces, f"Time (h) in batch {plain(name)}", _output_title(model)))


def _legs(forecasts: pd.DataFrame) -> list[pd.DataFrame]:
    """The chain of forecasts in which each starts where the last one ended."""
    legs: list[pd.DataFrame] = []
    for _, leg in forecasts.groupby("from_h"):
        if not legs or leg["from_h"].iloc[0] >= legs[-1]["time_h"].max():
            further = leg[leg["is_next"] == (leg["time_h"] > leg.loc[~leg["is_next"], "time_h"].max())]
            legs.append((leg if leg["is_next"].all() else further).sort_values("time_h"))
    return legs


def _output_title(model: Model) -> str:
    return axis_title(model.columns.output, model.columns.unit(model.columns.output))
