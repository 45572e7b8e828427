"""What to pipette into a flask: stock volume = flask volume × concentration / stock concentration."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fermpilot._wording import series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.recipe.factors import Factor, FlaskLimit
from fermpilot.recipe.notes.text import amount, recipe_text
from fermpilot.recipe.runs.names import PIPETTE_PREFIX
from fermpilot.recipe.space.region import significant
from fermpilot.recipe.spec import StudySpec

SMALLEST_VOLUME_UL = 2


def volume_columns(study: StudySpec) -> list[str]:
    columns = [_column(each) for each in _ingredients(study) if each.stock is not None]
    return [*columns, f"{PIPETTE_PREFIX}{study.base_medium} to top up"] if columns else []


def sheet_units(study: StudySpec) -> dict[str, str]:
    return study.units | dict.fromkeys(volume_columns(study), _unit(study)[0])


def volumes(study: StudySpec, points: np.ndarray) -> pd.DataFrame:
    """The volume of each stock, and of the base medium that fills the flask. No columns if nothing has a stock."""
    stocked = [index for index, each in enumerate(_ingredients(study)) if each.stock is not None]
    if not stocked:
        return pd.DataFrame(index=range(len(points)))
    factors = [_ingredients(study)[index] for index in stocked]
    if study.volume_mL is None:
        key = "the study needs a flask_volume_mL" if study.plate is None else "the plate needs a volume_uL"
        raise InputError(f"{factors[0].name} has a stock, so {key} to work out volumes.")
    flask = study.volume_mL * _unit(study)[1]
    amounts = np.c_[points, np.tile([each.amount for each in study.fixed], (len(points), 1))]
    exact = flask * amounts[:, stocked] / [factor.stock for factor in factors]
    for point, row in zip(points, exact, strict=True):
        if row.min() < 0:
            raise InputError(f"The recipe {recipe_text(study, point)} has a negative amount, which can't be pipetted.")
        if row.sum() > flask * (1 + 1e-6):
            raise InputError(_overflow(study, point, factors, row, flask))
    rounded = significant(exact, 4)
    rest = np.maximum(flask - rounded.sum(axis=1), 0).round(3 - int(np.floor(np.log10(flask))) + 1)
    return pd.DataFrame(np.column_stack([rounded, rest]), columns=volume_columns(study))


def pipetting_notes(study: StudySpec, sheet: pd.DataFrame) -> Iterator[Note]:
    if any(isinstance(limit, FlaskLimit) for limit in study.space.limits):
        text = f"Parts of the ranges would take more stocks than a {_vessel(study)} holds, so only recipes that fit are"
        yield Note("flask-limit", f"{text} proposed. Stronger stocks would open up the rest.")
    smallest = study.smallest_volume_uL or SMALLEST_VOLUME_UL
    if gaps := [rule for rule in study.space.ruled_out if rule not in study.ruled_out]:
        text = f"So that no volume is under {smallest:g} µL: {'; '.join(map(str, gaps))}."
        yield Note("smallest-volume", f"{text} Weaker stocks would open up the rest.")
    least = smallest / 1000 * _unit(study)[1] * (1 - 1e-9)
    tiny = [
        each.name
        for each in _ingredients(study)
        if each.stock is not None and sheet[_column(each)].between(0, least, "neither").any()
    ]
    if tiny:
        text = f"Some volumes of {series(tiny)} are under {smallest:g} µL, which is hard to pipette."
        yield Note("tiny-volume", f"{text} Dilute the stock, and give its new concentration in the study.", "caution")


def _ingredients(study: StudySpec) -> list[Factor]:
    return [*study.space.factors, *(each.as_factor() for each in study.fixed)]


def _unit(study: StudySpec) -> tuple[str, int]:
    """The sheet's unit of volume, and how many of it make a mL."""
    return ("mL", 1) if study.plate is None else ("µL", 1000)


def _vessel(study: StudySpec) -> str:
    return "flask" if study.plate is None else "well"


def _column(factor: Factor) -> str:
    return f"{PIPETTE_PREFIX}{factor.name} stock"


def _overflow(study: StudySpec, point: np.ndarray, factors: list[Factor], needed: np.ndarray, flask: float) -> str:
    unit, vessel = _unit(study)[0], _vessel(study)
    return (
        f"The recipe {recipe_text(study, point)} doesn't fit the {vessel}: it takes {amount(needed.sum(), unit)} of "
        f"stocks, and the {vessel} holds {flask:g} {unit}. {factors[needed.argmax()].name} takes the most, "
        f"{amount(needed.max(), unit)}. Use a stronger stock."
    )
