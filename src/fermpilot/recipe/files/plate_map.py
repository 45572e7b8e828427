"""A round's plates, with the run in each well."""

import pandas as pd

from fermpilot.recipe.plate import well_name
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.columns import category_name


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
