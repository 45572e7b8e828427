"""A report's sections and blocks on a page, and as downloads."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from nicegui import ui

from fermpilot.app.widgets import button, draw_when_unfolded, line, panel
from fermpilot.report.charts import Figure
from fermpilot.report.page import Block, Chart, Report, Section, block_html
from fermpilot.tables.writer import table_bytes


def show_sections(sections: Iterable[Section]) -> None:
    for section in sections:
        if section.blocks and section.folded:
            draw_when_unfolded(section.title, section.summary, partial(show_blocks, section.blocks))
        elif section.blocks:
            with panel(section.title):
                show_blocks(section.blocks)


def show_report(report: Report, name: str) -> None:
    show_sections(report.sections)
    with line().classes("between"):
        button("Download this report", partial(download_report, report, name), "download")


def download_report(report: Report, name: str) -> None:
    ui.download.content(report.html().encode(), f"{name}.html")


def download_table(table: pd.DataFrame, name: str, units: Mapping[str, str] | None = None) -> None:
    ui.download.content(table_bytes(table, Path(name).suffix, units), name)


def zipped(write: Callable[[Path], object]) -> bytes:
    """An archive of the folder that `write` makes."""
    with TemporaryDirectory() as scratch:
        write(folder := Path(scratch, "files"))
        return Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes()


def show_blocks(blocks: Iterable[Block]) -> list[Any]:
    """Returns the element that holds each one's content."""
    shown: list[Any] = []
    for block in blocks:
        if isinstance(block, Chart):
            with ui.element("figure").classes("chart wide" if block.wide else "chart"):
                shown.append(plot(block.figure))
                if block.caption:
                    ui.label(block.caption).classes("caption")
        else:
            # The report's template has escaped every text in it.
            shown.append(ui.html(block_html(block), sanitize=False))
    return shown


class InPlace(ui.element):
    """Blocks that take new content without being made anew, so that a zoom or a scroll stays."""

    def __init__(self) -> None:
        super().__init__()
        self.classes("in-place")
        self._layout: list[bool] = []
        self._shown: list[Any] = []

    def show(self, blocks: Sequence[Block]) -> None:
        if (layout := [isinstance(block, Chart) for block in blocks]) != self._layout:
            with self.clear():
                self._layout, self._shown = layout, show_blocks(blocks)
            return
        for block, element in zip(blocks, self._shown, strict=True):
            if isinstance(block, Chart):
                element.update_figure(block.figure)
            else:
                element.content = block_html(block)


def plot(figure: Figure) -> ui.plotly:
    """Its height is reserved, so that the page doesn't jump while Plotly draws."""
    return ui.plotly(figure).style(f"height: {figure['layout']['height']}px")
