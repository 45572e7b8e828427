import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
# What a page raises when a chart is replaced, or the page is left, just as it loads or draws.
HARMLESS = re.compile("plotly|dynamically imported module")
PATIENCE_MS = 120_000


@dataclass
class App:
    url: str
    folder: Path

    def at(self, path):
        return self.url.replace("/?", f"/{path}?")


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("workspace"), tmp_path_factory.mktemp("log") / "errors.txt"
    command = [sys.executable, "-m", "fermpilot", "app", "--port", "0", "--no-browser", "-o", str(folder)]
    with (
        log.open("wb") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            yield App(re.search(r"http://\S+", server.stdout.readline())[0], folder)
            logged = log.read_text(errors="replace")  # before the shutdown, which may cut a request short
        finally:
            server.terminate()
    assert "Traceback" not in logged, logged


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
    context.on(
        "weberror",
        lambda error: HARMLESS.search(f"{error.error.message} {error.error.stack}") or faults.append(error.error),
    )
    context.on("dialog", lambda dialog: faults.append(f"a script ran: {dialog.message}"))
    context.on(
        "request",
        lambda request: re.match(r"(blob:)?http://127\.0\.0\.1:|data:", request.url) or faults.append(request.url),
    )
    yield context.new_page()
    context.close()
    assert faults == []
