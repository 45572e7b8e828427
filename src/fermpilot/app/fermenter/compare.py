"""The second tab: what happened in the past batches, and how they differ."""

from functools import partial

from nicegui import ui

from fermpilot.analysis.analyze import analyze
from fermpilot.app.blocks import show_report
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.parts import batches_and_parts, column_arguments, part_boxes
from fermpilot.app.form import Form, typed_numbers
from fermpilot.app.jobs import Inputs
from fermpilot.app.result import Result
from fermpilot.app.saved import read_json
from fermpilot.app.widgets import line, panel
from fermpilot.parallel import Progress
from fermpilot.report.analysis import analysis_report
from fermpilot.report.page import Report
from fermpilot.tables.batches import batch_names

_CONCENTRATION = {"feed_concentration": "Substrate in the feed to control"}


def compare_tab(folder: FermenterFolder) -> None:
    def inputs() -> Inputs:
        running = folder.running if folder.typed("overlay") else None
        options = folder.typed("good", "group", *_CONCENTRATION)
        return {**batches_and_parts(folder), "the options": options, "the running batch": running}

    def compare(progress: Progress) -> Report:
        typed, columns, names = read_json(folder.form), column_arguments(folder), batch_names(folder.read_batches())
        columns["signals"] = columns["signals"] or None  # which compares all the other columns
        result = analyze(
            folder.batches,
            **columns,
            **typed_numbers(folder.form, _CONCENTRATION),
            good=[name for name in typed.get("good") or () if name in names],
            by=typed.get("group"),
            running=folder.running if typed.get("overlay") else None,
            progress=progress,
        )
        return analysis_report(result)

    form, table = Form(folder.form), folder.read_batches()
    with panel("What each column is", "Only the biomass is needed. Conditions are levels, switches or categories."):
        part_boxes(folder, form)
        with line():
            form.select("good", "Good batches", batch_names(table), width="part", multiple=True, clearable=True)
            form.select("group", "Group by a condition", list(table.columns[2:]), width="part", clearable=True)
            form.boxes(_CONCENTRATION, "if known", "part")
            if folder.running.exists():
                form.bind("overlay", ui.checkbox("With the running batch"), "With the running batch")
    draw = partial(show_report, name=f"{folder.name}-comparison")
    Result(folder.path / "comparison", "Comparing", inputs, compare, draw, automatic=True)
