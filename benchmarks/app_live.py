"""The Live page in Chromium: open for a simulated week, then on the wall clock against the node-opcua server.

python -m benchmarks.app_live [FOLDER_FOR_SCREENSHOTS]

It needs Linux or macOS, Node.js, and `npm ci --prefix tests/reactor/node-opcua`.
"""

import signal
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import Page, expect

import fermpilot as fp
from benchmarks.app import opened_app, photograph
from fermpilot.simulation.plants import LYSOZYME
from tests.app.driving import NoLoop, fact, press, visit
from tests.reactor.conftest import UNITS, Rig
from tests.reactor.test_node_opcua import serving, tag


def week(page: Page, url: str, rig: Rig, app_id: int, pictures: Path | None) -> None:
    """The page is redrawn for every third hour."""
    rig.edit({"batch.end_h": 170, "feed.max_total": 1e5}).start().poll()
    browser = visit(page, f"{url}live?name=week/run.journal").context.new_cdp_session(page)
    for hour in range(3, 169, 3):
        rig.vessel.set_fault("pump-off", hour == 45)
        rig.until(hour + 0.25)
        expect(page.get_by_text(f"at {hour:.1f} of 170 h")).to_be_visible()
        if hour in (42, 45):
            photograph(page, pictures, f"live {hour}")
        if hour % 24 == 0:
            browser.send("HeapProfiler.collectGarbage")
            heap, counts = browser.send("Runtime.getHeapUsage")["usedSize"], browser.send("Memory.getDOMCounters")
            app_kb = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(app_id)]))
            print(f"Day {hour // 24}: page {heap / 1e6:.1f} MB, {counts}; app {app_kb / 1e3:.0f} MB")
    rig.kill()


def wall_clock(page: Page, url: str, rig: Rig, pictures: Path | None) -> None:
    def after(action: str, words: str) -> None:
        start = time.perf_counter()
        expect(page.locator(".banner")).to_contain_text(words)
        print(f"{action}: {words!r} after {time.perf_counter() - start:.1f} s")

    names = {"setpoint": "Pump.SP", "actual": "Pump.PV", "mode": "Pump.Mode"}
    rig.edit(
        {f"pump.{key}": tag(name) for key, name in names.items()} | {"pump.remote": 2, "twin": None, "assays": None}
    )
    rig.edit({"tags": {"heartbeat": tag("Heartbeat")}, "signals.oxygen.tag": tag("DO.PV")})
    with serving(rig.folder / "pki", "small") as (server, address):
        rig.edit({"server": {"url": address, "poll_s": 1, "timeout_s": 3}})
        visit(page, f"{url}live?name=wall/run.journal")
        with subprocess.Popen([sys.executable, "-m", "fermpilot", "control", rig.path]) as controller:
            try:
                after("Started", "Controlling")
                expect(fact(page, "Actual feed")).to_contain_text("15")
                page.get_by_label("Value", exact=True).fill("2,9")
                press(page, "Enter")
                expect(page.locator(".done")).to_contain_text("Stored as assay 1")
                controller.send_signal(signal.SIGSTOP)
                after("Controller suspended", "NOT RESPONDING")
                controller.send_signal(signal.SIGCONT)
                after("Controller resumed", "Controlling")
                server.terminate()
                after("Server stopped", "NO LINK")
                photograph(page, pictures, "no link")
            finally:
                controller.kill()
        after("Controller killed", "INTERRUPTED")
    visit(page, f"{url}live")
    expect(page.get_by_text("INTERRUPTED")).to_have_count(2)
    photograph(page, pictures, "journals")


def main(pictures: Path | None) -> None:
    model = fp.identify(LYSOZYME.batches(5, seed=0).rename(columns=UNITS))
    with opened_app() as (page, url, work, app_id):
        week(page, url, Rig(work / "week", model, NoLoop), app_id, pictures)
        wall_clock(page, url, Rig(work / "wall", model, NoLoop), pictures)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
