"""Run sheets: the first round, and the rows that each later round adds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot.recipe.files.pipetting import volumes
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.confirmation import BEST_NOTE, MAX_REPLICATES, REFERENCE_NOTES
from fermpilot.recipe.runs.clues import is_numeric
from fermpilot.recipe.runs.roles import CONSTANT, column_roles
from fermpilot.recipe.spec import CONTROL_NOTE, StudySpec
from fermpilot.recipe.study import Study
from fermpilot.tables.columns import role_column, role_words


def first_sheet(study: Study, runs: int | None = None, **options: Any) -> pd.DataFrame:
    """`study.design`, numbered, with the volumes to pipette and an empty column for each response."""
    plan = study.design(runs, **options)
    sheet = _rows(study, study.space.to_points(plan), _notes(plan), 1, range(1, len(plan) + 1))
    for response in study.responses:
        sheet.insert(len(sheet.columns) - 1, response.name, np.nan)
    return sheet


def next_rows(fit: Fit, suggestions: pd.DataFrame) -> pd.DataFrame:
    """The suggested runs, then an earlier recipe again, so that a shift between rounds can't pass for a gain."""
    study = fit.study
    points = list(study.space.to_points(suggestions))
    notes = _notes(suggestions)
    control = study.control_point
    repeats = [] if control is None else [(control, CONTROL_NOTE)]
    if control is None or not (fit.runs.points[fit.runs.used] == control).all(axis=1).any():
        row = _best_allowed_run(fit)
        repeats.append((fit.runs.points[row], f"repeat of {fit.runs.labels[row]}"))
    for point, note in repeats:
        point, note = _in_round(study, point, note, points[0])
        points.append(point)
        notes.append(note)
    return _added_rows(fit, np.array(points), notes)


def confirmation_rows(fit: Fit, replicates: int) -> pd.DataFrame:
    """The best recipe and the control, or else the best run so far, `replicates` times each in random order."""
    replicates = whole(replicates, "The number of confirmation flasks for each recipe", 2, MAX_REPLICATES)
    study = fit.study
    best = study.space.to_points(fit.best())[0]
    control = study.control_point
    reference = fit.runs.points[_best_allowed_run(fit)] if control is None else control
    reference, note = _in_round(study, reference, REFERENCE_NOTES[control is None], best)
    recipes = [(best, BEST_NOTE)] + ([] if (reference == best).all() else [(reference, note)])
    order = np.random.default_rng(study.seed).permutation(replicates * len(recipes)) % len(recipes)
    return _added_rows(fit, np.array([recipes[i][0] for i in order]), [recipes[i][1] for i in order])


def _notes(recipes: pd.DataFrame) -> list[str]:
    return recipes["note"].fillna("").tolist() if "note" in recipes else [""] * len(recipes)


def _rows(
    study: StudySpec, points: np.ndarray, notes: Sequence[str], round_name: int | str, names: Sequence[int | str] | None
) -> pd.DataFrame:
    labels = pd.DataFrame({"run": names, "round": [round_name] * len(points)}).dropna(axis=1)
    return pd.concat([labels, study.space.to_frame(points), volumes(study, points)], axis=1).assign(note=list(notes))


def _added_rows(fit: Fit, points: np.ndarray, notes: Sequence[str]) -> pd.DataFrame:
    """Numbering goes on from the user's, and a setting that never changed is carried down."""
    table = fit.runs.table
    names = _continued(role_words(table, "run"), len(points)) if fit.runs.run_column else None
    rounds = role_words(table, "round") if role_column(table, "round") else ["1"]
    rows = _rows(fit.study, points, notes, _continued(rounds, 1, "round ")[0], names)
    roles = column_roles(fit.study, table)
    for name in roles["column"][roles["detail"] == CONSTANT]:
        if is_numeric(table[name]) and table[name].notna().all():
            rows.insert(len(rows.columns) - 1, name, table[name].iloc[0])
    return rows


def _continued(labels: list[str], count: int, prefix: str = "") -> list[int | str]:
    """11, 12 after 10, and F08, F09 after F07. Labels with no number are counted."""
    used = [label for label in dict.fromkeys(labels) if label]
    last = max(map(label_number, used), default=0) or len(used)
    pattern = re.fullmatch(r"(\D*)(\d{1,9})", used[-1]) if used else None
    prefix, digits = pattern.groups() if pattern else (prefix, "")
    names = [f"{prefix}{number:0{len(digits)}}" for number in range(last + 1, last + count + 1)]
    return [int(name) if re.fullmatch(r"[1-9]\d*", name) else name for name in names]


def label_number(label: str) -> int:
    return int(match[1]) if (match := re.fullmatch(r"\D*(\d{1,9})\D*", label)) else 0


def _best_allowed_run(fit: Fit) -> int:
    """The best run may have broken a limit. The run nearest to it that did not then stands in."""
    runs, space, best = fit.runs, fit.study.space, int(fit.evidence.ranked_rows[0])
    allowed = np.setdiff1d(runs.used, runs.outside)
    if best in allowed or not len(allowed):
        return best
    distances = np.linalg.norm(space.to_unit(runs.points[allowed]) - space.to_unit(runs.points[[best]]), axis=1)
    return int(allowed[distances.argmin()])


def _in_round(study: StudySpec, point: np.ndarray, note: str, neighbour: np.ndarray) -> tuple[np.ndarray, str]:
    """A flask that stands in the same shaker as `neighbour` takes its shared factors."""
    space = study.space
    moved = np.where(space.shared, neighbour, point)
    if (moved == point).all():
        return point, note
    if space.contains(point[None])[0] and not space.contains(moved[None])[0]:
        moved = space.holding({int(i): neighbour[i] for i in np.flatnonzero(space.shared)}).repair(moved)[0]
    changed = [name for name, differs in zip(space.names, moved != point, strict=True) if differs]
    return moved, f"{note}, but with this round's {' and '.join(changed)}"
