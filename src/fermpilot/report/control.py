"""Pages for a simulated batch and for advice on a running one."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fermpilot.control.reasons import spoken
from fermpilot.dynamics.batches.batch import PULSE_H
from fermpilot.dynamics.batches.columns import with_unit
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, band, figure, line, points, rule
from fermpilot.report.page import Chart, Facts, Notes, Report, Section, Table
from fermpilot.tables.units import join_unit

if TYPE_CHECKING:
    from fermpilot.control.advice import Advice
    from fermpilot.simulation.closed_loop import SimulatedBatch
    from fermpilot.simulation.plant import Plant
    from fermpilot.simulation.setup import Setup
    from fermpilot.simulation.simulate import Simulation

TIME = "time (h)"
STAIRS = {"shape": "hv"}
DASHED = {"dash": "dash"}


def run_charts(run: "SimulatedBatch", open_loop: "SimulatedBatch | None" = None, tracks: bool = True) -> list[Chart]:
    """What is controlled with its set point, the feed with its limits, and each other true value."""
    plant, table = run.plant, run.table()
    traces = {name: [line(run.times, values, f"true {spoken(name)}")] for name, values in run.true.items()}
    traces["biomass"].append(points(run.times, run.assays, "assays", marker={"size": 4}))
    feed = [feed_trace(run.times, run.feeds_to_end, "feed", plant.dosed)]
    if tracks:
        traces[plant.control.controlled].append(line(run.times, table.setpoint, "set point", COLOURS[1], line=DASHED))
    if open_loop is not None and not np.allclose(open_loop.feeds, run.feeds):
        for name, values in open_loop.true.items():
            traces[name].append(line(run.times, values, "with the reference feed", GREY, line={"width": 1}))
        feed.insert(0, feed_trace(run.times, open_loop.feeds_to_end, "reference feed", plant.dosed, GREY))
    first, *rest = (quantity_chart(plant, name, each) for name, each in traces.items())
    feed_figure = figure([*feed, limits_trace(plant)], TIME, axis_title("feed", plant.feed_unit), height=280)
    return [replace(first, wide=True), Chart(feed_figure, "Simulated feed.", wide=True), *rest]


def quantity_chart(plant: "Plant", name: str, traces: list[Trace]) -> Chart:
    ceilings = [rule("y", plant.control.limits[name])] if name in plant.control.limits else []
    drawn = figure(traces, TIME, axis_title(spoken(name), plant.quantities[name]), shapes=ceilings)
    return Chart(drawn, f"Simulated {spoken(name)}.{' The dashed line is its limit.' if ceilings else ''}")


def feed_trace(times: ArrayLike, feeds: ArrayLike, name: str, dosed: bool, colour: str = COLOURS[0]) -> Trace:
    return points(times, feeds, name, colour) if dosed else line(times, feeds, name, colour, line=STAIRS)


def limits_trace(plant: "Plant") -> Trace:
    span, (low, high) = [plant.control.control_start_h, plant.times[-1]], plant.control.feed_limits
    return line([*span, np.nan, *span], [low, low, np.nan, high, high], "limits", COLOURS[1], line={"dash": "dot"})


def simulation_facts(simulation: "Simulation") -> list[tuple[str, str, str]]:
    summary, plant = simulation.summary, simulation.setup.plant

    def shown(value: float, unit: str = plant.tracked_unit) -> str:
        return with_unit(value, unit)

    finals = [
        (f"Final {name}", shown(summary["final"][name], plant.quantities[name]), f"at {plant.times[-1]:.4g} h")
        for name in (plant.product, "biomass")
        if name
    ]
    if not simulation.setup.tracks:
        return finals
    return [
        ("Tracking error (RMSE)", shown(summary["rmse"]), f"the reference feed gives {shown(summary['recipe_rmse'])}"),
        ("Largest error", shown(summary["largest_error"]), f"from {plant.scored_from_h:.4g} h on"),
        ("Mean move of the feed", shown(summary["mean_move"], plant.feed_unit), "under control"),
        *finals,
    ]


def reach_warning(setup: "Setup") -> list[Notes]:
    return [Notes(setup.out_of_reach)] if setup.out_of_reach else []


def simulation_report(simulation: "Simulation") -> Report:
    setup = simulation.setup
    charts = run_charts(simulation.run, simulation.open_loop, setup.tracks)
    return Report(
        f"A simulated batch of {setup.plant.name}",
        [
            Section("Result", [*reach_warning(setup), Facts(simulation_facts(simulation)), *charts]),
            Section("What was simulated", [Notes(simulation.notes[len(setup.out_of_reach) :])]),
        ],
        subtitle="Under the published law" if setup.model is None else "Under fermpilot's controller",
    )


def advice_facts(advice: "Advice") -> list[tuple[str, str, str]]:
    columns, settings, estimate = advice.controller.model.columns, advice.controller.settings, advice.estimate
    feed, *others = columns.inputs
    biomass = (
        f"Biomass at {advice.time_h:.4g} h",
        columns.with_unit(columns.output, estimate.value, 4),
        f"95% interval {estimate.low:.4g} to {estimate.high:.4g}",
    )
    beside = [
        (
            f"Beside it, {name}",
            columns.with_unit(name, advice.plan[name].iloc[0]),
            "as scheduled" if name in settings.others else "as in past batches",
        )
        for name in others
        if name in advice.plan and name != "feed" and name in (*columns.feeds, *settings.others)
    ]
    if columns.dosed:
        when = "today" if settings.interval_h >= 24 else "now"
        return [biomass, (f"Add {when}", columns.with_unit(feed, advice.feed), f"of {feed}, as one bolus"), *beside]
    present, steady = (columns.with_unit(feed, value, 4) for value in (advice.feed, advice.steady_feed))
    return [
        biomass,
        (f"Set {feed if len(columns.feeds) > 1 else 'the feed'} to", present, "then as planned"),
        ("Or, if nobody can change it", steady, f"until {advice.plan.time_h.iloc[-1]:.4g} h"),
        *beside,
    ]


def advice_table(advice: "Advice") -> pd.DataFrame:
    """The plan under the model's own names, with their units."""
    columns = advice.controller.model.columns
    own = {"feed": columns.inputs[0], "biomass": columns.output, "biomass_low": "low", "biomass_high": "high"}
    table = advice.plan.dropna(axis=1, how="all").rename(columns=own)
    return table.rename(columns=lambda name: join_unit(name, columns.unit(name)))


def advice_report(advice: "Advice") -> Report:
    controller, plan, batch, now = advice.controller, advice.plan, advice.batch, advice.time_h
    columns, assays = controller.model.columns, batch.assays
    aside, known = np.isin(assays.times, advice.set_aside), assays.times <= now
    biomass = [
        points(assays.times[known & ~aside], assays.values[known & ~aside], "assays"),
        band(plan.time_h, plan.biomass_low, plan.biomass_high, "95% interval"),
        line(plan.time_h, plan.biomass, "forecast"),
    ]
    if aside.any():
        biomass.append(
            points(assays.times[aside], assays.values[aside], "not used", COLOURS[3], marker={"symbol": "x"})
        )
    name, (times, rates), dosed = controller.settings.controlled, batch.inputs[0], controller.course.dosed
    traces = {columns.output: biomass}
    if setpoint := controller.settings.setpoint:
        hours = np.union1d(setpoint.hours, [max(plan.time_h.iloc[-1], setpoint.hours[0])])
        own = [] if name == columns.output else [line(plan.time_h, plan[name], "forecast")]
        traces.setdefault(name, own).append(line(hours, setpoint(hours), "set point", COLOURS[1], line=DASHED))
    past = times[(rates > 0) & (times <= now)] if dosed else np.append(times[times < now], now)
    feed = [
        feed_trace(past, batch.inputs[0].held(past) * (PULSE_H if dosed else 1), "so far", dosed, COLOURS[6]),
        feed_trace(plan.time_h, plan.feed, "plan", dosed),
    ]
    charts = [
        Chart(figure(each, TIME, axis_title(spoken(name), "1/h" if name == "growth_rate" else columns.unit(name))))
        for name, each in (traces | {columns.inputs[0]: feed}).items()
    ]
    caption = "Each bolus is added at its time." if dosed else "Each feed holds from its time until the next row."
    warnings = [*advice.alarms, *advice.notes]
    return Report(
        f"Feed advice for batch {batch.name}",
        [
            Section("Now", [Facts(advice_facts(advice)), advice.reason, *([Notes(warnings)] if warnings else [])]),
            Section("Until the next assay", [*charts, Table(advice_table(advice), caption)]),
        ],
    )
