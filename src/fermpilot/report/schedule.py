"""A set point and a feed schedule, drawn against what the model's batches did."""

from fermpilot.control.schedules import Schedules
from fermpilot.dynamics.model import Model
from fermpilot.report.charts import COLOURS, GREY, axis_title, figure, line
from fermpilot.report.page import Chart


def schedule_charts(model: Model, schedules: Schedules, quantity: str) -> list[Chart]:
    """`quantity` is what the set point is for."""
    columns, summary, hours, charts = model.columns, model.summary, model.summary.times_h, []
    usual = {columns.output: summary.typical_output(hours), columns.inputs[0]: summary.typical_inputs(hours)[:, 0]}
    for name, label, schedule in (
        (quantity, "set point", schedules.biomass),
        (columns.inputs[0], "feed schedule", schedules.feed),
    ):
        if schedule:
            span = [*schedule.hours, max(schedule.hours[-1], summary.duration_h)]
            traces = [line(span, schedule(span), label, COLOURS[1])]
            if name in usual and name not in columns.boluses:
                traces.append(line(hours, usual[name], "past batches' mean", GREY, line={"dash": "dot"}))
            title = axis_title(name, columns.unit(name))
            charts.append(
                Chart(figure(traces, "time (h)", title, height=260, yaxis={"rangemode": "tozero"}), wide=True)
            )
    return charts
