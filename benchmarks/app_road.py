"""The fermenter's whole road in Chromium, from a dragged folder of exports to the second plan. It needs LibreOffice.

python -m benchmarks.app_road [FOLDER_FOR_SCREENSHOTS]
"""

import re
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pandas as pd
from playwright.sync_api import expect

import fermpilot as fp
from benchmarks.app import opened_app, photograph
from benchmarks.titer import PROCESSES
from tests.app.driving import choose, drag_in, fact, go, press, visit

PROCESS = PROCESSES["yeast"]
ML_PER_PERCENT = 2.0


def through_libreoffice(path: Path) -> None:
    """Opened and saved, which also works out its formulas."""
    profile = f"-env:UserInstallation={(path.parents[1] / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", path.parents[1], path]
    subprocess.run(command, check=True, capture_output=True)
    (path.parents[1] / path.name).replace(path)


def write_exports(folder: Path, batches: pd.DataFrame) -> None:
    """A German controller's log in a folder for each run, and one workbook of assays with a sheet for each."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for week, (name, batch) in enumerate(batches.groupby("batch")):
        times = pd.Timestamp("2025-03-14 09:00") + pd.to_timedelta(168 * week + batch.time_h, "h")
        log = pd.DataFrame(
            {"Timestamp": times.dt.strftime("%d.%m.%Y %H:%M"), "Pump 2 [%]": batch.feed / ML_PER_PERCENT}
        )
        (folder / name).mkdir(parents=True)
        log.to_csv(folder / name / "log.csv", sep=";", decimal=",", index=False)
        sheet = book.create_sheet(name)
        sheet.append(["Sampled", "CDW (g/L)", "Glucose (g/L)", "Titer (g/L)", "Volume (L)", "Ethanol (g/L)"])
        for when, row in zip(times, batch.itertuples(), strict=True):
            if pd.notna(row.biomass):
                sheet.append([when, f"={row.biomass / 4:.4f}*4", row.substrate, row.product, row.volume, row.byproduct])
    book.save(folder / "assays.xlsx")
    through_libreoffice(folder / "assays.xlsx")


def main(pictures: Path | None) -> None:
    def reached(step: str, shown) -> None:
        nonlocal start
        expect(shown.or_(page.locator(".status .problem")).first).to_be_attached()
        print(f"{step}: {time.perf_counter() - start:.1f} s", *page.locator(".status .problem").all_inner_texts())
        photograph(page, pictures, step)
        start = time.perf_counter()

    with opened_app() as (page, url, work, _):
        batches, exports, chart = PROCESS.past_batches(5, seed=1), work.parent / "yeast", page.locator(".trace")
        write_exports(exports, batches)
        visit(page, f"{url}fermenter")
        start, folder = time.perf_counter(), work / "fermenter" / "yeast"
        drag_in(page, page.locator(".target"), exports)
        pump = page.locator(".line", has_text="Pump 2")
        choose(pump, "Is the", "feed")
        pump.get_by_label("Multiply by").fill(f"{ML_PER_PERCENT:g}")
        pump.get_by_label("To give the unit").fill("mL/h")
        press(page, "Read the files")
        reached("mapping", chart)
        go(page, "Add these batches")
        reached("batches", page.get_by_text("Past batches: 5"))
        table = fp.read_table(folder / "batches.csv")
        for ours, theirs in (("feed", "feed"), ("CDW", "biomass"), ("Ethanol", "byproduct")):
            assert abs(table[ours].dropna().to_numpy() - batches[theirs].dropna().to_numpy()).max() < 1e-3

        go(page, "Compare them")
        reached("compare", chart)
        go(page, "3. Model", "link")
        press(page, "Identify the model")
        expect(page.get_by_text("Learning from the batches")).to_be_visible()
        page.reload()
        reached("model", chart)
        assert fp.load_model(folder / "model.json").columns.assayed == ("CDW", "Glucose", "Titer", "Ethanol")
        go(page, "4. Plan", "link")
        page.get_by_label("Most Ethanol").fill("5")
        press(page, "Plan the best feed")
        reached("plan", chart)
        go(page, "Use the plan")
        page.get_by_label("Batches", exact=True).fill("20")
        press(page, "Rehearse")
        reached("rehearse", page.get_by_role("button", name="Download this report"))

        go(page, "6. Running batch", "link")
        run = PROCESS.run(fp.read_table(folder / "plan.csv"), "B6", seed=6)
        names = {"biomass": "CDW", "substrate": "Glucose", "product": "Titer", "byproduct": "Ethanol"}
        run.rename(columns=names).round(3).to_excel(sheet := exports / "today.xlsx", index=False)
        through_libreoffice(sheet)
        start = time.perf_counter()
        drag_in(page, page.locator(".target").first, sheet)
        page.get_by_label("Time now (h)").fill(f"{PROCESS.hours / 2:g}")
        reached("running", fact(page, re.compile(f"at {PROCESS.hours / 2:g} h")))
        go(page, "Add it to the past batches")
        expect(page.get_by_text("The model is old: the batches changed")).to_be_visible()
        press(page, "Identify the model")
        expect(page.get_by_text("The model is old")).to_have_count(0)
        go(page, "4. Plan", "link")
        reached("old plan", page.get_by_text("This result is old: the model changed"))
        press(page, "Bring it up to date")
        reached("second plan", page.get_by_text("From a model of 6 batches"))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
