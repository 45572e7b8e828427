import shutil
from pathlib import Path
from zipfile import ZipFile

from playwright.sync_api import expect

from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.study_file import read_study, write_study

STUDY = Path(__file__).parents[1] / "recipe" / "cases" / "plates.toml"


def test_a_study_on_plates_is_edited_and_planned(app, page):
    def visit(tab):
        page.goto(f"{app.at('recipe')}&name=plates&tab={tab}")
        page.wait_for_function("window.did_handshake === true")

    folder = app.folder / "recipe" / "plates"
    folder.mkdir(parents=True)
    shutil.copy(STUDY, folder / "study.toml")
    visit("study")
    page.get_by_role("button", name="Rule out a combination").click()
    expect(page.locator(".ruled_out").get_by_label("rpm")).to_have_count(2)
    page.get_by_label("Values, as").fill("100, 250")
    page.locator(".ruled_out").get_by_label("rpm").last.fill("250")
    page.locator(".ruled_out").get_by_label("glucose").last.fill("> 30")
    for _ in range(600):
        if read_study(folder / "study.toml").ruled_out[-1].when.keys() == {"rpm", "glucose"}:
            break
        page.wait_for_timeout(100)
    saved = read_study(folder / "study.toml")
    assert saved.ruled_out[-1].when == {"rpm": [250], "glucose": {"above": 30}}
    assert (saved.factors[:3], saved.fixed) == (read_study(STUDY).factors[:3], read_study(STUDY).fixed)

    visit("runs")
    page.get_by_role("button", name="Make the run sheet").click()
    expect(page.get_by_text("The run in each well")).to_be_visible()
    expect(page.get_by_text("These runs can detect")).to_be_visible()


def test_a_focused_round_saves_its_study_and_the_figures_download(app, page):
    folder = app.folder / "recipe" / "screen"
    folder.mkdir(parents=True)
    shutil.copy(STUDY.with_name("fixed-factor.csv"), folder / "runs.csv")
    write_study(guess_study(folder / "runs.csv"), folder / "study.toml")
    page.goto(f"{app.at('recipe')}&name=screen&tab=results")
    with page.expect_download() as download:
        page.get_by_role("button", name="Tables and figures").click()
    assert "tables.xlsx" in ZipFile(download.value.path()).namelist()

    page.get_by_label("Or plan instead").click()
    page.get_by_role("option", name="Focus on what matters").click()
    add = page.get_by_role("button", name="Add these to the run sheet")
    before = add.element_handle()
    page.get_by_role("button", name="Plan again").click()
    before.wait_for_element_state("hidden")
    with page.expect_navigation():
        add.click()
    held = [each.name for each in read_study(folder / "study.toml").factors if each.held is not None]
    assert held == ["peptone", "KH2PO4"]
