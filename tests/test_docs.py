"""The examples in the docs run, each page from top to bottom in an empty folder, and print what the page shows.

In a console block, the lines after a command are its output. In a Python block, the lines that start with `# >` are
what it prints. `...` stands for any text. Line breaks and table rules don't count, and numbers may differ a little.
"""

import re
import shlex
from pathlib import Path

import pytest

from docs import make_api

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?:^<!-- (?P<mark>[^\n]*) -->\n+)?^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL
)
COMMAND = re.compile(r"^\$ (?P<command>.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.MULTILINE)
NUMBER = re.compile(r"(?P<value>-?\d+(?:,\d{3})*(?:\.(?P<decimals>\d+))?(?:e[-+]?\d+)?)(?P<percent>%?)")
WORD = re.compile(rf"{NUMBER.pattern}|\w+|[^\s─-╿]")
TOLERANCE = 0.02  # another processor's rounding can move where a search stops


def words(text):
    return [found[0] for found in WORD.finditer(text.replace("\\", "/"))]


def same_word(shown, printed):
    """Decimals and percentages may also be rounded the other way. A small whole number is a count, and may not."""
    one, other = NUMBER.fullmatch(shown), NUMBER.fullmatch(printed)
    if not (one and other and one["percent"] == other["percent"]):
        return shown == printed
    rounded = (one["decimals"] or one["percent"]) and "e" not in shown
    last_digit = 10.0 ** -len(one["decimals"] or "") if rounded else 0
    expected, actual = (float(number["value"].replace(",", "")) for number in (one, other))
    return actual == pytest.approx(expected, rel=TOLERANCE, abs=1.01 * last_digit)


def agrees(shown, printed):
    """Whether the passages between the ellipses come in order, with nothing before or after them."""
    rest = ["<start>", *words(printed), "<end>"]
    passages = [words(passage) for passage in shown.split("...")]
    passages[0].insert(0, "<start>")
    passages[-1].append("<end>")
    for passage in passages:
        starts = range(len(rest) - len(passage) + 1)
        start = next((at for at in starts if all(map(same_word, passage, rest[at:]))), None)
        if start is None:
            return False
        rest = rest[start + len(passage) :]
    return True


def examples(page):
    return [block for block in BLOCK.finditer(page.read_text(encoding="utf-8")) if block["mark"] != "not run"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block["language"] in ("python", "console") for block in examples(page))],
    ids=name_of,
)
def test_examples_run(page, cli, tmp_path, capsys):
    namespace, outputs = {}, []
    for block in examples(page):
        if (block["mark"] or "").startswith("file: "):
            path = tmp_path / block["mark"].removeprefix("file: ")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block["text"], encoding="utf-8")
        elif block["language"] == "python":
            exec(compile(block["text"], name_of(page), "exec"), namespace)
            outputs.append(("\n".join(re.findall(r"^# >(.*)", block["text"], re.MULTILINE)), capsys.readouterr().out))
        elif block["language"] == "console":
            for command, shown in COMMAND.findall(block["text"].replace("\\\n", " ")):
                program, *arguments = shlex.split(command, comments=True)
                if program == "fermpilot":
                    result = cli(*arguments)
                    assert result.code == 0, f"{command}\n{result.err}"
                    outputs.append((shown, result.out))
    stale = [(shown, printed) for shown, printed in outputs if shown.strip() and not agrees(shown, printed)]
    assert not stale, "\n".join(f"The page shows:\n{shown}\nThe output is:\n{printed}" for shown, printed in stale)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("Best: run 5\n titer 1,204.5 (21%),\n pH 6.4", True),
        ("Best: run 5 titer 1,210 (22%), pH 6.5", True),
        ("...\ntiter 1204.5 ... pH 6.4", True),
        ("Best: run 6 ...", False),
        ("... titer 1,250 ...", False),
        ("... pH -6.4", False),
        ("... yield 1,204.5 ...", False),
        ("... pH ... titer ...", False),
        ("Best: run 5", False),
        ("titer ...", False),
    ],
)
def test_what_counts_as_the_same_output(shown, expected):
    assert agrees(shown, "Best: run 5\n───\ntiter 1,204.5 (21%), pH 6.4\n") == expected


def test_the_api_reference_is_current():
    assert make_api.TARGET.read_text(encoding="utf-8") == make_api.reference(), "Run python docs/make_api.py"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
