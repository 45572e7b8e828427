import re
import time
from unittest import mock

import pytest
from playwright.sync_api import expect

from fermpilot.reactor.entries import enter_assay, retract_assay
from fermpilot.reactor.history import read_history
from fermpilot.reactor.twin.vessel import SETPOINT
from fermpilot.report.journal import headline, journal_report, verdict
from tests.app.driving import NoLoop, choose, fact, press, visit
from tests.reactor.conftest import Rig, model  # noqa: F401


@pytest.fixture
def rig(tmp_path, model):  # noqa: F811
    rig = Rig(tmp_path, model, NoLoop)
    yield rig
    rig.kill()


def facts(history):
    return {label: value for label, value, _ in headline(history)}


def test_status_tells_of_a_stopped_pump_a_lost_link_and_a_silent_controller(rig, cli):
    rig.start().until(3)
    assert verdict(rig.history) == ("running", "Controlling")
    rig.vessel.set_fault("pump-off")
    shown = facts(rig.poll(4).history)
    assert (shown["Actual feed"].split()[0], shown["Commanded feed"].split()[0]) == ("0", "15")
    assert "ALARM: pump" in cli("control", "status", rig.path).out.splitlines()[0]
    with rig.outage():
        assert verdict(rig.poll().history) == ("alarm", "NO LINK")
    rig.poll()
    with mock.patch("time.time", return_value=time.time() + 7200):
        status = cli("control", "status", rig.path, "--json").json
        assert (status["status"], status["actual_feed"]) == ("not responding", 0)
        assert facts(rig.history)["Last poll"] == "2 h ago" and "Actual feed" not in facts(rig.history)
    assert verdict(rig.kill().history) == ("alarm", "INTERRUPTED")


def test_a_retraction_shows_at_once_and_is_named(rig):
    rig.start().until(4.5)
    journal, usual = rig.journal.path, rig.history.estimate[1]["biomass"]
    number = enter_assay(journal, 2 * usual, at="now", confirm=True).number
    rig.until(5.1)
    rig.vessel.set_fault("no-assays")
    raised = rig.history.estimate[1]["biomass"]
    retract_assay(journal, number)
    assert rig.history.estimate[1]["biomass"] < 0.95 * raised
    assert f"Assay {number} (" in journal_report(rig.history).sections[-1].blocks[0].frame.event[0]


def test_an_assay_retyped_at_the_hour_that_is_shown_replaces_the_first(rig):
    rig.start().until(4.5)
    for biomass, hour in ((7.0, 4.2167), (7.1, 4.22)):
        enter_assay(rig.journal.path, biomass, hour=hour, confirm=True)
    assert rig.history.assays().status.tolist()[-2:] == ["replaced", "used"]


def test_a_journal_that_is_started_afresh_is_not_taken_for_the_old_one(rig):
    rig.start().until(2)
    history = rig.kill().history
    history.path.unlink()
    again = Rig(rig.folder, history.run.model, NoLoop)
    again.start().until(3)
    assert read_history(history.path, history).records == again.history.records
    again.kill()


def test_the_live_page_from_before_the_journal_to_an_override(app, page, model):  # noqa: F811
    rig = Rig(app.folder / "night", model, NoLoop)
    visit(page, f"{app.at('live')}&name=night/run.journal")
    banner = page.locator(".banner")
    expect(banner).to_contain_text("No journal yet")
    rig.start().until(14)
    expect(banner).to_contain_text("Controlling")

    value, last = page.get_by_label("Value", exact=True), rig.history.estimate[1]["biomass"]
    value.fill(f"{100 * last:.0f}")
    value.press("Enter")
    expect(page.locator(".problem")).to_contain_text("It was not stored")
    value.fill(f"{5 * last:.0f}")
    expect(page.get_by_role("button", name="It is right")).to_have_count(0)
    value.press("Enter")
    press(page, "It is right: store it")
    expect(page.locator(".done")).to_contain_text("Stored as assay")
    assert rig.history.assays().biomass.iloc[-1] == round(5 * last)
    choose(page, "A stored assay", re.compile(rf"\({5 * last:.0f} g"))
    press(page, "Retract")
    expect(page.locator(".done")).to_contain_text("is retracted")
    expect(page.get_by_role("cell", name="retracted", exact=True)).to_be_attached()

    chart, table = page.locator(".js-plotly-plot").first, page.locator(".in-place > div:has(.sheet)").first
    chart.locator(".nsewdrag").drag_to(chart, source_position={"x": 50, "y": 50}, force=True)
    table.evaluate("table => table.scrollTop = 60")
    value.focus()
    page.wait_for_function("chart => chart.layout.xaxis.range[1] < 60", arg=chart.element_handle())
    zoom = chart.evaluate("chart => chart.layout.xaxis.range")
    rig.vessel.set(SETPOINT, 0.0)
    rig.poll(6)
    expect(banner).to_contain_text("ALARM: override")
    expect(fact(page, "Actual feed")).to_have_text("0 × 10 mL/h")
    expect(page.get_by_role("cell", name="ALARM 'override'")).to_be_attached()
    expect(page).to_have_title(re.compile("ALARM"))
    assert chart.evaluate("chart => chart.layout.xaxis.range") == zoom
    assert table.evaluate("table => table.scrollTop") == 60
    expect(value).to_be_focused()
    page.mouse.wheel(0, 3000)
    expect(banner).to_be_in_viewport()
    press(page, "Hand the pump back to the controller")
    press(page, "Hand it back")
    expect(banner).not_to_contain_text("override")
    assert rig.poll(5).setpoint > 0
    rig.kill()
    expect(banner).to_contain_text("INTERRUPTED")
