"""The report on a plan: the answer, how far to trust it, simpler feeds, and what to run next."""

import numpy as np
import pandas as pd

from fermpilot._wording import counted
from fermpilot.planning.plan import WORTHWHILE, Plan
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, band, figure, line, rule
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table
from fermpilot.tables.display import show_number
from fermpilot.tables.units import join_unit

_MOST_BATCHES = 30
_STEPS = {"shape": "hv"}


def plan_report(plan: Plan, trials: int = 2) -> Report:
    task, is_running = plan.task, plan.proposal.choices.is_running
    caption = "Straight lines join these rows. Each value holds for one interval, and the last row is the harvest."
    answer: list[Block] = [*_inputs(plan, {"Plan": plan.best()}), Table(_with_units(plan, plan.breakpoints()), caption)]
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
    task, (value, low, high), gain, (name, measured) = plan.task, plan.harvest, plan.gain, plan.best_batch
    harvest = f"{task.aim} at {plan.harvest_h:g} h; 95% of batches: {_shown(low)} to {_shown(high)}"
    facts = [
        (
            "Expected harvest" if plan.supported else "A guess of the harvest",
            f"{_shown(value)} {task.unit}".strip(),
            harvest,
        )
    ]
    spread = f"95% interval: {gain.low:+.0%} to {gain.high:+.0%}"
    if plan.proposal.choices.is_running:
        return [*facts, ("Gain", f"{gain.value:+.0%}", f"over going on as in batch {name}; {spread}")]
    verdict = {"another_round": "Worth it", "confirm": "Only to confirm", "enough": "Not worth it"}[plan.advice.code]
    reason = f"the better of two trials should beat the plan by {plan.still_to_gain:.0%}"
    if plan.advice.code == "another_round" and plan.still_to_gain < WORTHWHILE:
        reason = "to make sure of the gain"
    return [
        *facts,
        (
            "Gain",
            f"{gain.value:+.0%}",
            f"over a repeat of the best batch, {name}, which gave {_shown(measured)}; {spread}",
        ),
        ("Another round", verdict, reason),
    ]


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


def _shown(value: float) -> str:
    return show_number(float(f"{value:.3g}"))


def _with_units(plan: Plan, table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: join_unit(name, plan.task.model.columns.unit(name)))


def _inputs(plan: Plan, schedules: dict[str, pd.DataFrame]) -> list[Chart]:
    """A chart for each chosen input, with the past batches behind it."""
    choices, columns, charts = plan.proposal.choices, plan.task.model.columns, []
    chosen = [*plan.task.feed_limits, *plan.task.conditions]
    for name in chosen:
        style = {"mode": "markers"} if name in columns.boluses else {"line": _STEPS}
        traces: list[Trace] = []
        for number, past in enumerate(plan.task.model.summary.past[-_MOST_BATCHES:][::-1], 1):
            ran = choices.times[:-1] < past.end_h
            values = choices.experience.rows[-number, ran, choices.places[name]]
            traces.append(
                line(choices.times[:-1][ran], values, "Past batches" * (number == 1), GREY, opacity=0.35, **style)
            )
        for number, (label, table) in enumerate(schedules.items()):
            traces.append(line(table["time_h"], table[name], label, COLOURS[number % len(COLOURS)], **style))
        charts.append(
            Chart(figure(traces, "time (h)", axis_title(name, columns.unit(name)), height=300), wide=len(chosen) == 1)
        )
    return charts


def _forecasts(plan: Plan) -> list[Block]:
    columns, best, ceilings = plan.task.model.columns, plan.best(), plan.task.ceilings
    blocks: list[Block] = [
        "The bands should hold 95% of assays. They allow for the model's doubt and for how batches differ."
    ]
    for name in columns.states:
        traces = [
            band(best["time_h"], best[f"{name}_low"], best[f"{name}_high"], ""),
            line(best["time_h"], best[name], ""),
        ]
        shapes, caption = (
            ([rule("y", ceilings[name])], "The dashed line is its ceiling.") if name in ceilings else ([], "")
        )
        blocks.append(
            Chart(figure(traces, "time (h)", axis_title(name, columns.unit(name)), height=260, shapes=shapes), caption)
        )
    return blocks


def _simple(plan: Plan) -> list[Block]:
    schedules = {"Plan": plan.best()} | {law.capitalize(): each.schedule() for law, each in plan.simple.items()}
    caption = "t is in hours since the feed's start. Each shape keeps to the same limits as the plan."
    return [Table(simple_table(plan), caption), *_inputs(plan, schedules)]


def _trials(plan: Plan, count: int) -> list[Block]:
    trials = {f"Trial {number}": each for number, each in enumerate(plan.trials(count), 1)}
    harvests = np.array([plan.harvest_of(each) for each in trials.values()])
    table = pd.DataFrame(harvests, columns=["Expected", "Low", "High"]).map(lambda value: float(f"{value:.3g}"))
    table.insert(0, "Harvest (h)", [each.end_h for each in trials.values()])
    table.insert(0, "Batch", list(trials))
    text = (
        f"To learn, run {counted(count, 'trial')}, add the assays to your table, identify again and plan again. "
        "Trials keep to the plan's limits, but go where the model is unsure and might do better. One may make less."
    )
    charts = _inputs(plan, {"Plan": plan.best()} | {label: each.schedule() for label, each in trials.items()})
    return [text, *charts, Table(table, f"The expected {plan.task.aim}, with its 95% interval.")]
