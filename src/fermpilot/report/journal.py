"""The report of a live batch, from its journal."""

import numpy as np
import pandas as pd

from fermpilot.reactor.history import History
from fermpilot.reactor.journal.narration import feed_sentence, narrate
from fermpilot.reactor.journal.records import Assay, Decision, Raised
from fermpilot.report.charts import COLOURS, GREY, Figure, Trace, axis_title, band, figure, line, points
from fermpilot.report.page import Chart, Facts, Notes, Report, Section, Table
from fermpilot.tables.schedule import Schedule
from fermpilot.tables.units import join_unit

_TIME = "Time since inoculation (h)"
_STEPS = {"shape": "hv"}
_STATUS_DETAIL = {
    "controlling": "it sets the pump",
    "advising": "it writes to no tag",
    "left to the operator": "it waits for the pump to be handed back",
    "interrupted": "no controller is running",
    "stopped": "no controller is running",
    "complete": "the run has ended",
}


def journal_report(history: History) -> Report:
    run, batch, notes = history.run, history.run.settings.batch, remarks(history)
    charts = [
        Chart(biomass_figure(history), "The estimate is the one made at each decision, with its 95% band.", wide=True),
        Chart(feed_figure(history), "Red lines mark alarms.", wide=True),
        *(Chart(_signal_figure(history, name), wide=len(run.settings.signals) == 1) for name in run.settings.signals),
    ]
    assays = history.assays().rename(columns={"biomass": join_unit(run.model.columns.output, run.biomass_unit)})
    events = [record for record in history.records if not isinstance(record, Decision | Assay)]
    log = [(round(event.time_h, 2), text) for event in events if (text := narrate(run, event))]
    sections = [
        Section("Now", [Facts(headline(history)), *([Notes(notes)] if notes else [])]),
        Section("The batch", charts),
        Section("Alarms and events", [Table(pd.DataFrame(log, columns=["time_h", "event"]))]),
        Section("Assays", [Table(assays) if len(assays) else "There is no assay yet."]),
    ]
    kind = "A simulated fermenter" if run.simulated else "A live run"
    return Report(f"Batch {batch.name}", sections, f"{kind}, inoculated {batch.inoculated:%Y-%m-%d %H:%M %z}")


def headline(history: History) -> list[tuple[str, str, str]]:
    """A label, a value and a detail for each of the figures that someone looking in wants first."""
    run, pump, cap = history.run, history.state.pump, history.run.settings.feed.max_total
    age = f"at {history.last_poll.time_h:.1f} of {run.settings.batch.end_h:g} h"
    facts = [("Controller", history.status.capitalize(), f"{age}; {_STATUS_DETAIL[history.status]}")]
    if estimates := history.estimates:
        time_h, estimate = estimates[-1]
        detail = f"{estimate['low']:.4g} to {estimate['high']:.4g} at {time_h:.1f} h"
        if run.control.setpoint and time_h >= run.settings.batch.control_start_h:
            detail += f"; set point {run.control.setpoint(time_h):.4g}"
        facts.append(("Biomass", run.biomass_text(estimate["biomass"]), detail))
    if (decision := history.state.decision) is not None:
        feed, _, in_pump_unit = run.feed_text(decision.feed).partition(" = ")
        total = f"{run.total_text(pump.total)} fed" + (f" of at most {run.total_text(cap)}" if cap else "")
        label = "Feed" if decision.acting else "Advised feed"
        facts.append((label, feed, f"{in_pump_unit} on the pump; {total}" if in_pump_unit else total))
    raised = len(history.of_kind(Raised))
    return [*facts, ("Standing alarms", str(len(history.alarms)), f"{raised} raised in all")]


def remarks(history: History) -> list[str]:
    """The standing alarms, and why the feed is what it is."""
    sentences = []
    for alarm in history.alarms:
        state = ("acknowledged" if alarm.acknowledged else "active") if alarm.active else "over, not acknowledged"
        sentences.append(f"Alarm '{alarm.name}' at {alarm.time_h:.1f} h ({state}): {alarm.message}")
    if (decision := history.state.decision) is not None:
        why = f"{feed_sentence(history.run, decision)} {decision.reason}"
        sentences.append(f"Last decision, at {decision.time_h:.1f} h: {why}")
    if history.state.trend.assumed_until_h:
        sentences.append(
            f"The feed before {history.state.trend.assumed_until_h:.1f} h was assumed, not read from the pump."
        )
    for from_h, to_h in history.state.trend.unseen:
        sentences.append(
            f"The pump's rate changed unseen between {from_h:.1f} and {to_h:.1f} h, and is taken to have held until "
            "the end of that gap. If the vessel's own log says otherwise, correct the batches table."
        )
    return sentences


def _forecast(history: History) -> pd.DataFrame | None:
    """The latest plan, as far as the end of the run, unless something else has been decided since."""
    decision = history.state.decision
    if decision is None or decision.forecast is None:
        return None
    forecast = pd.DataFrame(decision.forecast)
    return forecast[forecast["time_h"] <= history.run.settings.batch.end_h]


def biomass_figure(history: History) -> Figure:
    run, traces = history.run, []
    if run.control.setpoint:
        traces.append(_schedule(run.control.setpoint, run.settings.batch.control_start_h, history, "Set point"))
    if estimates := history.estimates:
        hours, estimate = [hour for hour, _ in estimates], pd.DataFrame(each for _, each in estimates)
        traces += [band(hours, estimate["low"], estimate["high"], ""), line(hours, estimate["biomass"], "Estimate")]
    if (ahead := _forecast(history)) is not None:
        traces.append(band(ahead["time_h"], ahead["low"], ahead["high"], "", COLOURS[2]))
        traces.append(line(ahead["time_h"], ahead["biomass"], "Forecast", COLOURS[2]))
    assays = history.assays()
    used, unused = assays[assays["status"] == "used"], assays[assays["status"] != "used"]
    traces.append(points(used["time_h"], used["biomass"], "Assay", marker={"size": 6}))
    if len(unused):
        traces.append(points(unused["time_h"], unused["biomass"], "Not used", COLOURS[1], marker={"symbol": "x"}))
    return _over_time(history, traces, axis_title(run.model.columns.output, run.biomass_unit))


def feed_figure(history: History) -> Figure:
    run, state, traces = history.run, history.state, []
    if run.fallback:
        traces.append(_schedule(run.fallback, run.settings.batch.feed_start_h, history, "Fallback schedule"))
    decided = [(each.time_h, each.feed) for each in history.of_kind(Decision)]
    name = "Decided" if run.settings.write else "Advised"
    for steps, label, colour, width in ((decided, name, COLOURS[4], 5), (state.trend.feeds, "Actual", COLOURS[0], 2)):
        if steps:
            hours, feeds = zip(*steps, (history.last_poll.time_h, steps[-1][1]), strict=True)
            traces.append(line(hours, feeds, label, colour, line={**_STEPS, "width": width}))
    if (ahead := _forecast(history)) is not None:
        traces.append(line(ahead["time_h"], ahead["feed"], "Plan", COLOURS[2], line=_STEPS))
    shapes = [_rule("y", limit, GREY) for limit in run.settings.feed.limits]
    shapes += [_rule("x", alarm.time_h, COLOURS[1]) for alarm in history.of_kind(Raised)]
    return _over_time(history, traces, axis_title(run.model.columns.inputs[0], run.feed_unit), shapes)


def _signal_figure(history: History, name: str) -> Figure:
    run, samples = history.run, history.state.trend.samples
    trace = line([hour for hour, _ in samples], [signals.get(name, np.nan) for _, signals in samples], "")
    guards = [guard for guard in run.settings.guards if guard.signal == name]
    shapes = [_rule("y", guard.threshold, COLOURS[1]) for guard in guards]
    return _over_time(history, [trace], axis_title(name, run.model.columns.unit(name)), shapes)


def _schedule(schedule: Schedule, from_h: float, history: History, name: str) -> Trace:
    end_h = history.run.settings.batch.end_h
    hours = sorted({from_h, end_h, *(hour for hour in schedule.points if from_h < hour < end_h)})
    return line(hours, schedule(hours), name, GREY, line={"dash": "dash"})


def _rule(axis: str, value: float, colour: str) -> dict[str, object]:
    across = "y" if axis == "x" else "x"
    ends = {f"{axis}0": value, f"{axis}1": value, f"{across}0": 0, f"{across}1": 1, f"{across}ref": "paper"}
    return {"type": "line", "layer": "below", "line": {"color": colour, "width": 1, "dash": "dot"}, **ends}


def _over_time(history: History, traces: list[Trace], title: str, shapes: list[dict] | None = None) -> Figure:
    end_h = history.run.settings.batch.end_h
    span = {"range": [-0.01 * end_h, 1.01 * end_h]}
    # uirevision keeps the reader's zoom when a live page redraws.
    return figure(traces, _TIME, title, xaxis=span, yaxis={"rangemode": "tozero"}, shapes=shapes or [], uirevision=1)
