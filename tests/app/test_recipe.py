"""The recipe pages, in a real browser against the real command."""

import re

import pytest
from playwright.sync_api import expect

import fermpilot as fp
from fermpilot.data import ITURIN
from fermpilot.recipe.study_file import read_study
from tests.app.driving import cell, connected, drop, fact, go, press, type_into, visit

RISKY = "<img src=x onerror=alert(1)>"


def test_from_the_example_to_the_profiler_and_the_next_round(app, page):
    visit(page, app.url)
    go(page, "Recipe", "link")
    go(page, "Open the example")
    folder = app.folder / "recipe" / "iturin-example"
    best = read_study(folder / "study.toml").fit(ITURIN / "design_runs_as_typed.csv").best().iloc[0]
    expect(fact(page, "Titer")).to_have_text(f"{best.Titer:.0f} U/mL")
    expect(page.locator(".contourlayer path").first).to_be_attached()

    go(page, "4. Profiler", "link")
    expect(fact(page, "Titer")).to_have_text(f"{best.Titer:.0f} U/mL")
    page.locator(".q-slider__track-container").first.click(position={"x": 2, "y": 12})
    expect(fact(page, "Titer")).to_have_text(re.compile(r"1[12]\d\d\d U/mL"))
    press(page, "Back to the best recipe")
    expect(fact(page, "Titer")).to_have_text(f"{best.Titer:.0f} U/mL")

    go(page, "3. Best recipe", "link")
    go(page, "Add these to the run sheet")
    expect(cell(page, 14, 0)).to_have_text("15")
    with page.expect_download() as download:
        press(page, "Excel sheet")
    assert fp.read_table(download.value.path())["round"].tolist() == [1] * 10 + [2] * 5


def test_from_typed_factors_to_typed_results_through_a_crash(start_app, page, tmp_path):
    app = start_app(tmp_path)
    visit(page, app.at("recipe"))
    go(page, "Enter factors")
    for label, text in (("Name", "=1+1"), ("Low", "9"), ("High", "2,5")):
        page.locator(".factors").get_by_label(label, exact=True).fill(text)
    expect(page.locator(".factors + .status")).to_contain_text("must be below its high end, 2.5")
    page.reload()
    expect(page.get_by_label("High", exact=True)).to_have_value("2.5")
    connected(page).get_by_label("Low", exact=True).fill("0")
    expect(page.locator(".problem")).to_have_count(0)
    go(page, "Plan the first round")
    page.get_by_label("Flasks", exact=True).fill("5")
    go(page, "Make the run sheet")
    go(page, "See the best recipe")
    go(page, "Enter results")

    other = visit(page.context.new_page(), page.url)
    type_into(other, 1, 3, "7,5")
    expect(cell(page, 1, 3)).to_have_text("7.5")
    other.close()
    type_into(page, 0, 3, "1O")
    expect(page.locator(".problem")).to_contain_text("runs.csv, row 2, column titer: '1O' is not a number")
    type_into(page, 0, 3, "10")
    expect(page.locator(".problem")).to_have_count(0)
    app.crash()
    runs = fp.read_table(tmp_path / "recipe" / "study" / "runs.csv")
    assert runs.titer.tolist()[:2] == [10, 7.5]
    assert runs["=1+1"].between(0, 2.5).all()


def test_a_dropped_sheet_is_read_corrected_and_stays_text(app, page):
    visit(page, app.at("recipe"))
    drop(page, "typo.csv", b"a,y\n1,2\n2,3x\n3,5\n")
    expect(page.locator(".problem")).to_contain_text("typo.csv, row 3, column y: '3x'")
    assert not (app.folder / "recipe" / "typo").exists()
    rows = "".join(f"{x};{(x * 3) % 7};{(x - 4) ** 2},5\n" for x in range(9))
    with page.expect_navigation():
        drop(page, "my sheet.csv", f"{RISKY};b;cost\n{rows}".encode())
    connected(page).get_by_label("cost", exact=True).click()
    page.get_by_role("option", name="minimise").click()
    expect(page.get_by_text("as low as possible")).to_be_visible()
    go(page, "See the best recipe")
    assert float(fact(page, RISKY).inner_text()) == pytest.approx(4, abs=0.3)
    expect(page.locator(".contourlayer path").first).to_be_attached()
    expect(page.locator("img")).to_have_count(0)


def test_a_table_that_a_drop_replaces_is_kept_and_the_page_says_where(app, page):
    visit(page, app.at("recipe"))
    rows = "".join(f"{x},{(x - 4) ** 2}\n" for x in range(9))
    with page.expect_navigation():
        drop(page, "kept.csv", f"glucose,titer\n{rows}".encode())
    visit(page, f"{app.at('recipe')}&name=kept&tab=runs")
    folder = app.folder / "recipe" / "kept"
    type_into(page, 0, 2, "123,5")
    expect(cell(page, 0, 2)).to_have_text("123.5")
    assert not (folder / "earlier").exists()
    drop(page, "broken.csv", b"glucose,titer\n1,2\n2,3x\n")
    expect(page.locator(".problem")).to_contain_text("'3x'")
    with page.expect_navigation():
        drop(page, "new.csv", f"glucose,titer\n{rows}".encode())
    expect(page.locator(".notices")).to_contain_text(str(folder / "earlier" / "runs.csv"))
    assert [fp.read_table(path).titer[0] for path in (folder / "earlier").iterdir()] == [123.5]
