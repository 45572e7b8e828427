"""Folders of files, as archives to download."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from nicegui import ui

from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.recipe.files.schedules import write_schedules_of
from fermpilot.recipe.spec import StudySpec


def download_schedules(folder: StudyFolder, study: StudySpec, rows: pd.DataFrame) -> None:
    with TemporaryDirectory() as scratch:
        write_schedules_of(study, rows, Path(scratch, "schedules"))
        ui.download.content(zipped(Path(scratch, "schedules")), f"{folder.name}-schedules.zip")


def zipped(folder: Path) -> bytes:
    return Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes()
