"""The report on a plan: the answer, how far to trust it, simpler feeds, and what to run next."""

from itertools import cycle

import numpy as np
import pandas as pd

from fermpilot._wording import counted
from fermpilot.dynamics.batches.columns import with_unit
from fermpilot.planning.plan import WORTHWHILE, Plan
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, band, figure, line, rule
from fermpilot.report.control import STAIRS, TIME
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table
from fermpilot.tables.units import join_unit

_MOST_BATCHES = 30


def plan_report(plan: Plan, trials: int = 2) -> Report:
    task, is_running = plan.task, plan.proposal.choices.is_running
    answer: list[Block] = [*_inputs(plan, {"Plan": plan.best()}), schedule_table(plan)]
    sections = [
        Section("The answer", [Facts(plan_facts(plan)), Notes(plan.notes)]),
        Section("The schedule" if plan.supported else "The model's best guess", answer),
        Section("What to expect", _forecasts(plan)),
        Section("Simpler feeds", _simple(plan)),
    ]
    if trials and not is_running:
        sections.insert(len(sections) if plan.supported else 1, Section("What to run next", _trials(plan, trials)))
    sections.append(Section("Every row", [Table(_with_units(plan, plan.best()))], folded=True))
    title = f"The best {'rest of the batch' if is_running else 'schedule'} for {task.aim}"
    return Report(
        title if plan.supported else "These batches can't support a plan yet",
        sections,
        f"From a model of {task.model.summary.batches} batches",
    )


def plan_facts(plan: Plan) -> list[tuple[str, str, str]]:
    task, gain, (batch, measured) = plan.task, plan.gain, plan.best_batch
    low, high, record = (with_unit(value, "") for value in (plan.harvest.low, plan.harvest.high, measured))
    harvest = (
        "Expected harvest" if plan.supported else "A guess of the harvest",
        with_unit(plan.harvest.value, task.unit),
        f"{task.aim} at {plan.harvest_h:g} h; 95% of batches: {low} to {high}",
    )
    share, spread = f"{gain.value:+.0%}", f"95% interval: {gain.low:+.0%} to {gain.high:+.0%}"
    if plan.proposal.choices.is_running:
        return [harvest, ("Gain", share, f"over going on as in batch {batch}; {spread}")]
    verdict = {"another_round": "Worth it", "confirm": "Only to confirm", "enough": "Not worth it"}[plan.advice.code]
    reason = f"the better of two trials should beat the plan by {plan.still_to_gain:.0%}"
    if plan.advice.code == "another_round" and plan.still_to_gain < WORTHWHILE:
        reason = "to make sure of the gain"
    return [
        harvest,
        ("Gain", share, f"over a repeat of the best batch, {batch}, which gave {record}; {spread}"),
        ("Another round", verdict, reason),
    ]


def schedule_table(plan: Plan) -> Table:
    """Pumps are programmed by their breakpoints, but each bolus is measured out."""
    rows, caption = plan.breakpoints(), "Straight lines join these rows, in steps of one interval."
    if plan.task.feed_limits.keys() & plan.task.model.columns.boluses:
        rows, caption = plan.best()[rows.columns][plan.proposal.choices.first :], "A bolus is added at its row's time."
    return Table(_with_units(plan, rows), f"{caption} The last row is the harvest.")


def simple_table(plan: Plan) -> pd.DataFrame:
    def formula(row: dict) -> str:
        if row["shape"] == "exponential":
            return f"{row['first']:.3g} exp({row['exponent']:.3g} t)"
        change = f" {'+' if row['slope'] > 0 else '-'} {abs(row['slope']):.3g} t" if row["slope"] else ""
        return f"{row['first']:.3g}{change}"

    rows = [
        {
            "Shape": row["shape"],
            "Input": join_unit(row["input"], plan.task.model.columns.unit(row["input"])),
            "From (h)": row["start_h"],
            "Value": formula(row),
            "Harvest (h)": row["harvest_h"],
            "Gives up (%)": round(100 * row["gives_up"], 1),
        }
        for row in plan.simple_feeds().to_dict("records")
    ]
    return pd.DataFrame(rows)


def _with_units(plan: Plan, table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: join_unit(name, plan.task.model.columns.unit(name)))


def _inputs(plan: Plan, schedules: dict[str, pd.DataFrame]) -> list[Chart]:
    """A chart for each chosen input, with the past batches behind it."""
    choices, model, charts = plan.proposal.choices, plan.task.model, []
    chosen, times = [*plan.task.feed_limits, *plan.task.conditions], choices.times[:-1]
    past = list(zip(model.summary.past, choices.experience.rows, strict=True))[-_MOST_BATCHES:]
    for name in chosen:
        style = {"mode": "markers"} if name in model.columns.boluses else {"line": STAIRS}
        traces: list[Trace] = []
        for batch, rows in past:
            ran, label = times < batch.end_h, "" if traces else "Past batches"
            traces.append(line(times[ran], rows[ran, choices.places[name]], label, GREY, opacity=0.35, **style))
        for colour, (label, table) in zip(cycle(COLOURS), schedules.items()):
            traces.append(line(table["time_h"], table[name], label, colour, **style))
        title = axis_title(name, model.columns.unit(name))
        charts.append(Chart(figure(traces, TIME, title, height=300), wide=len(chosen) == 1))
    return charts


def _forecasts(plan: Plan) -> list[Block]:
    columns, best, ceilings, charts = plan.task.model.columns, plan.best(), plan.task.ceilings, []
    for name in columns.states:
        traces = [band(best.time_h, best[f"{name}_low"], best[f"{name}_high"], ""), line(best.time_h, best[name], "")]
        shapes = [rule("y", ceilings[name])] if name in ceilings else []
        drawn = figure(traces, TIME, axis_title(name, columns.unit(name)), height=260, shapes=shapes)
        charts.append(Chart(drawn, "The dashed line is its ceiling." if shapes else ""))
    return [
        "The bands should hold 95% of assays. They allow for the model's doubt and for how batches differ.",
        *charts,
    ]


def _simple(plan: Plan) -> list[Block]:
    schedules = {"Plan": plan.best()} | {law.capitalize(): each.schedule() for law, each in plan.simple.items()}
    caption = "t is in hours since the feed's start. Each shape keeps to the same limits as the plan."
    return [Table(simple_table(plan), caption), *_inputs(plan, schedules)]


def _trials(plan: Plan, count: int) -> list[Block]:
    trials = {f"Trial {number}": each for number, each in enumerate(plan.trials(count), 1)}
    harvests = np.array([each.harvest for each in trials.values()])
    table = pd.DataFrame(harvests, columns=["Expected", "Low", "High"]).map(lambda value: float(f"{value:.3g}"))
    table.insert(0, "Harvest (h)", [each.end_h for each in trials.values()])
    table.insert(0, "Batch", list(trials))
    text = (
        f"To learn, run {counted(count, 'trial')}, add the assays to your table, identify again and plan again. "
        "Trials keep to the plan's limits, but go where the model is unsure and might do better. One may make less."
    )
    charts = _inputs(plan, {"Plan": plan.best()} | {label: each.schedule() for label, each in trials.items()})
    return [text, *charts, Table(table, f"The expected {plan.task.aim}, with its 95% interval.")]
