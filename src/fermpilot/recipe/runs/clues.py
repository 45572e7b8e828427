"""What a column's name and values give away about its role in a runs table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fermpilot.recipe.factors import Limit, Response
from fermpilot.tables.columns import companion, name_key, unit_of
from fermpilot.tables.reading.clock import looks_like_times

PIPETTE_PREFIX = "pipette "
MIXTURE_TOLERANCE = 0.004  # 33.3 + 33.3 + 33.3 still makes 100

_BOOKKEEPING = re.compile(
    r"(rep|replicate|repeat|operator|initials|who|well|position|pttype|centerpt|pattern)(id|no|nr|number)?"
)
_STATISTIC = re.compile(r"(?i)(^|[\s_.])(sd|std|stdev|se|sem|cv|rsd|err|error|residual|predicted|fitted)($|[\s_.])")
_RESULT = re.compile(
    r"(?i)(?<![a-z])(tit(er|re)|yield|productivity|activity|biomass|dcw|cdw|od|cfu|growth|viability|purity|viscosity"
    r"|response|result|final|residual|mean|average|cost|y(?=\d*$))(?![a-z])"
)
_AMOUNT = re.compile(
    r"(?i)(?<![a-z])(tit(er|re)|yield|productivity|activity|biomass|dcw|cdw|od|cfu|viability|purity|viscosity"
    r"|concentration|cost)(?![a-z])"
)
_AMOUNT_UNIT = re.compile(r"(?i)[kmµμun]?(g|mol|i?u|cells|cfu)(/[mµμud]?[lg])?|[mµμun]M")
_SIGNED = re.compile(r"(?i)(?<![a-z])(log|ln|lg|delta|change|diff|difference|gain|net|shift|z|score)(?![a-z])|Δ")
_SETTING = re.compile(r"(?i)@|initial|start|inocul|induc|seed|set.?point|temp|time")
_KIND = re.compile(r"(?i)(?<![a-z])(strain|host|plasmid|vector|clone|construct|type|supplier|lot)(?![a-z])")
_DATE = re.compile(r"(?i)(?<![a-z])(date|datum|timestamp)$")
_TWO_CODES = ([0, 1], [1, 2], [-1, 1])


def is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def is_date(cells: pd.Series) -> bool:
    """Dates as text, or as numbers under a name such as "harvest date". Date syrup is an ingredient."""
    if not is_numeric(cells):
        return cells.dtype.kind == "M" or looks_like_times(cells) or bool(_DATE.search(str(cells.name)))
    return bool(_DATE.search(str(cells.name))) and not (cells < 100).any()


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name_key(name)))


def is_statistic(name: str) -> bool:
    """A spread, or some model's output. Se alone is selenium."""
    return bool(_STATISTIC.search(name)) and not re.match(r"Se(?![a-zA-Z])|(?i:residual[\s_.]+\w)", name)


def counts_rows(table: pd.DataFrame, name: str, others: Sequence[str]) -> bool:
    """1, 2, 3 … with no unit. In a uniform design's table of levels, the other columns hold the same numbers."""
    order = np.arange(1, len(table) + 1)
    if unit_of(table, name) or len(others) < 2 or len(table) < 5 or not np.array_equal(table[name], order):
        return False
    return table[others[0]].nunique() < len(table) or not _evenly_spaced(table[others[0]])


def is_plainly_result(table: pd.DataFrame, name: str) -> bool:
    """It has an SD, a count or a detection limit; or it is named like a result and its values are no set of levels."""
    if any(companion(table, name, kind) for kind in ("sd", "n", "below")):
        return True
    return named_as_result(name) and seldom_repeats(table[name]) and not _evenly_spaced(table[name])


def named_as_result(name: str) -> bool:
    return bool(_RESULT.search(name)) and not _SETTING.search(name)


def is_amount(response: Response, results: np.ndarray) -> bool:
    """Whether it can't be negative. That no result was is not enough: a logarithm or a profit may only look so."""
    named = _AMOUNT.search(response.name) or _AMOUNT_UNIT.fullmatch(response.unit or "")
    return bool(named and results.min() >= 0 and not _SIGNED.search(f"{response.name} {response.unit}"))


def seldom_repeats(cells: pd.Series) -> bool:
    """Settings come back to their levels; measurements hardly ever do."""
    return cells.nunique() > max(5, cells.count() / 2) or cells.nunique() == cells.count()


def looks_measured(table: pd.DataFrame, name: str, before: Sequence[str], response: str) -> bool:
    """Whether a numeric column between the columns `before` and the response is one more result."""
    cells = table[name]
    if is_plainly_result(table, name):
        return True
    if not seldom_repeats(cells) or _evenly_spaced(cells):
        return False
    made = table[list(before)].notna().all(axis=1)
    blank, unmeasured = cells[made].isna(), table[response][made].isna()
    blank_with_response = unmeasured.sum() > 1 and blank[unmeasured].all()
    stems = [re.sub(r"(\d+|[\s_.][a-cA-C])$", "", each) for each in (name, response)]
    is_replicate = stems[0] == stems[1] and len(stems[0]) > 1
    return bool(is_replicate or blank_with_response or blank.mean() > 1 / 3 or _varies_at_centre(table, name, before))


def coded_copies(settings: pd.DataFrame) -> list[str]:
    """Columns such as −1, 0, 1 that only restate another column, which has the real amounts."""
    order = settings.rank().corr()
    low, high = settings.min(), settings.max()
    real = settings.columns[low >= 0]
    coded = settings.columns[(low < 0) & np.isclose(low, -high)]
    return [name for name in coded if (order[name][real] > 1 - 1e-9).any()]


def names_categories(table: pd.DataFrame, name: str) -> bool:
    """Strain 2 is not halfway between strains 1 and 3."""
    return bool(_KIND.search(name)) and not unit_of(table, name) and bool((table[name].dropna() % 1 == 0).all())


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


def _evenly_spaced(cells: pd.Series) -> bool:
    gaps = np.diff(np.unique(cells.dropna()))
    return len(gaps) > 1 and bool(np.ptp(gaps) <= 0.05 * gaps.mean())


def _varies_at_centre(table: pd.DataFrame, name: str, before: Sequence[str]) -> bool:
    """A classical design's centre point is run again with every setting the same, so what differs was measured."""
    design = [column for column in before if is_numeric(table[column]) and 3 <= table[column].nunique() <= 5]
    if len(design) < 2 or design != list(before[: len(design)]):
        return False
    centre = table[name][(table[design] == table[design].median()).all(axis=1)]
    return len(centre) >= 3 and centre.nunique() > len(centre) / 2
