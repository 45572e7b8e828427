"""A set point and scheduled inputs, drawn against what the model's batches did."""

from fermpilot.control.schedules import Schedules
from fermpilot.dynamics.model import Model
from fermpilot.report.charts import COLOURS, GREY, axis_title, figure, line, points
from fermpilot.report.control import STAIRS, TIME
from fermpilot.report.page import Chart


def schedule_charts(model: Model, schedules: Schedules, quantity: str) -> list[Chart]:
    """`quantity` is what the set point is for."""
    columns, summary, charts = model.columns, model.summary, []
    usual = dict(zip(columns.inputs, summary.typical_inputs(summary.times_h).T, strict=True))
    usual[columns.output] = summary.typical_output(summary.times_h)
    linear = {quantity: schedules.biomass, columns.inputs[0]: schedules.feed}
    held = {
        name: each for name, each in schedules.others.items() if name not in (*columns.categories, columns.withdrawn)
    }
    for name, given in ({name: each.points for name, each in linear.items() if each} | held).items():
        hours, values, label = list(given), list(given.values()), "set point" if name == quantity else "schedule"
        if name in columns.boluses:
            traces = [points(hours, values, label, COLOURS[1])]
        else:
            to_end = [*hours, max(hours[-1], summary.duration_h)], [*values, values[-1]]
            traces = [line(*to_end, label, COLOURS[1], line=STAIRS if name in held else {})]
            if name in usual:
                traces.append(line(summary.times_h, usual[name], "past batches' mean", GREY, line={"dash": "dot"}))
        axis = {} if name in columns.conditions else {"rangemode": "tozero"}
        title = axis_title(name, columns.unit(name))
        charts.append(Chart(figure(traces, TIME, title, height=260, yaxis=axis), wide=True))
    return charts
