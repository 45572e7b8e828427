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

TOP_UP = f"{PIPETTE_PREFIX}medium to top up"
SMALLEST_VOLUME_ML = 0.002


def volume_columns(study: StudySpec) -> list[str]:
    columns = [_column(factor) for factor in study.space.factors if factor.stock is not None]
    return [*columns, TOP_UP] if columns else []


def sheet_units(study: StudySpec) -> dict[str, str]:
    return study.units | dict.fromkeys(volume_columns(study), "mL")


def volumes(study: StudySpec, points: np.ndarray) -> pd.DataFrame:
    """The mL of each stock, and of the medium that fills the flask. No columns if no factor has a stock."""
    stocked = [index for index, factor in enumerate(study.space.factors) if factor.stock is not None]
    if not stocked:
        return pd.DataFrame(index=range(len(points)))
    factors = [study.space.factors[index] for index in stocked]
    if (flask := study.flask_volume_mL) is None:
        raise InputError(f"{factors[0].name} has a stock, so the study needs a flask_volume_mL to work out volumes.")
    exact = flask * points[:, stocked] / [factor.stock for factor in factors]
    for point, row in zip(points, exact, strict=True):
        if row.min() < 0:
            raise InputError(f"The recipe {recipe_text(study, point)} has a negative amount, which can't be pipetted.")
        if row.sum() > flask * (1 + 1e-6):
            raise InputError(_overflow(study, point, factors, row, flask))
    rounded = significant(exact, 4)
    rest = np.maximum(flask - rounded.sum(axis=1), 0).round(3 - int(np.floor(np.log10(flask))) + 1)
    return pd.DataFrame(np.column_stack([rounded, rest]), columns=volume_columns(study))


def pipetting_notes(study: StudySpec, sheet: pd.DataFrame) -> Iterator[Note]:
    for limit in study.space.limits:
        if isinstance(limit, FlaskLimit):
            text = f"Parts of the ranges would take more than the flask's {limit.high:g} mL of stocks, so only recipes"
            yield Note("flask-limit", f"{text} that fit are proposed. Stronger stocks would open up the rest.")
    tiny = [
        factor.name
        for factor in study.space.factors
        if factor.stock is not None and sheet[_column(factor)].between(0, SMALLEST_VOLUME_ML, "neither").any()
    ]
    if tiny:
        text = f"Some volumes of {series(tiny)} are under {1000 * SMALLEST_VOLUME_ML:g} µL, which is hard to pipette."
        yield Note("tiny-volume", f"{text} Dilute the stock, and give its new concentration in the study.", "caution")


def _column(factor: Factor) -> str:
    return f"{PIPETTE_PREFIX}{factor.name} stock"


def _overflow(study: StudySpec, point: np.ndarray, factors: list[Factor], needed: np.ndarray, flask: float) -> str:
    return (
        f"The recipe {recipe_text(study, point)} doesn't fit the flask: it takes {amount(needed.sum(), 'mL')} of "
        f"stocks, and the flask holds {flask:g} mL. {factors[needed.argmax()].name} takes the most, "
        f"{amount(needed.max(), 'mL')}. Use a stronger stock."
    )
