"""Pages for a simulated batch and for advice on a running one."""

from typing import TYPE_CHECKING

import numpy as np

from fermpilot.control.reasons import spoken
from fermpilot.dynamics.batches.batch import PULSE_H
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, band, figure, line, points
from fermpilot.report.page import Chart, Facts, Notes, Report, Section, Table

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
    """The biomass, what is controlled with its set point, and the feed with its limits."""
    plant, table = run.plant, run.table()
    biomass = [
        line(run.times, run.biomass, "true biomass"),
        points(run.times, run.assays, "assays", marker={"size": 4}),
    ]
    feed = [line(run.times, table.feed, "feed", line=STAIRS)]
    own = [] if plant.control.controlled == "biomass" else [line(run.times, run.tracked, f"true {plant.tracked}")]
    if tracks:
        (own or biomass).append(line(run.times, table.setpoint, "set point", COLOURS[1], line=DASHED))
    if open_loop is not None and tracks:
        (own or biomass).append(line(run.times, open_loop.tracked, "with the reference feed", GREY, line={"width": 1}))
        feed.append(line(run.times, open_loop.table().feed, "reference feed", GREY, line=STAIRS | {"width": 1}))
    feed.append(limits_trace(plant))
    title = axis_title(plant.tracked, plant.tracked_unit)
    return [
        *([Chart(figure(own, TIME, title), f"Simulated {plant.tracked}.", wide=True)] if own else []),
        Chart(figure(biomass, TIME, axis_title("biomass", plant.biomass_unit)), "Simulated biomass.", wide=True),
        Chart(figure(feed, TIME, axis_title("feed", plant.feed_unit), height=280), "Simulated feed.", wide=True),
    ]


def limits_trace(plant: "Plant") -> Trace:
    span, (low, high) = [plant.control.control_start_h, plant.times[-1]], plant.control.feed_limits
    return line([*span, np.nan, *span], [low, low, np.nan, high, high], "limits", COLOURS[1], line={"dash": "dot"})


def simulation_facts(simulation: "Simulation") -> list[tuple[str, str, str]]:
    summary, plant = simulation.summary, simulation.setup.plant

    def shown(name: str, unit: str = plant.tracked_unit) -> str:
        return f"{summary[name]:.3g} {unit}".strip()

    facts = [
        ("Mean move of the feed", f"{summary['mean_move']:.3g}", plant.feed_unit and f"in units of {plant.feed_unit}"),
        ("Final biomass", shown("final_biomass", plant.biomass_unit), f"at {plant.times[-1]:.4g} h"),
    ]
    if not simulation.setup.tracks:
        return facts
    return [
        ("Tracking error (RMSE)", shown("rmse"), f"the reference feed gives {shown('recipe_rmse')}"),
        ("Largest error", shown("largest_error"), f"from {plant.scored_from_h:.4g} h on"),
        *facts,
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
    columns, estimate = advice.controller.model.columns, advice.estimate
    feed, *others = columns.inputs
    unit = columns.unit(feed) and f"in units of {columns.unit(feed)}"
    biomass = (
        f"Biomass at {advice.time_h:.4g} h",
        f"{estimate.value:.4g} {columns.unit(columns.output)}".strip(),
        f"95% interval {estimate.low:.4g} to {estimate.high:.4g}",
    )
    beside = [
        (f"Beside it, {name}", columns.with_unit(name, advice.plan[name].iloc[0]), "as in past batches; see the plan")
        for name in others
        if name in columns.feeds and name != "feed"
    ]
    if advice.controller.course.dosed:
        when = "today" if advice.controller.settings.interval_h >= 24 else "now"
        return [biomass, (f"Add {when}", columns.with_unit(feed, advice.feed), f"of {feed}, as one bolus"), *beside]
    until = f"{unit}, until {advice.plan.time_h.iloc[-1]:.4g} h".lstrip(", ")
    return [
        biomass,
        ("Set the feed to", f"{advice.feed:.4g}", f"{unit}, then as planned".lstrip(", ")),
        ("Or, if nobody can change it", f"{advice.steady_feed:.4g}", until),
        *beside,
    ]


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
    if dosed:
        given = (rates > 0) & (times <= now)
        feed = [
            points(times[given], rates[given] * PULSE_H, "so far", COLOURS[6]),
            points(plan.time_h, plan.feed, "plan"),
        ]
    else:
        past = np.append(times[times < now], now)
        feed = [
            line(past, batch.inputs[0].held(past), "so far", COLOURS[6], line=STAIRS),
            line(plan.time_h, plan.feed, "plan", line=STAIRS),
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
            Section("Until the next assay", [*charts, Table(plan, caption)]),
        ],
    )
