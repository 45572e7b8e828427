"""The specific rates of a batch over time."""

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot.analysis.pseudobatch import Pseudobatch, running_total
from fermpilot.dynamics.batches.columns import Columns

RATES = ("growth_rate", "uptake_rate", "production_rate")


def specific_rates(course: Pseudobatch, columns: Columns, step_h: float) -> pd.DataFrame:
    """Each is the mean over a step around its time, and is blank outside the assays that it rests on."""
    cells, (first_h, last_h) = course.held(columns.output), course.span(columns.output)
    times = course.times[(course.times >= first_h) & (course.times <= last_h) & (first_h < last_h)]
    starts, ends = (np.clip(times + side * step_h / 2, first_h, last_h) for side in (-1, 1))

    def change(total: np.ndarray) -> np.ndarray:
        return course.at(total, ends) - course.at(total, starts)

    cell_hours = change(running_total(np.sqrt(cells[1:] * cells[:-1]) * np.diff(course.times)[:, None, None]))
    draws = {"growth_rate": (columns.output, change(np.log(cells)) / (ends - starts)[:, None, None])}
    if columns.substrate:
        draws["uptake_rate"] = columns.substrate, change(course.fed - course.held(columns.substrate)) / cell_hours
    if columns.product:
        draws["production_rate"] = columns.product, change(course.held(columns.product)) / cell_hours
    table = {name + end: np.full(len(times), np.nan) for name in RATES for end in ("", "_low", "_high")}
    for name, (column, rates) in draws.items():
        first_h, last_h = course.span(column)
        mean = np.where((times >= first_h) & (times <= last_h) & (first_h < last_h), rates.mean(axis=(1, 2)), np.nan)
        half = Z_95 * rates.std(axis=(1, 2))
        table |= {name: mean, f"{name}_low": mean - half, f"{name}_high": mean + half}
    return pd.DataFrame({"batch": course.batch.name, "time_h": times, **table})
