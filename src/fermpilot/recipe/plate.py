"""Microplates: their wells, and which of them lie on the edge."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
import pandas as pd

from fermpilot._numbers import finite, positive
from fermpilot.errors import InputError
from fermpilot.recipe.factors import check_switches

SHAPES = {6: (2, 3), 12: (3, 4), 24: (4, 6), 48: (6, 8), 96: (8, 12), 384: (16, 24)}


@dataclass(frozen=True)
class Plate:
    """Runs are made in `wells` that each hold `volume_uL`. Without `outer_wells`, the edge is left for water."""

    wells: int = 96
    volume_uL: float | None = None
    outer_wells: bool = True

    def __post_init__(self) -> None:
        if finite(self.wells, "The plate's number of wells") not in SHAPES:
            raise InputError(f"A plate has {', '.join(map(str, SHAPES))} wells, not {self.wells!r}.")
        if self.volume_uL is not None:
            positive(self.volume_uL, "The volume of a well")
        check_switches("the plate", outer_wells=self.outer_wells)
        if not self.usable:
            raise InputError(f"A plate of {self.wells} wells has only outer wells.")

    @property
    def grid(self) -> list[list[str]]:
        rows, columns = SHAPES[self.wells]
        return [[f"{letter}{number + 1}" for number in range(columns)] for letter in ascii_uppercase[:rows]]

    @property
    def inner(self) -> list[str]:
        return [well for row in self.grid[1:-1] for well in row[1:-1]]

    @property
    def usable(self) -> list[str]:
        return [well for row in self.grid for well in row] if self.outer_wells else self.inner

    def needed_for(self, runs: int) -> int:
        return math.ceil(runs / len(self.usable))

    def random_wells(self, plates: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        """A well for each run on its plate. The rows are in the order of pipetting, and keep the runs' positions."""
        places = np.empty(len(plates), int)
        for number in np.unique(plates):
            places[plates == number] = rng.choice(len(self.usable), np.sum(plates == number), replace=False)
        return pd.DataFrame({"plate": plates, "well": np.array(self.usable)[places]}).iloc[np.lexsort((places, plates))]


def well_name(cell: object) -> str:
    """B7 for "b07", and "" for what names no well."""
    match = re.fullmatch(r"([A-P])[\s\-]?0?([1-9]\d?)", str(cell).strip().upper())
    return match[1] + match[2] if match else ""


def smallest_plate(wells: Iterable[str]) -> Plate | None:
    """The smallest plate that has all these wells."""
    needed = set(wells)
    return next((plate for plate in map(Plate, SHAPES) if needed <= set(plate.usable)), None)
