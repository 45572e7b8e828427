"""The feeds that are allowed at each step of the plan, and which rule sets each edge."""

from collections.abc import Sequence

from fermpilot.control.move import ActiveConstraint
from fermpilot.control.mpc.predictor import Bounds

Rule = tuple[
    ActiveConstraint, Sequence[float], Sequence[float]
]  # its name, and its lowest and highest feed at each step


class InputConstraints:
    """Starts from the hard limits and the largest change from `origin`, then narrows by each rule in turn.

    A rule gives way to those before it, so some plan always fits.
    """

    def __init__(
        self, origin: float, limits: tuple[float, float], largest_changes: list[float], rules: Sequence[Rule]
    ) -> None:
        self.origin, self.largest_changes = origin, largest_changes
        self._slack = 1e-7 * min(largest_changes[0], limits[1])  # the solver's rounding
        self.lows: list[float] = []
        self.highs: list[float] = []
        self._low_rule: ActiveConstraint = (
            "minimum feed" if origin - largest_changes[0] <= limits[0] else "largest move"
        )
        self._high_rule: ActiveConstraint = (
            "maximum feed" if origin + largest_changes[0] >= limits[1] else "largest move"
        )
        low = high = origin
        for step, change in enumerate(largest_changes):
            low, high = max(low - change, limits[0]), min(high + change, limits[1])
            for name, lows, highs in rules:
                if highs[step] < high:
                    high = max(highs[step], low)
                    self._high_rule = self._high_rule if step else name
                if lows[step] > low:
                    low = min(lows[step], high)
                    self._low_rule = self._low_rule if step else name
            self.lows.append(low)
            self.highs.append(high)

    def bounds(self) -> Bounds:
        lowest, highest = ([feed - self.origin for feed in edge] for edge in (self.lows, self.highs))
        return Bounds(self.largest_changes, lowest, highest)

    def nearest(self, wanted: Sequence[float]) -> list[float]:
        """`wanted`, moved inside. Every plan passes through here, whatever made it."""
        plan, feed = [], self.origin
        for want, change, low, high in zip(wanted, self.largest_changes, self.lows, self.highs, strict=True):
            feed = max(feed - change, min(feed + change, want))
            plan.append(feed := high if feed > high - self._slack else low if feed < low + self._slack else feed)
        return plan

    def binding(self, feed: float, wants_more: bool) -> ActiveConstraint | None:
        """The rule on whose edge the first feed lies."""
        if feed == self.highs[0] and (wants_more or feed > self.lows[0]):
            return self._high_rule
        return self._low_rule if feed == self.lows[0] else None
