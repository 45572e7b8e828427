"""The fifth tab: rehearse a set point or a plan on fermenters drawn from the model."""

from functools import partial
from typing import Any

from nicegui import ui

from fermpilot.app.blocks import show_report
from fermpilot.app.fermenter import setpoint
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.model import mark_old_model
from fermpilot.app.fermenter.settings import control_arguments, control_inputs, settings_panel
from fermpilot.app.form import Form, typed_numbers
from fermpilot.app.jobs import Inputs
from fermpilot.app.result import Result
from fermpilot.app.widgets import button, line, panel
from fermpilot.parallel import Progress
from fermpilot.report.control import simulation_report
from fermpilot.report.page import Report
from fermpilot.report.rehearsal import rehearsal_report
from fermpilot.simulation.rehearsal import rehearse
from fermpilot.simulation.setup import prepare
from fermpilot.simulation.simulate import simulate

_SAMPLING = {
    "assay_every_h": "Assay every (h)",
    "assay_delay_h": "Result after (h)",
    "night_h": "No assays at night (h)",
}
_TOLERANCE, _BATCHES = {"tolerance": "Tolerance (±)"}, {"batches": "Batches"}
_USUAL_BATCHES = 100


def rehearse_tab(folder: FermenterFolder) -> None:
    def inputs() -> Inputs:
        options = folder.typed(*_SAMPLING, *_TOLERANCE, *_BATCHES, "intervals")
        return {**control_inputs(folder), "the rehearsal's options": options}

    def work(progress: Progress) -> Report:
        given = control_arguments(folder) | typed_numbers(folder.form, _SAMPLING)
        setup = prepare(folder.read_model(), **given)
        options: dict[str, Any] = {"batches": _USUAL_BATCHES} | typed_numbers(folder.form, _TOLERANCE | _BATCHES)
        if options["batches"] == 1:
            return simulation_report(simulate(setup))
        intervals_h = None if folder.typed("intervals") else ()  # each takes as long again
        return rehearsal_report(rehearse(setup, assay_intervals_h=intervals_h, **options, progress=progress))

    setpoint.follow_model(folder)
    mark_old_model(folder)
    form = Form(folder.form)
    settings_panel(folder, form)
    hint = "The controller runs on fermenters that your model finds plausible: 20 or more, or 1 to see it in full."
    with panel("Rehearse", hint), line():
        form.boxes(_SAMPLING | _TOLERANCE)
        form.box("batches", "Batches", str(_USUAL_BATCHES), "narrow")
        form.bind("intervals", ui.checkbox("Also find how often to assay, which takes longer"), "How often to assay")
        button("Rehearse", lambda: result.start(), main=True)
    draw = partial(show_report, name=f"{folder.name}-rehearsal")
    result = Result(folder.path / "rehearsal", "Rehearsing", inputs, work, draw)
