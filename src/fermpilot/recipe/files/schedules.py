"""A campaign's planned runs as schedule files, which `control`, `advise` and `simulate` read."""

import re
from pathlib import Path

import pandas as pd

from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.files import PathLike
from fermpilot.tables.outputs import retire
from fermpilot.tables.writer import write_table

BEST = "best"


def schedule_table(study: StudySpec, recipe: pd.Series) -> pd.DataFrame:
    """`time_h` and a column for each profile, blank at the other profiles' knots."""
    columns = {profile.name: profile.schedule(recipe) for profile in study.profiles}
    return pd.DataFrame(columns).sort_index().rename_axis("time_h").reset_index()


def write_schedules_of(
    study: StudySpec, planned: pd.DataFrame, folder: PathLike, best: pd.DataFrame | None = None
) -> Path | None:
    """Write run-7.csv and so on, and best.csv. Returns their folder, or None if the study has no profile.

    Those of another plan go to earlier/, so that none stands beside these.
    """
    if not study.profiles:
        return None
    labels = planned["run"] if "run" in planned else [f"new-{number + 1}" for number in range(len(planned))]
    names = [f"run-{re.sub(r'[^A-Za-z0-9]+', '-', str(label)).strip('-')[-40:]}" for label in labels]
    recipes = dict(zip(names, (row for _, row in planned.iterrows()), strict=True))
    if best is not None:
        recipes[BEST] = best.iloc[0]
    units = {profile.name: profile.unit for profile in study.profiles}
    for path in [*Path(folder).glob("run-*.csv"), Path(folder) / f"{BEST}.csv"]:
        if path.stem not in recipes:
            retire(path)
    for name, recipe in recipes.items():
        write_table(schedule_table(study, recipe), Path(folder) / f"{name}.csv", units)
    return Path(folder)
