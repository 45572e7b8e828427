import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

import fermpilot as fp
from fermpilot.tables.editing import typed_cells
from fermpilot.tables.files import write_atomically
from tests.app.driving import cell, connected, paste, visit


def test_the_grid_behaves_like_a_spreadsheet_and_loses_nothing(app, page):
    folder = shutil.copytree(Path(__file__).parent / "version-1/recipe/iturin", app.folder / "recipe" / "grid")
    runs = folder / "runs.csv"
    visit(page, f"{app.at('recipe')}&name=grid&tab=runs")
    titer = list(typed_cells(runs).columns).index("exclude") - 1

    def saved():
        return typed_cells(runs).iloc[:, titer].tolist()

    cell(page, 0, titer).click()
    page.keyboard.type("4,73\n6,242\n2,45\n", delay=15)
    expect(cell(page, 2, titer)).to_have_text("2.45")
    expect(page.locator(".bad")).to_have_text("6,242 ?")
    expect(page.locator(".problem")).to_contain_text("could be 6.242 or 6242")
    expect(page.locator(".problem")).to_be_in_viewport()
    with pytest.raises(fp.InputError, match="row 3"):
        fp.read_table(runs)

    paste(page, 0, titer, "472\r\n624\r\n245,5\r\n")
    expect(cell(page, 2, titer)).to_have_text("245.5")
    assert saved()[:3] == ["472", "624", "245.5"]
    page.keyboard.press("ControlOrMeta+z")
    expect(cell(page, 0, titer)).to_have_text("4.73")

    cell(page, 3, titer).click()
    page.keyboard.type("111")
    write_atomically(runs, runs.read_text().replace("4.73", "5"))
    expect(cell(page, 0, titer)).to_have_text("5")
    page.keyboard.type(",5")
    page.reload()
    expect(cell(connected(page), 3, titer)).to_have_text("111.5")

    page.locator('.ag-row[row-index="1"] input[type=checkbox]').check()
    page.get_by_role("button", name="Delete the ticked").click()
    expect(page.locator(".bad")).to_have_count(0)
    assert saved()[:3] == ["5", "2.45", "111.5"]

    cell(page, 0, titer).click()
    page.evaluate("void socket.disconnect()")
    expect(page.get_by_text("out of date and takes no entries")).to_be_visible()
    page.keyboard.type("7\n")
    expect(cell(page, 0, titer)).to_have_text("5")
