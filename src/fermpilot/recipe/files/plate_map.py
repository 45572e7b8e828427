"""Which run goes into which well."""

import math

import numpy as np
import pandas as pd

from fermpilot.recipe.plate import Plate, well_name
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.columns import category_name


def plates_needed(plate: Plate, runs: int) -> int:
    return math.ceil(runs / len(plate.usable))


def random_wells(plate: Plate, plates: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """A well for each run on its plate. The rows are in the order of pipetting, and keep the runs' positions."""
    places = np.empty(len(plates), int)
    for number in np.unique(plates):
        places[plates == number] = rng.choice(len(plate.usable), np.sum(plates == number), replace=False)
    return pd.DataFrame({"plate": plates, "well": np.array(plate.usable)[places]}).iloc[np.lexsort((places, plates))]


def plate_map(study: StudySpec, rows: pd.DataFrame) -> pd.DataFrame | None:
    """The plates of these rows as they lie on the bench, with each well's run. None if they have no wells."""
    if study.plate is None or not {"plate", "well"} <= set(rows):
        return None
    labels = rows["run"] if "run" in rows else [f"new {number + 1}" for number in range(len(rows))]
    runs = dict(
        zip(zip(rows["plate"], map(well_name, rows["well"]), strict=True), map(category_name, labels), strict=True)
    )
    grid = study.plate.grid
    lines = [
        [plate, line[0][0], *(runs.get((plate, well), "") for well in line)]
        for plate in dict.fromkeys(plate for plate, well in runs if well)
        for line in grid
    ]
    return pd.DataFrame(lines, columns=["plate", "row", *(well[1:] for well in grid[0])])
