"""Which terms the runs can't tell apart, and the runs that would."""

from itertools import zip_longest

import numpy as np
import pandas as pd

from fermpilot._wording import counted, series
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.models.quadratic.terms import Alias
from fermpilot.recipe.answer import readable
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.design import separating_recipes
from fermpilot.report.page import Block, Section, Table

MOST_PARTNERS = 12


def varied_aliases(full: Quadratic) -> list[Alias]:
    """Without the terms of factors that were held."""
    varied = np.ptp(full.solution_.samples.X, axis=0) > 0
    held = [not varied[list(term)].all() for term in full.dropped_]
    return [alias for alias, is_held in zip_longest(full.aliases_, held) if not is_held]


def alias_section(fit: Fit, full: Quadratic) -> Section:
    """Twins share one row."""
    rows, shown = [], set[str]()
    for alias in varied_aliases(full):
        if alias.term not in shown:
            shown.update(alias.twins)
            how = "partly" if len(alias.partners) > 1 and not alias.twins else "wholly"
            rows.append((alias.term, how, series(alias.twins or alias.partners, MOST_PARTNERS) or "the residual"))
    caption = "The terms that the regression can't fit. If one is real, its effect shows in its partners."
    blocks: list[Block] = [Table(pd.DataFrame(rows, columns=["term", "aliased", "with"]), caption)] if rows else []
    if len(recipes := separating_recipes(fit.optimiser, full)):
        caption = "The fewest further runs that would separate the aliased terms."
        blocks.append(Table(readable(fit.study, fit.study.space.to_frame(recipes)), caption, "Separating runs"))
    summary = f"{counted(len(varied_aliases(full)), 'term')} that these runs can't tell from others"
    return Section("Aliases", blocks, folded=True, summary=summary)
