"""The second tab: plan the first round, then take the sheet to the bench or type results in."""

from contextlib import suppress
from functools import partial

from nicegui import ui

from fermpilot.app.frame import link_to
from fermpilot.app.grid import FileGrid
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.widgets import Status, button, drop_zone, empty_state, field, line, panel, show_blocks
from fermpilot.errors import InputError
from fermpilot.recipe.designs.basis import TERMS
from fermpilot.recipe.designs.first_round import KINDS, OPTIMAL
from fermpilot.recipe.designs.power import detectable_effects, power_notes
from fermpilot.recipe.files.plate_map import plate_map
from fermpilot.recipe.runs.replicates import require_results
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.recipe.sheet import first_sheet
from fermpilot.recipe.study import Study
from fermpilot.report.page import Block, Notes, Table
from fermpilot.tables.editing import add_row, number_or_text, typed_cells
from fermpilot.tables.writer import table_bytes


def runs_tab(folder: StudyFolder) -> None:
    if folder.runs.exists():
        _sheet(folder)
        return
    try:
        _plan(folder, folder.read_study())
    except InputError as error:
        empty_state(str(error), "Go to the factors", link_to("recipe", folder.name, "study"))


def _plan(folder: StudyFolder, study: Study) -> None:
    async def plan() -> None:
        count, options = runs.value, {"kind": kind.value, "replicates": replicates.value, "blocks": blocks.value}
        options["terms"] = terms.value if kind.value in OPTIMAL else None
        if await status.work("Planning", lambda _: folder.start_runs(study, first_sheet(study, count, **options))):
            ui.navigate.reload()

    with panel("Plan the first round", "Leave the number of flasks empty to get the usual number for this design."):
        with line():
            runs = field(ui.number("Flasks", min=1))
            kind = field(ui.select(list(KINDS), label="Design", value="uniform"), "broad")
            terms = field(ui.select(list(TERMS), label="Terms", value="quadratic"))
            terms.bind_visibility_from(kind, "value", OPTIMAL.__contains__)
            replicates = field(ui.number("Flasks per recipe", value=study.replicates, min=1))
            blocks = field(ui.number("Blocks", value=1, min=1), "narrow")
            button("Make the run sheet", plan, main=True)
        status = Status()
    with panel("Or start from runs that you have"):
        _replace(folder, "Drop a spreadsheet, or click")


def _sheet(folder: StudyFolder) -> None:
    def add_run() -> None:
        with grid.status.catching():
            cells = typed_cells(folder.runs)
            add_row(folder.runs, {cells.columns[0]: len(cells) + 1})
            grid.reload()

    def save_as(suffix: str) -> None:
        with grid.status.catching():
            content = table_bytes(typed_cells(folder.runs).map(number_or_text), suffix)
            ui.download.content(content, f"{folder.name}{suffix}")

    hint = (
        "Click a cell to type; it is saved at once. Leave a lost flask blank, write <LOD for below detection, "
        "and put x under exclude to leave a run out."
    )
    with panel("Runs", hint):
        grid = FileGrid(folder.runs, lambda: read_recipes(folder.read_study(), folder.runs))
        with line():
            button("See the best recipe", lambda: ui.navigate.to(link_to("recipe", folder.name, "results")), main=True)
            button("Add a run", add_run, "add")
            button("Excel sheet", partial(save_as, ".xlsx"), "download")
            button("CSV", partial(save_as, ".csv"), "download")
    with suppress(InputError):
        _bench(folder)
    with panel("Filled it in elsewhere?", "The file replaces this table, and a copy of this one is kept."):
        _replace(folder, "Drop the filled-in sheet, or click")


def _bench(folder: StudyFolder) -> None:
    """The plate maps, and until the first result is in, what the plan can detect."""
    study = folder.read_study()
    table, blocks = read_recipes(study, folder.runs), list[Block]()
    if table[require_results(table, study.measured[0].name)].isna().all(axis=None):
        blocks.append(Notes(power_notes(study, detectable_effects(study, table))))
    if (wells := plate_map(study, table)) is not None:
        blocks.append(Table(wells, "The run in each well"))
    if blocks:
        with panel("At the bench"):
            show_blocks(blocks)


def _replace(folder: StudyFolder, label: str) -> None:
    drop_zone(label, lambda name, content, _: folder.take_runs(name, content), lambda _: ui.navigate.reload())
