import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
# NiceGUI may ask Plotly to resize a chart that has just been replaced, which harms nothing.
LATE_RESIZE = "Resize must be passed a displayed plot div element"
PATIENCE_MS = 120_000


@dataclass
class App:
    url: str
    folder: Path
    process: subprocess.Popen
    log: Path

    def at(self, path):
        return self.url.replace("/?", f"/{path}?")

    def crash(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def start_app(tmp_path_factory):
    started = []

    def start(folder):
        command = [sys.executable, "-m", "fermpilot", "app", "--port", "0", "--no-browser", "-o", str(folder)]
        log = tmp_path_factory.mktemp("log") / "errors.txt"
        with log.open("wb") as errors:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        started.append(App(re.search(r"http://\S+", process.stdout.readline())[0], folder, process, log))
        return started[-1]

    yield start
    for app in started:
        app.process.terminate()
        app.process.wait(60)
        assert "Traceback" not in (log := app.log.read_text(errors="replace")), log


@pytest.fixture(scope="session")
def app(start_app, tmp_path_factory):
    return start_app(tmp_path_factory.mktemp("workspace"))


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        pytest.skip("no Chromium on PATH, so the app's pages were not tested in a browser")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that must raise no script error, and ask nothing of any other host."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 860}), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: LATE_RESIZE in error.error.message or faults.append(error.error))
    context.on("dialog", lambda dialog: faults.append(f"a script ran: {dialog.message}"))
    context.on(
        "request",
        lambda request: re.match(r"(blob:)?http://127\.0\.0\.1:|data:", request.url) or faults.append(request.url),
    )
    yield context.new_page()
    context.close()
    assert faults == []
