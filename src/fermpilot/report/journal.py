"""The report of a live batch, from its journal."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from fermpilot._wording import counted, series
from fermpilot.notes import Note
from fermpilot.reactor.history import History
from fermpilot.reactor.journal.narration import feed_sentence, narrate
from fermpilot.reactor.journal.records import Assay, Decision, Raised, Retraction
from fermpilot.report.charts import COLOURS, GREY, Figure, Trace, axis_title, band, figure, line, points
from fermpilot.report.page import Chart, Facts, Notes, Report, Section, Table
from fermpilot.tables.schedule import Schedule
from fermpilot.tables.units import join_unit

Level = Literal["alarm", "warning", "running", "ended"]

_TIME = "Time since inoculation (h)"
_STEPS = {"shape": "hv"}
_STATUS_DETAIL = {
    "controlling": "it sets the pump",
    "advising": "it writes to no tag",
    "left to the operator": "it waits for the pump to be handed back",
    "not responding": "the controller has stopped polling",
    "no link": "the fermenter doesn't answer",
    "interrupted": "the controller ended without stopping the feed",
    "stopped": "no controller is running",
    "complete": "the run has ended",
}
_OUT_OF_TOUCH = ("not responding", "no link", "interrupted")
_CALM: dict[str, Level] = {"controlling": "running", "advising": "running", "complete": "ended", "stopped": "ended"}


def journal_report(history: History) -> Report:
    run, batch, categories = history.run, history.run.settings.batch, history.run.model.columns.categories
    changing = [name for name, actions in run.by_hand.items() if max(actions) > 0 and name not in categories]
    charts = [
        Chart(biomass_figure(history), "The estimate is the one made at each decision, with its 95% band.", wide=True),
        Chart(feed_figure(history), "Red lines mark alarms.", wide=True),
        *(Chart(_by_hand_figure(history, name)) for name in changing),
        *(Chart(_signal_figure(history, name), wide=len(run.settings.signals) == 1) for name in run.settings.signals),
    ]
    assays = assay_table(history).iloc[::-1]
    sections = [
        now_section(history),
        Section("The batch", charts),
        Section("Assays", [Table(assays) if len(assays) else "There is no assay yet."]),
        Section("Alarms and events", [Table(_events(history))]),
    ]
    kind = "A simulated fermenter" if run.simulated else "A live run"
    return Report(f"Batch {batch.name}", sections, f"{kind}, inoculated {batch.inoculated:%Y-%m-%d %H:%M %z}")


def now_section(history: History) -> Section:
    return Section("Now", [Notes(alerts(history)), Facts(headline(history)), Notes(remarks(history))])


def assay_table(history: History) -> pd.DataFrame:
    run, assays = history.run, history.assays()
    assays["time_h"] = assays["time_h"].map("{:.2f}".format)
    others = pd.DataFrame([assay.others for assay in history.of_kind(Assay)], index=assays.index)
    table = pd.concat([assays.iloc[:, :3], others, assays.iloc[:, 3:]], axis=1)
    table = table.rename(columns={"time_h": "drawn at (h)", "biomass": run.model.columns.output})
    return table.rename(columns=lambda name: join_unit(name, run.model.columns.unit(name)))


def _events(history: History) -> pd.DataFrame:
    names, log = history.assay_names(), []
    for record in history.records:
        if isinstance(record, Retraction):
            log.append((round(record.time_h, 2), f"{names[record.assay]} is retracted."))
        elif not isinstance(record, Decision | Assay) and (text := narrate(history.run, record)):
            log.append((round(record.time_h, 2), text))
    return pd.DataFrame(log[::-1], columns=["time (h)", "event"])


def verdict(history: History) -> tuple[Level, str]:
    """How the run stands, in a few words that can be read from across a room."""
    status, alarms = history.status, history.alarms
    if status in _OUT_OF_TOUCH:
        return "alarm", status.upper()
    if new := [alarm.name for alarm in alarms if alarm.active and not alarm.acknowledged]:
        return "alarm", f"ALARM: {', '.join(new)}"
    if alarms:
        return "warning", f"{status.capitalize()}, with {counted(len(alarms), 'standing alarm')}"
    return _CALM.get(status, "warning"), status.capitalize()


def headline(history: History) -> list[tuple[str, str, str]]:
    """A label, a value and a detail for each of the figures that someone looking in wants first."""
    run, status = history.run, history.status
    facts = [
        ("Controller", status.capitalize(), _STATUS_DETAIL[status]),
        (
            "Last poll",
            f"{_duration(history.poll_age_s)} ago",
            f"at {history.last_poll.time_h:.1f} of {run.settings.batch.end_h:g} h",
        ),
    ]
    if history.estimate:
        time_h, estimate = history.estimate
        detail = f"{estimate['low']:.4g} to {estimate['high']:.4g} at {time_h:.1f} h"
        if (setpoint := _biomass_setpoint(history)) and time_h >= run.settings.batch.control_start_h:
            detail += f"; set point {setpoint(time_h):.4g}"
        facts.append(("Biomass", run.biomass_text(estimate["biomass"]), detail))
    return [*facts, *_feed_facts(history), *_facts_by_hand(history)]


def _biomass_setpoint(history: History) -> Schedule | None:
    control = history.run.control
    return control.setpoint if control.controlled in ("biomass", history.run.model.columns.output) else None


def _feed_facts(history: History) -> Iterator[tuple[str, str, str]]:
    run, state, cap = history.run, history.state, history.run.settings.feed.max_total
    if (seen_h := state.pump.time_h) is not None:
        feed, _, in_pump_unit = run.feed_text(state.pump.feed).partition(" = ")
        details = [f"{in_pump_unit} on the pump"] if in_pump_unit else []
        details.append(
            f"{run.total_text(state.pump.total)} fed" + (f" of at most {run.total_text(cap)}" if cap else "")
        )
        label = "Actual feed" if "pump.actual" in state.values else "Feed, assumed: the pump's rate is not read"
        is_current = history.running and history.status not in _OUT_OF_TOUCH
        yield label if is_current else f"Feed when last seen, at {seen_h:.1f} h", feed, "; ".join(details)
    if (decision := state.decision) is not None:
        feed = run.feed_text(decision.feed).partition(" = ")[0]
        yield "Commanded feed" if decision.acting else "Advised feed", feed, f"decided at {decision.time_h:.1f} h"


def _facts_by_hand(history: History) -> Iterator[tuple[str, str, str]]:
    """What each further input should be at, and what comes next. For a bolus, the last that was due."""
    run, now_h = history.run, history.now_h
    for name, actions in run.by_hand.items():
        texts = {hour: run.input_text(name, value) for hour, value in actions.items()}
        past, ahead = [hour for hour in texts if hour <= now_h], [hour for hour in texts if hour > now_h]
        word = "at" if name in run.model.columns.amounts else "since"
        when = [f"{word} {hour:.4g} h" for hour in past[-1:]]
        when += [f"next {texts[hour]} at {hour:.4g} h" for hour in ahead[:1]]
        yield f"{name}, by hand", texts[past[-1]] if past else "Not yet", "; ".join(when)


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    return next((f"{seconds // size:.0f} {unit}" for unit, size in units if seconds >= 2 * size), f"{seconds:.0f} s")


def alerts(history: History) -> list[Note]:
    """What someone should act on: a run that is out of touch, and the standing alarms."""
    notes, status = [], history.status
    if status in _OUT_OF_TOUCH:
        cause = f" ({history.state.link_problem})" if status == "no link" else ""
        text = f"{_STATUS_DETAIL[status].capitalize()}{cause}. What the pump does now is not known: look at it."
        notes.append(Note(status.replace(" ", "_"), text, "check"))
    for alarm in history.alarms:
        state = ("acknowledged" if alarm.acknowledged else "active") if alarm.active else "over, not acknowledged"
        notes.append(Note("alarm", f"Alarm '{alarm.name}' at {alarm.time_h:.1f} h ({state}): {alarm.message}", "check"))
    return notes


def remarks(history: History) -> list[str]:
    """Why the feed is what it is."""
    sentences = []
    if (decision := history.state.decision) is not None:
        why = f"{feed_sentence(history.run, decision)} {decision.reason}"
        sentences.append(f"Last decision, at {decision.time_h:.1f} h: {why}")
    if unread := [name for name in history.unread_inputs() if name in history.run.settings.control.others]:
        sentences.append(f"The model and the export take {series(unread, len(unread))} as scheduled, not as measured.")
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
    if setpoint := _biomass_setpoint(history):
        traces.append(_schedule(setpoint, run.settings.batch.control_start_h, history, "Set point"))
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


def _by_hand_figure(history: History, name: str) -> Figure:
    run, columns = history.run, history.run.model.columns
    hours, values = list(run.by_hand[name]), list(run.by_hand[name].values())
    if name in columns.amounts:
        trace = points(hours, values, "Scheduled", GREY)
    else:
        trace = line([*hours, run.settings.batch.end_h], [*values, values[-1]], "Scheduled", GREY, line=_STEPS)
    now = _rule("x", history.last_poll.time_h, COLOURS[0])
    return _over_time(history, [trace], axis_title(name, columns.unit(name)), [now])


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
