"""The examples in the docs run, each page from top to bottom in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?:^<!-- (?P<mark>[^\n]*) -->\n+)?^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL
)


def examples(page):
    return [block for block in BLOCK.finditer(page.read_text(encoding="utf-8")) if block["mark"] != "not run"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block["language"] in ("python", "console") for block in examples(page))],
    ids=name_of,
)
def test_examples_run(page, cli, tmp_path):
    namespace = {}
    for block in examples(page):
        if (block["mark"] or "").startswith("file: "):
            path = tmp_path / block["mark"].removeprefix("file: ")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block["text"], encoding="utf-8")
        elif block["language"] == "python":
            exec(compile(block["text"], name_of(page), "exec"), namespace)
        elif block["language"] == "console":
            for command in re.findall(r"^\$ fermpilot (.*)", block["text"].replace("\\\n", " "), re.MULTILINE):
                result = cli(*shlex.split(command, comments=True))
                assert result.code == 0, f"fermpilot {command}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
