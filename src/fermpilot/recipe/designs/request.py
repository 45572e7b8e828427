"""What every kind of design is asked for, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fermpilot.recipe.space.feasible import Space


@dataclass(frozen=True)
class Request:
    """`count` recipes, or else the design's usual number. `levels` is the number of values of each numeric factor.

    An optimal design also heeds the `terms` to estimate, that recipe i will be in block i mod `blocks`, and the
    recipes of each `earlier` block.
    """

    space: Space
    count: int | None
    levels: int | None
    rng: np.random.Generator
    terms: str = "quadratic"
    blocks: int = 1
    earlier: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True)
class Recipes:
    """If there are fewer than were asked for, they are repeated. `moved` marks those that a limit took off a table."""

    points: np.ndarray
    moved: np.ndarray | bool = False


Design = Callable[[Request], Recipes]
