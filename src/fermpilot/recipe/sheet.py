"""Run sheets: the first round, and the rows that each later round adds."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot.recipe.cost import COST
from fermpilot.recipe.designs.blocking import assign_blocks
from fermpilot.recipe.files.pipetting import volumes
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.confirmation import BEST_NOTE, MAX_REPLICATES, REFERENCE_NOTES
from fermpilot.recipe.runs.dropped import constant_settings, dropped_factors
from fermpilot.recipe.runs.replicates import mean_results, result_columns
from fermpilot.recipe.runs.table import read_recipes, run_column
from fermpilot.recipe.space.region import significant
from fermpilot.recipe.spec import CONTROL_NOTE, StudySpec
from fermpilot.recipe.study import Study
from fermpilot.recipe.uniform import MAX_RUNS
from fermpilot.tables.columns import category_name, excluded_rows, find_column, role_column, role_words


def first_sheet(study: Study, runs: int | None = None, **options: Any) -> pd.DataFrame:
    """`study.design`, numbered, with the volumes to pipette and an empty column for each response."""
    plan = study.design(runs, **options)
    sheet = bench_rows(study, plan, 1, list(range(1, len(plan) + 1)), {})
    for response in study.measured:
        sheet.insert(len(sheet.columns) - 1, response.name, np.nan)
    return sheet


def augmenting_rows(study: Study, source: pd.DataFrame | str | Path, runs: int | None, **options: Any) -> pd.DataFrame:
    """`study.design` that augments the runs of this table, as rows to add to it."""
    table, response = read_recipes(study, source), study.measured[0]
    plan = study.design(runs, augment=table, **options)
    dropped = {}
    if columns := result_columns(table, response.name):
        merit = np.where(excluded_rows(table), np.nan, (response.sign or 1) * mean_results(table, columns))
        dropped = dropped_factors(study, table, int(np.nan_to_num(merit, nan=-np.inf).argmax()))
    return _added_rows(study, table, plan, dropped)


def next_rows(fit: Fit, suggestions: pd.DataFrame) -> pd.DataFrame:
    """The suggested runs, then an earlier recipe again, so that a shift between rounds can't pass for a gain."""
    study = fit.study
    points = list(study.space.to_points(suggestions))
    notes = _notes(suggestions)
    control = study.control_point
    repeats = [] if control is None else [(control, CONTROL_NOTE)]
    if control is None or not (fit.runs.tried == control).all(axis=1).any():
        row = _best_allowed_run(fit)
        repeats.append((fit.runs.points[row], f"repeat of {fit.runs.labels[row]}"))
    for point, note in repeats:
        point, note = _in_round(study, point, note, points[0])
        points.append(point)
        notes.append(note)
    whole(len(points) * study.replicates, "The number of runs in the next round, replicates included,", 1, MAX_RUNS)
    again = ["replicate" if note != CONTROL_NOTE else note for note in notes] * (study.replicates - 1)
    plan = study.space.to_frame(np.tile(points, (study.replicates, 1))).assign(note=notes + again)
    return _next_round(fit, plan.sample(frac=1, random_state=study.seed) if again else plan)


def confirmation_rows(fit: Fit, replicates: int) -> pd.DataFrame:
    """The best recipe and the control, or else the best run so far, `replicates` times each in random order.

    A rival that a bench can't tell from the best recipe is left out.
    """
    study, replicates = fit.study, confirmation_flasks(replicates)
    best, control = fit.optimiser.best, study.control_point
    reference = fit.runs.points[_best_allowed_run(fit)] if control is None else control
    reference, note = _in_round(study, reference, REFERENCE_NOTES[control is None], best)
    recipes = [(best, BEST_NOTE)] + ([] if study.space.is_near(reference, best) else [(reference, note)])
    order = np.random.default_rng(study.seed).permutation(replicates * len(recipes)) % len(recipes)
    plan = study.space.to_frame(np.array([recipes[i][0] for i in order])).assign(note=[recipes[i][1] for i in order])
    return _next_round(fit, plan)


def confirmation_flasks(count: int) -> int:
    return whole(count, "The number of confirmation flasks for each recipe", 2, MAX_REPLICATES)


def _notes(recipes: pd.DataFrame) -> list[str]:
    return recipes["note"].fillna("").tolist() if "note" in recipes else [""] * len(recipes)


def _next_round(fit: Fit, plan: pd.DataFrame) -> pd.DataFrame:
    study, table = fit.study, fit.runs.table
    if study.plate is not None:
        rng = np.random.default_rng([study.seed, len(table)])
        plates = assign_blocks(study.space, study.space.to_points(plan), study.plate.needed_for(len(plan)), rng)
        plan = study.plate.random_wells(plates + 1, rng).join(plan.reset_index(drop=True))
    dropped = dropped_factors(study, table, int(fit.evidence.ranked_rows[0]))
    return _added_rows(study, table, plan.reset_index(drop=True), dropped)


def _added_rows(study: StudySpec, table: pd.DataFrame, plan: pd.DataFrame, dropped: Mapping[str, Any]) -> pd.DataFrame:
    """Numbering goes on from the user's, and settings that the study doesn't name are carried down."""
    names = continued_labels(role_words(table, "run"), len(plan)) if run_column(study, table) else None
    rounds = role_words(table, "round") if role_column(table, "round") else ["1"]
    if "well" in plan and (column := find_column(table, "plate")):
        plates = continued_labels([category_name(cell) for cell in table[column].dropna()], plan["plate"].max())
        plan = plan.assign(plate=[plates[number - 1] for number in plan["plate"]])
    return bench_rows(
        study, plan, continued_labels(rounds, 1, "round ")[0], names, constant_settings(study, table) | dict(dropped)
    )


def bench_rows(
    study: StudySpec, plan: pd.DataFrame, round_name: int | str, names: list[int | str] | None, others: dict[str, Any]
) -> pd.DataFrame:
    """A plan as it goes to the bench, with all that is in each run, its volumes and its cost."""
    points = study.space.to_points(plan)
    labels = pd.DataFrame({"run": names, "round": [round_name] * len(points)}).dropna(axis=1)
    settings = {each.name: each.amount for each in study.fixed} | others
    recipes = plan.drop(columns="note", errors="ignore").assign(**settings)
    rows = pd.concat([labels, recipes, volumes(study, points)], axis=1)
    if study.cost is not None:
        name = next((each.name for each in study.responses if study.is_computed(each)), COST)
        rows[name] = significant(study.cost.predict(points), 5)
    return rows.assign(note=_notes(plan))


def continued_labels(labels: list[str], count: int, prefix: str = "") -> list[int | str]:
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
        moved = space.sharing(neighbour).repair(moved)[0]
    changed = [name for name, differs in zip(space.names, moved != point, strict=True) if differs]
    return moved, f"{note}, but with this round's {' and '.join(changed)}"
