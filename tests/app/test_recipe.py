"""The recipe pages, in a real browser against the real command."""

from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

import fermpilot as fp
from fermpilot.recipe.study_file import read_study
from fermpilot.tables.files import write_atomically
from tests.app.driving import (
    cell,
    choose,
    connected,
    drag_in,
    drop,
    enter,
    fact,
    finished,
    go,
    leaving,
    paste,
    press,
    settled,
    type_into,
    visit,
)

RISKY = "<img src=x onerror=alert(1)>"


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value


def study_at(app, name, runs="", study=""):
    folder = app.folder / "recipe" / name
    folder.mkdir(parents=True)
    for file, text in {"runs.csv": runs, "study.toml": study}.items():
        if text:
            (folder / file).write_text(text, encoding="utf-8")
    return folder, f"{app.at('recipe')}&name={name}&tab="


def test_typed_factors_and_a_profile_are_kept_and_planned(app, page):
    folder, url = study_at(app, "typed")
    visit(page, url)
    factors, problem = page.locator(".factors-entries"), page.locator(".problem")
    enter(factors, Name="=1+1", Low="9")
    expect(problem).to_contain_text("The high end of =1+1 is missing")
    factors.get_by_label("High").press_sequentially("12,5")
    page.reload()
    expect(connected(page).get_by_label("High")).to_have_value("12.5")

    page.get_by_text("Today's recipe").click()
    enter(page.locator(".control-entries"), **{"=1+1": "10"})
    press(page, "A profile over time")
    expect(page.locator(".knots")).to_be_visible()
    enter(factors, Name="feed")
    enter(page.locator(".knots .line").nth(0), Hour="0", Low="10")
    enter(page.locator(".knots .line").nth(1), Hour="7,5", Low="10", High="30")
    expect(problem).to_contain_text("The control recipe needs a value for feed@7.5h.")
    expect(problem).to_be_in_viewport()
    enter(page.locator(".control-entries"), **{"feed@7.5h": "20"})
    expect(page.locator(".profile .scatterlayer .point")).to_have_count(4)
    assert read_study(folder / "study.toml").profiles[0].knots == {0: (10, 10), 7.5: (10, 30)}

    go(page, "Plan the first round")
    enter(finished(page), **{"Runs in all": "5"})
    expect(page.get_by_text("5 runs, in random order")).to_be_visible()
    go(page, "Make the run sheet")
    assert len(ZipFile(downloaded(page, "Schedules").path()).namelist()) == 5


def test_the_sheet_follows_the_study_and_an_old_plan_is_marked(app, page):
    study = """flask_volume_mL = 50
        responses.titer = {}
        factors.glucose = { low = 10, high = 40, stock = 400 }
        factors.source = { categories = ["urea", "peptone"] }"""
    folder, url = study_at(app, "planned", "glucose,run,round,source,titer\n16,F08,1,urea,\n", study)
    page.set_viewport_size({"width": 768, "height": 1024})
    visit(page, url + "runs")
    expect(cell(page, 0, 4)).to_have_text("2")
    press(page, "Add a run")
    expect(cell(page, 1, 1)).to_have_text("F09")
    expect(cell(page, 1, 2)).to_have_text("1")
    type_into(page, 1, 0, "32")
    type_into(page, 1, 3, "urae")
    expect(page.locator(".bad")).to_have_text("urae")
    type_into(page, 1, 3, "urea")
    expect(cell(page, 1, 4)).to_have_text("4")

    other = visit(page.context.new_page(), url + "study")
    enter(other, Stock="200", High="30")
    press(other, "Add a response")
    expect(other.locator(".responses-entries .entry")).to_have_count(2)
    enter(other.locator(".responses-entries"), Name="pH")
    expect(cell(page, 1, 4)).to_have_text("8")
    other.get_by_label("Low").press_sequentially("1")
    settled(other)
    write_atomically(folder / "study.toml", (folder / "study.toml").read_text().replace("stock = 200", "stock = 100"))
    expect(cell(page, 1, 4)).to_have_text("16")
    other.keyboard.press("Enter")
    expect(other.locator(".problem")).to_contain_text("That was not saved")
    expect(page.locator(".old")).to_contain_text("The plan is old: the factors changed")
    other.close()
    press(page, "Excel sheet")
    sheet = downloaded(page, "Download it anyway")
    assert sheet.suggested_filename == "planned-old-plan.xlsx"
    assert fp.read_table(sheet.path()).columns[-1] == "pH"
    cell(page, 1, 3).click()
    page.keyboard.press("End")
    expect(cell(page, 1, 6)).to_be_in_viewport(ratio=1)
    expect(cell(page, 1, 1)).to_be_in_viewport()

    press(page, "Bring it up to date")
    go(page, "Plan it anew")
    expect(page.get_by_text("These runs can detect")).to_be_visible()
    assert "F09" in (folder / "earlier" / "runs.csv").read_text()


def test_a_dropped_sheet_is_corrected_and_replaced_only_on_purpose(app, page, tmp_path):
    rows = "".join(f"{a};{day};{'xyz'[a - 1]};{a + day**2},5\n" for a in (1, 2, 3) for day in (3, 5, 7))
    visit(page, app.at("recipe"))
    with leaving(page):
        drop(page, "unclear.csv", f"{RISKY};day;operator;y\n{rows}".encode())
    folder, problem = app.folder / "recipe" / "unclear", page.locator(".problem")
    expect(problem).to_contain_text("day may be no factor")
    roles = connected(page).locator(".role")
    choose(roles, "operator", "factor")
    expect(problem.first).to_contain_text("is not a number")
    expect(roles.filter(has_text="operator")).not_to_contain_text("factor")
    choose(page, "Goal", "Minimise")
    expect(roles.filter(has_text="as low as possible")).to_contain_text("minimise")
    choose(roles, "day", "block")
    expect(page.locator(".factors-entries .entry")).to_have_count(1)
    press(page, "The roles below are right")
    expect(page.get_by_text("day may be no factor")).to_have_count(0)
    assert read_study(folder / "study.toml").space.names == [RISKY]

    go(page, "2. Runs", "link")
    drop(page, "other.csv", b"a,y\n1,2\n2,3\n")
    expect(problem).to_contain_text("has no column")
    downloaded(page, "Excel sheet").save_as(tmp_path / "sheet.xlsx")
    type_into(page, 0, 4, "99")
    expect(page.get_by_text("Undo: edit row 2")).to_be_visible()
    drag_in(page, page.locator(".drop"), tmp_path / "sheet.xlsx")
    expect(page.get_by_text("lacks or changes 1 result")).to_be_visible()
    assert fp.read_table(folder / "runs.csv").y[0] == 99
    press(page, "Replace the table")
    expect(cell(page, 0, 4)).to_have_text("10.5")
    expect(page.locator("img")).to_have_count(0)

    go(page, "Recipe", "link")
    page.locator(".listed", has_text="unclear").get_by_role("button").click()
    with leaving(page):
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    assert not folder.exists()
    assert (app.folder / "earlier" / "recipe" / "unclear" / "runs.csv").exists()


def test_from_a_screen_to_a_confirmed_recipe_and_its_figures(app, page):
    def titer(a):
        return 100 - (a - 9) ** 2

    corners = [(a, b, 1 + (a == b)) for a in (1, 2) for b in (1, 2)] * 2
    rows = "".join(f"{3 * a},{b},{c},{titer(3 * a) + run % 3 / 10}\n" for run, (a, b, c) in enumerate(corners))
    study = """responses.titer = {}
        control = { a = 3, b = 1, c = 1 }
        factors = { a = { low = 3, high = 6 }, b = { low = 1, high = 2 }, c = { low = 1, high = 2 } }"""
    folder, url = study_at(app, "road", f"a,b,c,titer\n{rows}", study)
    visit(page, url + "results")
    expect(page.get_by_text("Pareto plot of the effects")).to_be_visible()
    press(finished(page), "Narrow the study")
    expect(page.get_by_text("4.5 to 7.5")).to_be_visible()
    go(page, "Add these to the run sheet")
    assert [each.held is None for each in read_study(folder / "study.toml").factors] == [True, False, False]

    def measure(start):
        planned = fp.read_table(folder / "runs.csv")[start:]
        results = titer(planned.a) + planned.index % 3 / 10
        paste(page, start, 3, "\n".join(f"{each:.4f}" for each in results))
        expect(page.get_by_text("At the bench")).to_have_count(0)
        go(page, "See the best recipe")
        finished(page)
        return planned

    second = measure(8)
    press(page, "Confirm the best")
    expect(page.get_by_text("the notes mark them as the confirmation")).to_be_visible()
    go(page, "Add these to the run sheet")
    last = measure(8 + len(second))
    assert sorted(last.note) == ["confirm best"] * 3 + ["confirm control"] * 3
    expect(page.get_by_role("heading", name="Confirmed recipe")).to_be_visible()
    expect(page.locator(".fact .value").first).to_have_text(f"{last.a.max():g}")
    expect(page.get_by_role("button", name="Add these to the run sheet")).to_be_hidden()

    assert downloaded(page, "Download the report").suggested_filename == "road-report.html"
    press(page, "Make the tables and figures")
    assert {"tables.xlsx", "methods.txt"} < set(ZipFile(downloaded(page, "Download road-paper.zip").path()).namelist())


def test_the_profiler_shows_the_chosen_model_under_the_pointer(app, page):
    rows = "".join(f"{x},{200 - (x - 4) ** 2}\n" for x in range(11))
    folder, url = study_at(app, "sliders", f"x,y\n{rows}", "responses.y = {}\nfactors.x = { low = 0, high = 10 }")
    (folder / "form.json").write_text('{"model": "quadratic"}')
    finished(visit(page, url + "profiler"))
    axis = page.locator(".profiler .nsewdrag").bounding_box()
    slider = page.locator(".q-slider").bounding_box()
    page.mouse.click(axis["x"] + 0.1 * axis["width"], slider["y"] + slider["height"] / 2)
    box = page.get_by_label("x", exact=True)
    expect(box).not_to_have_value("4")
    assert float(box.input_value()) == pytest.approx(1, abs=0.1)
    enter(page, x="7,5")
    expect(fact(page, "y")).to_have_text("187.8")
    expect(page.locator(".fact .detail")).to_have_text("95% interval 187.8 to 187.8")
    enter(page, x="75")
    expect(page.locator(".problem")).to_contain_text("0 to 10")
