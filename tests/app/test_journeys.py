"""The three journeys, in a real browser against the real command."""

import re

import pytest
from playwright.sync_api import expect

import fermpilot as fp
from tests.app.driving import fact, go, press, type_into, visit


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
