"""A report in the pieces that a manuscript takes: one workbook, an SVG for each figure, and the text."""

import re
from pathlib import Path

import pandas as pd

from fermpilot.report.page import METHODS, Chart, Facts, Report, Table
from fermpilot.report.svg import svg
from fermpilot.tables.files import PathLike, as_path
from fermpilot.tables.outputs import retire, save
from fermpilot.tables.writer import write_workbook


def export_report(report: Report, folder: PathLike) -> Path:
    """Write tables.xlsx, methods.txt, captions.txt and figure-NN-name.svg. Figures of an earlier export move aside."""
    folder = as_path(folder)
    tables: dict[str, Table] = {}
    charts: dict[str, Chart] = {}
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Facts):
                block = Table(pd.DataFrame(block.items, columns=["name", "value", "detail"]), section.title)
            if isinstance(block, Table):
                tables[f"{len(tables) + 1} {block.name or section.title}"] = block
            elif isinstance(block, Chart):
                words = "-".join(re.findall(r"[^\W_]+", (block.name or section.title).lower().replace("'", "")))
                charts[f"figure-{len(charts) + 1:02}-{words[:60]}.svg"] = block
    contents = pd.DataFrame([(name, table.caption) for name, table in tables.items()], columns=["table", "caption"])
    write_workbook({"Contents": contents} | {name: each.frame for name, each in tables.items()}, folder / "tables.xlsx")
    for name, chart in charts.items():
        save(folder / name, svg(chart.figure))
    for path in sorted(folder.glob("figure-[0-9][0-9]*-*.svg")):
        if path.name not in charts:
            retire(path)
    save(folder / "captions.txt", "".join(f"{name}\n{chart.caption}\n\n" for name, chart in charts.items()))
    methods = (block for section in report.sections if section.title == METHODS for block in section.blocks)
    save(folder / "methods.txt", "".join(f"{paragraph}\n\n" for paragraph in methods))
    return folder
