"""A report as data, and as one HTML file that opens offline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot import __version__
from fermpilot.notes import as_note
from fermpilot.report.charts import Figure
from fermpilot.tables.display import numeric_columns, show_rows
from fermpilot.tables.files import PathLike
from fermpilot.tables.outputs import save

METHODS = "Methods"  # the title of the section that an export saves as text


@dataclass(frozen=True)
class Facts:
    """Headline cards: a label, a value and a line of detail each."""

    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Notes:
    sentences: Sequence[str]


@dataclass(frozen=True)
class Table:
    """The index is not shown. `name` is for its sheet in an export, and by default that is the section's title."""

    frame: pd.DataFrame
    caption: str = ""
    name: str = ""


@dataclass(frozen=True)
class Chart:
    """Neighbouring charts stand two to a row unless `wide`. `name` is for its file in an export."""

    figure: Figure
    caption: str = ""
    wide: bool = False
    name: str = ""


Block = str | Facts | Notes | Table | Chart


@dataclass(frozen=True)
class Section:
    """A `folded` one shows only its title and `summary` until it is clicked."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False
    summary: str = ""


@dataclass(frozen=True)
class Report:
    """All text is plain, and is escaped when shown."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""

    def html(self) -> str:
        page = _templates().get_template("page.html")
        return str(page.render(report=self, version=__version__, style=style_sheet(), plotly=_plotly_script()))

    def write(self, path: PathLike) -> Path:
        return save(path, self.html())


def block_html(block: Block) -> str:
    """One block alone, for a page that is not a file."""
    return str(_templates().get_template("blocks.html").module.show(block))


def style_sheet() -> str:
    return (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader

    templates = Environment(loader=PackageLoader("fermpilot.report"), autoescape=True, trim_blocks=True)
    templates.globals.update(kind=lambda block: type(block).__name__, rows=show_rows, numeric=numeric_columns)
    templates.filters["as_note"] = as_note
    return templates


def _plotly_script() -> str:
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
