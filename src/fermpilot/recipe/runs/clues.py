"""What a column's values show about its role in a runs table."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from fermpilot.recipe.factors import Limit
from fermpilot.recipe.runs import names
from fermpilot.recipe.spec import MAX_FACTORS
from fermpilot.tables.reading.clock import looks_like_times

MIXTURE_TOLERANCE = 0.004  # 33.3 + 33.3 + 33.3 still makes 100
TRACKING = 0.95  # a correlation that settings chosen apart from each other don't reach
FEWEST_RUNS = 8  # below this, chance alone gives such patterns

_TWO_CODES = ([0, 1], [1, 2], [-1, 1])


def is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def is_whole(cells: pd.Series) -> bool:
    return is_numeric(cells) and bool((cells.dropna() % 1 == 0).all())


def is_date(cells: pd.Series) -> bool:
    """Dates as text, or as numbers under a name such as "harvest date". Date syrup is an ingredient."""
    if not is_numeric(cells):
        return cells.dtype.kind == "M" or looks_like_times(cells) or names.is_date(str(cells.name))
    return names.is_date(str(cells.name)) and not (cells < 100).any()


def counts_up(cells: pd.Series) -> bool:
    """Whole numbers with none skipped."""
    return is_whole(cells) and cells.max() - cells.min() + 1 == cells.nunique()


def numbers_groups(cells: pd.Series) -> bool:
    """1, 2, 3 and so on, with several runs to each number."""
    return counts_up(cells) and cells.min() == 1 and 1 < cells.max() <= cells.count() / 3


def evenly_spaced(cells: pd.Series) -> bool:
    gaps = np.diff(np.unique(cells.dropna()))
    return len(gaps) > 1 and bool(np.ptp(gaps) <= 0.05 * gaps.mean())


def is_irregular(cells: pd.Series) -> bool:
    """Numbers that keep to no set of levels: results, or settings that a program chose."""
    seldom_repeats = cells.nunique() > max(5, cells.count() / 2) or cells.nunique() == cells.count()
    return is_numeric(cells) and seldom_repeats and not evenly_spaced(cells)


def is_balanced(settings: pd.DataFrame) -> bool:
    """Two or more columns with no correlation at all, as only a planned design has them."""
    count = settings.shape[1]
    return 1 < count <= MAX_FACTORS and np.allclose(settings.corr(), np.eye(count), atol=1e-3)


def tracks(cells: pd.Series, other: pd.Series) -> bool:
    pair = pd.DataFrame({"one": cells, "other": other}).dropna()
    return len(pair) >= FEWEST_RUNS and abs(pair.corr().to_numpy()[0, 1]) > TRACKING


def is_fitted_to(cells: pd.Series, measured: pd.Series) -> bool:
    """Least squares keeps the mean, and leaves residuals that are unrelated to the fitted values."""
    residuals = (measured - cells).dropna()
    if len(residuals) < FEWEST_RUNS or not 0 < residuals.std() < cells.std() < measured.std():
        return False
    return abs(residuals.mean()) < 0.003 * measured.std() and abs(residuals.corr(cells)) < 0.05


def varies_within_replicates(cells: pd.Series, settings: pd.DataFrame) -> bool:
    """Runs with the same settings differ in it: at a design's centre, or by little wherever a recipe is repeated."""
    levels = settings.select_dtypes("number")
    levels = levels.loc[:, levels.nunique().between(3, 5)]
    centre = cells[(levels == levels.median()).all(axis=1)]
    if levels.shape[1] > 1 and centre.nunique() > max(2, len(centre) / 2) and is_balanced(levels):
        return True
    recipes = cells.groupby([settings[name] for name in settings])
    repeated = recipes.count() > 1
    if repeated.sum() < max(3, recipes.ngroups / 2):
        return False
    return (recipes.nunique()[repeated] > 1).mean() > 0.5 and recipes.var().mean() < 0.1 * cells.var()


def follows_from(cells: pd.Series, settings: pd.DataFrame) -> bool:
    """The settings explain nine tenths of it, and far more than chance would (F test)."""
    unexplained, model_df, residual_df = _regression(cells, settings)
    if min(model_df, residual_df) < 1 or unexplained > 0.1:
        return False
    return float(fdtrc(model_df, residual_df, (1 / unexplained - 1) * residual_df / model_df)) < 1e-4


def is_apart_from(cells: pd.Series, settings: pd.DataFrame) -> bool:
    """There are runs enough to tell, and the settings explain less than a third of it."""
    unexplained, _, residual_df = _regression(cells, settings)
    return residual_df >= FEWEST_RUNS and unexplained > 2 / 3


def is_explained_better(table: pd.DataFrame, name: str, rival: str) -> bool:
    """The other columns explain this one, and leave a third or less of what they leave of its rival."""
    own, other = (_regression(table[each], table.drop(columns=each))[0] for each in (name, rival))
    return 3 * own < other and follows_from(table[name], table.drop(columns=name))


def _regression(cells: pd.Series, settings: pd.DataFrame) -> tuple[float, int, int]:
    """1 − R² on the settings and their squares, and the degrees of freedom of the model and of the residual."""
    known = settings.select_dtypes("number").notna().all(axis=1) & cells.notna()
    x, y = settings.select_dtypes("number")[known].to_numpy(float), cells[known].to_numpy(float)
    if len(y) < FEWEST_RUNS or not np.ptp(y):
        return 1, 0, 0
    x, y = (x - x.mean(axis=0)) / np.abs(x).max(axis=0).clip(1e-30), y - y.mean()
    terms = np.c_[np.ones(len(y)), x, x**2]
    coefficients, _, rank, _ = np.linalg.lstsq(terms, y)
    return max(np.sum((y - terms @ coefficients) ** 2) / np.sum(y**2), 1e-12), int(rank) - 1, len(y) - int(rank)


def is_blank_with(cells: pd.Series, response: pd.Series) -> bool:
    """A setting is known for every run that was planned; a result is not."""
    return bool(cells.isna().mean() > 1 / 3 or (response.isna().sum() > 1 and cells[response.isna()].isna().all()))


def names_point_types(cells: pd.Series, settings: pd.DataFrame) -> bool:
    """As "centre", "factorial" and "axial" do, it only says how far a design's point lies from the middle."""
    if not is_balanced(settings):
        return False
    distance = (((settings - settings.median()) / settings.std()) ** 2).sum(axis=1).round(2)
    kinds = cells.groupby(distance)
    return bool(kinds.ngroups <= len(cells) / 3 and kinds.nunique().max() == 1)


def coded_copies(settings: pd.DataFrame) -> list[str]:
    """Columns such as −1, 0, 1 that only restate another column, which has the real amounts."""
    order = settings.rank().corr()
    low, high = settings.min(), settings.max()
    real = settings.columns[low >= 0]
    coded = settings.columns[(low < 0) & np.isclose(low, -high)]
    return [name for name in coded if (order[name][real] > 1 - 1e-9).any()]


def is_switch(levels: np.ndarray, unit: str) -> bool:
    """Two codes, between which there may be nothing to set."""
    return not unit and levels.tolist() in _TWO_CODES


def spans_decades(levels: np.ndarray) -> bool:
    """Levels such as 0.01, 0.1, 1 and 10, which were chosen by ratio."""
    low, high = levels[0], levels[-1]
    return bool(len(levels) > 2 and 0 < 100 * low <= high and np.median(levels) < (low * high**2) ** (1 / 3))


def mixtures(recipes: pd.DataFrame) -> list[Limit]:
    """Sets of factors that add up to the same total in every run."""
    values = recipes.dropna().to_numpy(float)
    count = values.shape[1]
    if count < 2 or len(np.unique(values, axis=0)) < 4:
        return []
    weights = np.linalg.lstsq(values, np.ones(len(values)))[0]
    neighbours = [np.arange(start, start + size) for size in range(2, count + 1) for start in range(count - size + 1)]
    free, limits = np.ones(count, bool), []
    for group in [*neighbours, np.flatnonzero(weights > weights.max() / 2)]:
        parts = values[:, group]
        totals = parts.sum(axis=1)
        if len(group) < 2 or not free[group].all() or parts.min() < 0:
            continue
        if np.ptp(totals) <= min(MIXTURE_TOLERANCE * totals.max(), np.ptp(parts, axis=0).min() / 20):
            total = float(f"{np.median(totals):.10g}")
            if np.ptp(totals) > 1e-9 * total:
                total = float(f"{totals.mean():.3g}")
            limits.append(Limit(dict.fromkeys(recipes.columns[group], 1), low=total, high=total))
            free[group] = False
    return limits
