"""Time the web app in headless Chromium: the first page, a slider's answer, and each long action on two sizes.

python -m benchmarks.app
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.inputs import batches_table, runs_table
from tests.app.conftest import QUIET
from tests.app.driving import enter, go, leaving, press, type_into, visit

# From the key press that moves a slider until the prediction's text has changed, timed inside the page.
SLIDER_ANSWER = """async (key) => {
  const prediction = document.querySelector('.prediction');
  const changed = new Promise(done => new MutationObserver(done).observe(prediction, {childList: true, subtree: true}));
  const slider = document.querySelector('.q-slider__track-container');
  const start = performance.now();
  for (const type of ['keydown', 'keyup']) slider.dispatchEvent(new KeyboardEvent(type, {keyCode: key, bubbles: true}));
  await changed;
  return performance.now() - start;
}"""
PAGE_UP, PAGE_DOWN = 33, 34
PATIENCE_MS = 300_000


@contextmanager
def timed(label: str, page: Page, shown: str) -> Iterator[None]:
    """From what the block does until `shown` is on the page."""
    start, start_cpu = time.perf_counter(), cpu_seconds()
    yield
    page.locator(shown).first.wait_for(state="attached")
    print(f"{label}: {time.perf_counter() - start:.1f} s, and {cpu_seconds() - start_cpu:.1f} s of CPU time")


def cpu_seconds() -> float:
    """Of the app, its workers and the browser. A busy machine changes it far less than the time on the wall."""
    return sum(sum(process.cpu_times()[:4]) for process in psutil.Process().children(recursive=True))


def drop(page: Page, url: str, path: Path) -> None:
    visit(page, url)
    with leaving(page):
        page.locator("input[type=file]").set_input_files(path)


def recipe(page: Page, url: str, scratch: Path, runs: int) -> None:
    runs_table(runs).to_csv(scratch / "runs.csv", index=False)
    drop(page, f"{url}recipe", scratch / "runs.csv")
    with timed(f"Run sheet, {runs} runs", page, ".ag-cell"):
        go(page, "2. Runs", "link")
    with timed(f"Save a cell, {runs} runs", page, "text=20.5"):
        type_into(page, 0, 6, "20,5")
    with timed(f"Best recipe and next round, {runs} runs", page, "text=Add these to the run sheet"):
        go(page, "See the best recipe")
    with timed(f"Profiler, {runs} runs", page, ".profiler .trace"):
        go(page, "4. Profiler", "link")
    answers = []
    for key in [PAGE_DOWN, PAGE_UP] * 10:
        page.wait_for_timeout(700)
        answers.append(page.evaluate(SLIDER_ANSWER, key))
    print(f"Slider, {runs} runs: median {statistics.median(answers):.0f} ms, slowest {max(answers):.0f} ms")


def fermenter(page: Page, url: str, scratch: Path, batches: int) -> None:
    batches_table(batches).to_csv(scratch / "batches.csv", index=False)
    drop(page, f"{url}fermenter", scratch / "batches.csv")
    with timed(f"Compare, {batches} batches", page, ".trace"):
        go(page, "Compare them")
    actions = {"3. Model": "Identify the model", "4. Plan": "Plan the best feed", "5. Rehearse": "Rehearse"}
    for tab, action in actions.items():
        go(page, tab, "link")
        with timed(f"{action}, {batches} batches", page, "text=Download this report"):
            press(page, action)
    go(page, "6. Running batch", "link")
    page.get_by_label("Hour", exact=True).fill("0")
    with timed(f"Advise, {batches} batches", page, ".fact"):
        enter(page, feed="3")


def photograph(page: Page, folder: Path | None, name: str) -> None:
    """At a tablet's width and at a laptop's. Neither may scroll sideways, nor may a phone."""
    for width in (390, 768, 1366) if folder else ():
        page.set_viewport_size({"width": width, "height": 860})
        page.wait_for_timeout(1200)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            print(f"{name} scrolls sideways at {width} pixels")
        page.screenshot(path=folder / f"{name} {width}.png", full_page=True)


@contextmanager
def opened_app() -> Iterator[tuple[Page, str, Path, int]]:
    """A page of a new app, the app's address, its folder and its process id."""
    expect.set_options(timeout=PATIENCE_MS)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: print(f"Script error: {error}"))
        start, work = time.perf_counter(), Path(scratch) / "work"
        command = [sys.executable, "-m", "fermpilot", "app", "--port", "0", "--no-browser", "-o", work]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
            try:
                url = re.search(r"http://\S+", app.stdout.readline())[0]
                page.goto(url)
                page.get_by_text("Everything stays on this computer.").wait_for()
                print(f"First page: {time.perf_counter() - start:.2f} s after the command")
                yield page, url.partition("?")[0], work, app.pid
            finally:
                app.terminate()


def main() -> None:
    with opened_app() as (page, url, work, _):
        for scale in (1, 10):
            recipe(page, url, work.parent, 24 * scale)
            fermenter(page, url, work.parent, 8 * scale)


if __name__ == "__main__":
    main()
