"""The third tab: identify the model, and see its forecasts of left-out batches."""

from functools import partial

from fermpilot.app.blocks import show_report
from fermpilot.app.changes import change
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.parts import batches_and_parts, column_arguments, part_boxes
from fermpilot.app.fermenter.setpoint import follow_model
from fermpilot.app.form import Form
from fermpilot.app.jobs import Inputs, record, recorded, stamp
from fermpilot.app.result import Result, mark_if_old
from fermpilot.app.widgets import button, line, panel
from fermpilot.dynamics.identification import identify
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.report.dynamics import model_report
from fermpilot.report.page import Report


def learn(folder: FermenterFolder, progress: Progress | None) -> None:
    made_from, columns = stamp(batches_and_parts(folder)), column_arguments(folder)
    if not (columns["inputs"] or columns["boluses"]):
        raise InputError("Choose the column with the feed rate, or those with the boluses.")
    model = identify(folder.batches, **columns, progress=progress)
    with change(folder.path, "identify the model"):
        if folder.model.exists():
            follow_model(folder)  # which notes what an older folder's set point is for
        model.save(folder.model)
        record(folder.model, made_from | stamp({"its file": folder.model}))
        follow_model(folder, renew=True)


def model_inputs(folder: FermenterFolder) -> Inputs:
    return {**batches_and_parts(folder), "its file": folder.model}


def mark_old_model(folder: FermenterFolder) -> None:
    mark_if_old("The model", folder.model, partial(model_inputs, folder))


def migrate(folder: FermenterFolder) -> None:
    """The first release kept no record of a model's inputs, but removed the model when its batches changed."""
    if folder.model.exists() and not recorded(folder.model):
        record(folder.model, stamp(model_inputs(folder)))


def model_tab(folder: FermenterFolder) -> None:
    def report(_: Progress) -> Report | None:
        return model_report(folder.read_model()) if folder.model.exists() else None

    with panel("What each column is", "The biomass and a feed are needed. To plan for a product, name that too."):
        part_boxes(folder, Form(folder.form))
        with line():
            button("Identify the model", lambda: learning.start(), main=True)
    inputs = partial(batches_and_parts, folder)
    learning = Result(folder.path / "learning", "Learning from the batches", inputs, partial(learn, folder))
    mark_old_model(folder)
    draw = partial(show_report, name=f"{folder.name}-model")
    Result(folder.path / "forecasts", "Drawing", lambda: {"the model": folder.model}, report, draw, automatic=True)
