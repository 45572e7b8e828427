"""The shapes that a feed's schedule may take. Each has some levels. Before it starts, a feed is at its lowest."""

from dataclasses import dataclass

import numpy as np

LAWS = ("constant", "linear", "exponential")
KNOTS = 9
_STRAIGHT = 0.04  # of the feed: a knot that is this near the line between its neighbours is no breakpoint


@dataclass(frozen=True)
class Knots:
    """Straight lines between levels, which stand at these shares of the way from the feed's start to the last row."""

    shares: np.ndarray

    least = 0.0

    @classmethod
    def even(cls, rows: int) -> "Knots":
        return cls(np.linspace(0, 1, min(KNOTS, rows)))

    def values(self, levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return np.interp(shares, self.shares, levels)

    def on_rows(self, rows: int) -> "Knots":
        last = max(rows - 1, 1)
        return Knots(np.unique(np.round(self.shares * last)) / last)

    def pruned(self, levels: np.ndarray, small: float) -> "Knots":
        """Without the knots that bend it too little to matter. A feed well under `small` is as good as none."""
        kept = list(range(len(levels)))

        def error(knot: int) -> float:
            rest = [each for each in kept if each != knot]
            return np.max(np.abs(np.interp(self.shares, self.shares[rest], levels[rest]) - levels) / (levels + small))

        while len(kept) > 2 and error(knot := min(kept[1:-1], key=error)) < _STRAIGHT:
            kept.remove(knot)
        return Knots(self.shares[kept])


@dataclass(frozen=True)
class Law:
    """One of LAWS, from its first level to its last."""

    name: str

    @property
    def least(self) -> float:
        """Its lowest level, as a share of a small feed."""
        return 1e-3 if self.name == "exponential" else 0.0

    @property
    def shares(self) -> np.ndarray:
        return np.linspace(0, 1, 1 if self.name == "constant" else 2)

    def values(self, levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
        if self.name == "exponential":
            return np.exp(np.interp(shares, self.shares, np.log(levels)))
        return np.interp(shares, self.shares, levels)
