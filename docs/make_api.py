"""Write api.md from the docstrings of the names that the other pages show. Run it as `python docs/make_api.py`."""

import inspect
import re
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name

import fermpilot

DOCS = Path(__file__).parent
TARGET = DOCS / "api.md"
# The pages use these as results, without importing them.
RESULTS = [
    "fermpilot.analysis.result.Analysis",
    "fermpilot.control.move.Move",
    "fermpilot.dynamics.model.Model",
    "fermpilot.notes.Note",
    "fermpilot.planning.plan.Plan",
    "fermpilot.recipe.fit.Fit",
]
INTRODUCTION = """# API reference

The names that these pages use, by the module to import them from. `help(name)` gives the full text and the types.
`python docs/make_api.py` makes this page from the docstrings.
"""


def manual() -> str:
    pages = [DOCS.parent / "README.md", *DOCS.glob("*/*.md")]
    return "\n".join(page.read_text(encoding="utf-8") for page in pages)


def names_shown(text: str) -> set[str]:
    names = set(re.findall(r"`(fermpilot(?:\.\w+)+)", text))
    for module, imported in re.findall(r"^from (fermpilot\S*) import (.+)", text, re.MULTILINE):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    return names | {f"fermpilot.{name}" for name in fermpilot.__all__} | set(RESULTS)


def summary(thing: object) -> str:
    """The docstring's first paragraph, on one line. A dataclass without one has its signature there."""
    text = inspect.getdoc(thing) or ""
    if text.startswith(f"{getattr(thing, '__name__', '')}("):
        return ""
    return " ".join(text.split("\n\n")[0].split())


def parameters(thing: object) -> str:
    """The signature without its types, or nothing for what is not called."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return ""
    listed = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
    signature = inspect.Signature([each for each in listed if each.name != "self"])
    return re.sub(r"<[^>]*>", "...", str(signature))


def entry(label: str, thing: object, indent: str = "") -> str:
    own = callable(thing) or inspect.isdatadescriptor(thing) or inspect.ismethoddescriptor(thing)
    text = summary(thing) if own or type(thing).__module__.startswith("fermpilot") else ""
    return f"{indent}- `{label}`" + (f": {text}" if text else "")


def members(cls: type, text: str) -> list[str]:
    """The methods and properties that the pages mention."""
    return [
        entry(f".{name}{parameters(member)}", member, "  ")
        for name, member in vars(cls).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or inspect.isdatadescriptor(member))
        and re.search(rf"[.`]{name}\b", text)
    ]


def reference() -> str:
    text, sections = manual(), defaultdict(list)
    for path in sorted(names_shown(text)):
        thing, (home, _, name) = resolve_name(path), path.rpartition(".")
        if inspect.ismodule(thing):
            sections.setdefault(path, [])
        elif inspect.ismodule(resolve_name(home)):
            sections[home].append(entry(name if path in RESULTS else name + parameters(thing), thing))
            sections[home] += members(thing, text) if inspect.isclass(thing) else []
    parts = [INTRODUCTION]
    for module, entries in sorted(sections.items()):
        parts.append("\n".join([f"## `{module}`", "", summary(resolve_name(module)), "", *entries]).rstrip() + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    TARGET.write_text(reference(), encoding="utf-8", newline="\n")
