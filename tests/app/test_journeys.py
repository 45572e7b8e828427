"""The three journeys, in a real browser against the real command."""

import re

import pytest
from playwright.sync_api import expect

import fermpilot as fp
from fermpilot.data import ITURIN
from fermpilot.reactor.history import read_history
from fermpilot.recipe.study_file import read_study

RISKY = "<img src=x onerror=alert(1)>"


def connected(page):
    page.wait_for_function("window.did_handshake === true")
    return page


def visit(page, url):
    page.goto(url)
    return connected(page)


def press(page, name):
    connected(page).get_by_role("button", name=name, exact=True).click()


def go(page, name, role="button"):
    with page.expect_navigation():
        connected(page).get_by_role(role, name=name, exact=True).click()
    connected(page)


def cell(page, row, column):
    return page.locator(f'.ag-row[row-index="{row}"] [col-id="c{column}"]').first


def type_into(page, row, column, text):
    cell(page, row, column).click()
    cell(page, row, column).locator("input").fill(text)
    page.keyboard.press("Enter")


def fact(page, label):
    return page.locator(".fact", has_text=label).locator(".value").first


def drop(page, name, content):
    connected(page).locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": content}
    )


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


def test_from_batches_to_a_rehearsal_and_the_next_feed(app, page):
    visit(page, app.at("fermenter"))
    go(page, "Open the example")
    expect(page.locator(".scatterlayer .trace").first).to_be_attached()
    folder = app.folder / "fermenter" / "simulated-lysozyme"

    go(page, "2. Rehearse", "link")
    type_into(page, 6, 1, "34")
    page.get_by_label("Batches", exact=True).fill("20")
    press(page, "Rehearse many batches")
    expect(page.get_by_role("button", name="Download this report")).to_be_visible()
    assert fp.read_table(folder / "schedule.csv").biomass.iloc[-1] == 34

    go(page, "3. Running batch", "link")
    expect(fact(page, "Biomass at 28 h")).to_be_visible()
    assay = fp.read_table(folder / "running.csv").biomass.iloc[-1] + 0.5
    page.get_by_label("time_h", exact=True).fill("30")
    page.get_by_label(re.compile("^biomass")).fill(f"{assay:.2f}".replace(".", ","))
    press(page, "Add, and get the next feed")
    assert float(fact(page, "Biomass at 30 h").inner_text().split()[0]) == pytest.approx(assay, abs=0.5)
    assert 10 <= float(fact(page, "Set the feed to").inner_text()) <= 55


def test_following_a_journal_and_entering_an_assay(app, page):
    visit(page, app.at("live"))
    go(page, "Open the example")
    expect(page.locator(".scatterlayer .trace").first).to_be_attached()
    journal = next(app.folder.rglob("*.journal"))
    before = read_history(journal).assays()
    last = before.biomass.iloc[-1]
    page.get_by_label("Value", exact=True).fill(f"{5 * last:.1f}")
    press(page, "Enter")
    expect(page.locator(".problem")).to_contain_text("It was not stored")
    assert len(read_history(journal).assays()) == len(before)
    press(page, "It is right: store it")
    expect(page.locator(".done")).to_contain_text(f"Stored as assay {len(before) + 1}")
    assert read_history(journal).assays().biomass.iloc[-1] == pytest.approx(5 * last, abs=0.06)
    page.get_by_label("Assay number").fill(str(len(before) + 1))
    press(page, "Retract")
    expect(page.get_by_role("cell", name="retracted", exact=True)).to_be_visible()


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
