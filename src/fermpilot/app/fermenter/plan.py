"""The fourth tab: the feeds, conditions and harvest time that make the most product."""

from functools import partial
from typing import Any

import pandas as pd
from nicegui import ui

from fermpilot.app.blocks import download_table, show_report
from fermpilot.app.changes import change
from fermpilot.app.fermenter import settings
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.model import mark_old_model
from fermpilot.app.fermenter.setpoint import use_plan
from fermpilot.app.form import Form, typed_numbers
from fermpilot.app.jobs import Inputs
from fermpilot.app.result import Result
from fermpilot.app.status import Status
from fermpilot.app.widgets import button, line, panel
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.parallel import Progress
from fermpilot.planning.plan import Plan, optimize_feed
from fermpilot.planning.task import AIMS
from fermpilot.report.page import Report
from fermpilot.report.plan import plan_report
from fermpilot.tables.units import join_unit

_HARVEST = {"plan from_h": "Harvest from (h)", "plan to_h": "Harvest by (h)"}
_OPTIONS = {"plan interval_h": "A step every (h)", "plan max_volume": "Largest volume"}
_HINT = (
    "The plan chooses each input that has a range, and the others run as usual. If no feed has one, it chooses the "
    "first, within the past batches' feeds and volume. One value fixes the harvest or a condition."
)


def plan_tab(folder: FermenterFolder) -> None:
    def inputs() -> Inputs:
        return {
            "the model": folder.model,
            "the aim or a limit": folder.typed("plan ", "ceiling", *settings.FEED_LIMITS),
            "the running batch": folder.running if folder.typed("plan rest") else None,
        }

    def work(_: Progress) -> tuple[Plan, Report]:
        plan = optimize_feed(folder.read_model(), **_arguments(folder))
        return plan, plan_report(plan)

    def draw(plan: Plan, report: Report) -> None:
        def use(table: pd.DataFrame) -> None:
            with status.catching(), change(folder.path, "use the plan"):
                result.require_current()
                use_plan(folder, table)
                ui.navigate.to(folder.link("rehearse"))

        units, schedules = plan.task.model.columns.units, {"the plan": plan.best()}
        if not plan.proposal.choices.is_running:
            schedules |= {f"trial {number}": table for number, table in enumerate(plan.suggest(2), 1)}
        with panel(report.title, report.subtitle):
            with line():
                for name, table in schedules.items():
                    button(f"Use {name}", partial(use, table), main=plan.supported == (name == "the plan"))
                    file_name = f"{folder.name}-{name.replace(' ', '-')}.csv"
                    button("CSV", partial(download_table, table, file_name, units), "download").props("flat")
            status = Status()
        show_report(report, f"{folder.name}-plan")

    mark_old_model(folder)
    form, columns = Form(folder.form), folder.read_model().columns
    with panel("What to make, and within which limits", _HINT):
        with line():
            form.select("plan maximize", "The most", list(AIMS), "amount")
            form.select("plan product", "Of", list(columns.assayed), columns.product or columns.output)
            form.boxes(_HARVEST | _OPTIONS)
        for name, labels in _ranges(columns).items():
            with line():
                ui.label(join_unit(name, columns.unit(name))).classes("column-name")
                if name in columns.categories:
                    form.select(f"plan among {name}", "Choose among", list(columns.categories[name]), multiple=True)
                else:
                    form.boxes(labels)
                if name in columns.feeds:
                    form.box(f"plan total {name}", "In all at most", "no limit")
        with line():
            form.boxes(settings.ceiling_labels(folder), "no limit")
            form.bind("plan rest", ui.checkbox("Only the rest of the running batch"), "Only the rest")
            button("Plan the best feed", lambda: result.start(), main=True)
    result = Result(folder.path / "planning", "Planning", inputs, work, lambda found: draw(*found))


def _ranges(columns: Columns) -> dict[str, dict[str, str]]:
    """The boxes of each input that a plan may choose. The first feed's are the controller's too."""
    names = [name for name in columns.inputs[1:] if name != columns.withdrawn]
    ends = {
        name: {f"plan {end} {name}": f"{end.capitalize()} {name}" for end in settings.FEED_LIMITS} for name in names
    }
    return {columns.inputs[0]: settings.FEED_LIMITS} | ends


def _arguments(folder: FermenterFolder) -> dict[str, Any]:
    def value_or_range(labels: dict[str, str]) -> Any:
        ends = tuple(typed_numbers(folder.form, labels).values())
        return ends[0] if len(ends) == 1 else ends or None

    columns, typed = folder.read_model().columns, folder.typed("plan ")
    ranges, product = _ranges(columns), typed.get("plan product")
    feeds = {name: ends for name in columns.feeds if (ends := settings.typed_range(folder, ranges[name]))}
    bottles = typed_numbers(folder.form, {f"plan total {name}": f"The total of {name}" for name in columns.feeds})
    levels = {name: typed.get(f"plan among {name}") or value_or_range(ranges[name]) for name in columns.conditions}
    return {key.removeprefix("plan "): value for key, value in typed_numbers(folder.form, _OPTIONS).items()} | {
        "hours": value_or_range(_HARVEST),
        "maximize": typed.get("plan maximize", "amount"),
        "product": product if product in columns.assayed else columns.product or columns.output,
        "feed_limits": feeds or None,
        "max_total": {key.removeprefix("plan total "): total for key, total in bottles.items()} or None,
        "conditions": {name: level for name, level in levels.items() if level is not None},
        "limits": settings.ceilings(folder),
        "batch": folder.running if typed.get("plan rest") else None,
    }
