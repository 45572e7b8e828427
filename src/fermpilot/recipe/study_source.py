"""The study that a command works on: from a file, from a few words, or guessed from the runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import read_study
from fermpilot.tables.columns import name_key
from fermpilot.tables.units import split_unit

_FORMS = '"Asn (mg/L)=50:185", with a step "Asn=50:185:5", by ratio "IPTG=0.01:1:log", or "source=urea,peptone"'


def study_for_design(
    path: str | Path | None,
    factors: Sequence[str] = (),
    response: str | None = None,
    minimise: bool = False,
    seed: int | None = None,
) -> Study:
    """The study in a file, or else one of `factors`, each as `parse_factor` reads it."""
    if (path is None) == (not factors):
        raise InputError(f"Give either a study file or factors, each with --factor, as in {_FORMS}.")
    if path is not None:
        return _from_file(path, response, minimise, seed)
    goal = Response(*split_unit(response or "result"), goal="min" if minimise else "max")
    return Study([parse_factor(text) for text in factors], [goal], seed=seed or 0)


def study_for_runs(
    runs: str | Path,
    path: str | Path | None = None,
    response: str | None = None,
    minimise: bool = False,
    seed: int | None = None,
) -> Study:
    """The study in a file, or else one guessed from the runs."""
    if path is None:
        return guess_study(runs, response, minimise, seed=seed or 0)
    return _from_file(path, response, minimise, seed)


def parse_factor(text: str) -> Factor:
    """`name=low:high`, then optionally `:step` and `:log`; or `name=one,two,three` for categories."""
    header, _, values = text.rpartition("=")
    name, unit = split_unit(header)
    if name and ":" not in values and "," in values:
        return Factor(name, unit=unit, categories=[word.strip() for word in values.split(",")])
    parts = [part.strip() for part in values.split(":")]
    log = parts[-1].casefold() == "log"
    try:
        numbers = [float(part) for part in parts[: len(parts) - log]]
    except ValueError:
        numbers = []
    if not name or len(numbers) not in (2, 3):
        raise InputError(f"Can't read the factor {text!r}. Write it like {_FORMS}.")
    return Factor(name, numbers[0], numbers[1], unit, numbers[2] if len(numbers) == 3 else None, log)


def _from_file(path: str | Path, response: str | None, minimise: bool, seed: int | None) -> Study:
    """`response` becomes the only goal. The file's other responses keep their bounds, if they have any."""
    study = read_study(path)
    study = study if seed is None else replace(study, seed=seed)
    if response is None and not minimise:
        return study
    name, unit = split_unit(response or study.response().name)
    known = {name_key(each.name): each for each in study.responses}
    main = known.get(name_key(response)) or known.get(name_key(name)) or Response(name, unit)
    others = [replace(each, goal="within", target=None) for each in study.responses if each != main and each.is_bounded]
    if minimise or main.goal == "within":
        main = replace(main, goal="min" if minimise else "max", target=None)
    if response is None:
        others = [each for each in study.responses if each.name != main.name]
    return replace(study, responses=[main, *others])
