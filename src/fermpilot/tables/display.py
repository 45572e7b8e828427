"""Numbers as a person reads them, the same in the terminal, the reports and the app."""

import math
from numbers import Real

import pandas as pd


def show_number(value: float, digits: int = 5) -> str:
    """`digits` significant digits, but a number below ten million keeps all of its whole part."""
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"


def show_cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return show_number(float(value))
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def show_rows(table: pd.DataFrame) -> list[list[str]]:
    return [[show_cell(value) for value in row] for row in table.itertuples(index=False)]


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    """Which columns to align on the right."""
    return [dtype.kind in "iuf" for dtype in table.dtypes]
