"""The second tab: edit a set point, and rehearse it on fermenters drawn from the model."""

from functools import partial

from nicegui import ui

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.settings import boxes, control_arguments, numbers, settings_panel
from fermpilot.app.widgets import Status, button, line, panel, show_report, watch
from fermpilot.parallel import Progress
from fermpilot.report.control import simulation_report
from fermpilot.report.page import Report
from fermpilot.report.rehearsal import rehearsal_report
from fermpilot.simulation.rehearsal import rehearse
from fermpilot.simulation.setup import prepare
from fermpilot.simulation.simulate import simulate

_SAMPLING = ("assay_every_h", "assay_delay_h", "night_h")
_USUAL_BATCHES = 100


def rehearse_tab(folder: FermenterFolder) -> None:
    def job(many: bool, progress: Progress) -> Report:
        model, schedules = folder.load()
        options = control_arguments(folder) | numbers(folder, *_SAMPLING)
        setup = prepare(model, setpoint=schedules.biomass, reference=schedules.feed, **options)
        if not many:
            return simulation_report(simulate(setup))
        batches = numbers(folder, "batches").get("batches", _USUAL_BATCHES)
        return rehearsal_report(rehearse(setup, batches, progress=progress))

    async def show(many: bool) -> None:
        results.clear()
        accept()
        if report := await status.work("Rehearsing", partial(job, many)):
            with results:
                show_report(report, folder.path / ("rehearsal.html" if many else "simulation.html"))

    settings_panel(folder)
    with panel("Rehearse", "The real controller runs against simulated fermenters that your model finds plausible."):
        with line():
            boxes(folder, *_SAMPLING)
            boxes(folder, "batches", empty=str(_USUAL_BATCHES))
        with line():
            button("Rehearse many batches", partial(show, True), main=True)
            button("Simulate one batch", partial(show, False))
        status = Status()
    results = ui.element("div")
    # A result for settings that have since changed must not stay on show.
    accept = watch([folder.schedule, folder.form, folder.model], results.clear)
