"""The study that a command works on: from a file, from a few words, or guessed from the runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fermpilot._wording import series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import read_study
from fermpilot.tables.columns import find_column, name_key
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.units import split_unit

STUDY, STUDY_IN_REACH, STUDY_FOCUSED = "study.toml", "study-in-reach.toml", "study-focused.toml"

_FORMS = (
    '"Asn (mg/L)=50:185", with a step "Asn=50:185:5", by ratio "IPTG=0.01:1:log", listed "rpm=100|150|220", '
    'held "pH=7:7", or "source=urea,peptone"'
)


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
    roles: Mapping[str, str] | None = None,
) -> Study:
    """The study in a file, or else one guessed from the runs, with these `roles` for the columns that they name."""
    if path is None:
        return guess_study(runs, response, minimise, roles, seed or 0)
    if roles:
        raise InputError(f"The roles of the columns come from {path}. Edit it, or add --guess to do without it.")
    return _from_file(path, response, minimise, seed)


def neighbouring_study(runs: Path) -> tuple[Path | None, list[Note]]:
    """The study file beside the runs, or in the working folder, whose factors they all have; or else why not."""
    places = [*map(runs.with_name, (STUDY_FOCUSED, STUDY_IN_REACH, STUDY)), Path(STUDY)]
    notes = {}
    for path in filter(Path.is_file, places):
        try:
            factors = read_study(path).space.varied_names
        except InputError as error:
            raise InputError(f"{error}\nMend {path}, or add --guess to do without it.") from None
        table = read_table(runs)
        if not (missing := [name for name in factors if find_column(table, name) is None]):
            return path, []
        text = f"{path} was not used, and nor were its limits: {runs.name} has no {series(missing)}."
        notes[path.resolve()] = Note("study-not-used", text, "caution")
    return None, list(notes.values())


def parse_factor(text: str) -> Factor:
    """`name=low:high`, then optionally `:step` and `:log`; `name=1|2|5` for listed values; or `name=one,two,three`."""
    header, _, values = text.rpartition("=")
    name, unit = split_unit(header)
    if name and ":" not in values and "," in values:
        return Factor(name, unit=unit, categories=[word.strip() for word in values.split(",")])
    parts = [part.strip() for part in values.split(":")]
    log = parts[-1].casefold() == "log"
    try:
        listed = [float(part) for part in parts[0].split("|")]
        rest = [float(part) for part in parts[1 : len(parts) - log]]
    except ValueError:
        listed = rest = []
    if not name or not listed or len(rest) not in ((0,) if listed[1:] else (1, 2)):
        raise InputError(f"Can't read the factor {text!r}. Write it like {_FORMS}.")
    if rest:
        return Factor(name, listed[0], rest[0], unit, rest[1] if rest[1:] else None, log)
    return Factor(name, unit=unit, log=log, values=listed)


def _from_file(path: str | Path, response: str | None, minimise: bool, seed: int | None) -> Study:
    """`response` becomes the only goal. The file's other responses keep their bounds, if they have any."""
    study = read_study(path)
    study = study if seed is None else replace(study, seed=seed)
    if response is None and not minimise:
        return study
    main = study.response()
    if response is not None:
        known = {name_key(each.name): each for each in study.responses}
        name, unit = split_unit(response)
        main = known.get(name_key(response)) or known.get(name_key(name)) or Response(name, unit)
    others = [each for each in study.responses if each != main]
    if response is not None:
        others = [replace(each, goal="within", target=None) for each in others if each.is_bounded]
    if minimise or main.goal == "within":
        main = replace(main, goal="min" if minimise else "max", target=None)
    return replace(study, responses=[main, *others])
