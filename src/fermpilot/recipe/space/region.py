"""The geometry beneath the feasible space: a box cut by linear limits, with values on a grid."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

TOLERANCE = 1e-10
EXACT_REPAIRS = 12  # an integer program takes milliseconds, so a large batch borrows neighbours after this many


def tidy(values: np.ndarray) -> np.ndarray:
    """Twelve significant digits, so that 303 × 0.1 is 30.3."""
    return significant(values, 12)


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    places = digits - 1 - np.floor(np.log10(np.where(np.abs(values) > 1e-200, np.abs(values), 1)))
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return np.round(values * up / down) * down / up + 0.0


@dataclass(frozen=True)
class Region:
    """low ≤ x ≤ high and lower ≤ weights · x ≤ upper, with x = origin + k × step where `stepped`.

    A column that is `listed` has only those values, and its `step` is the least between them.
    Elsewhere `step` is only the preferred rounding, and gives way to a limit that needs more digits.
    Each row of `weights` is scaled so that its sum is at most about 1 in size.
    """

    low: np.ndarray
    high: np.ndarray
    origin: np.ndarray
    step: np.ndarray
    stepped: np.ndarray
    weights: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    listed: dict[int, np.ndarray]

    @property
    def span(self) -> np.ndarray:
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def within(self, column: int, low: float, high: float) -> Self:
        """With one column's range narrowed to its values from `low` to `high`. If it has none, its ends cross."""
        low, high = max(low, self.low[column]), min(high, self.high[column])
        listed, origin, step = self.listed, self.origin[column], self.step[column]
        if column in listed:
            values = listed[column][(listed[column] >= low - 1e-9 * step) & (listed[column] <= high + 1e-9 * step)]
            listed, low, high = listed | {column: values}, values.min(initial=np.inf), values.max(initial=-np.inf)
        elif self.stepped[column] and low <= high and self.low[column] < self.high[column]:
            steps = np.array([np.ceil((low - origin) / step - 1e-9), np.floor((high - origin) / step + 1e-9)])
            low, high = tidy(origin + steps * step)
        here = np.arange(len(self.low)) == column
        return replace(self, low=np.where(here, low, self.low), high=np.where(here, high, self.high), listed=listed)

    def holding(self, column: int, value: float) -> Self:
        """With one column at this value, on its steps or not."""
        low, high = np.where(np.arange(len(self.low)) == column, value, [self.low, self.high])
        listed = {each: values for each, values in self.listed.items() if each != column}
        return replace(self, low=low, high=high, listed=listed)

    def meets_limits(self, points: np.ndarray) -> np.ndarray:
        return self._shortfall(points @ self.weights.T) <= TOLERANCE

    def round(self, points: np.ndarray) -> np.ndarray:
        on_grid = self.origin + np.round((points - self.origin) / self.step) * self.step
        on_grid[np.abs(on_grid) < 1e-6 * self.step] = 0
        inside = np.clip(tidy(on_grid), self.low, self.high)
        for column, values in self.listed.items():
            inside[..., column] = values[np.abs(points[..., [column]] - values).argmin(axis=-1)]
        return np.where(points <= self.low, self.low, np.where(points >= self.high, self.high, inside))

    def repair(self, points: np.ndarray) -> np.ndarray:
        """Near points that meet every limit as rounded. All NaN if there is none."""
        repaired = self.round(points)
        # An earlier repair may have needed more digits than the usual rounding keeps.
        printable = (repaired == points) | (~self.stepped & (tidy(points) == np.clip(points, self.low, self.high)))
        finished = ~self.meets_limits(repaired) & printable.all(axis=1) & self.meets_limits(points)
        repaired[finished] = tidy(points[finished]).clip(self.low, self.high)
        broken = np.flatnonzero(~self.meets_limits(repaired))
        if broken.size:
            targets = np.array([self._project(point, self.low, self.high) for point in points[broken]])
            repaired[broken] = self._nudge(self.round(targets), targets)
            self._solve_remaining(repaired, points)
        return repaired

    def wander(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Spread feasible points evenly by hit-and-run.

        Each direction is the difference of two points, so it keeps a mixture's sum and suits a thin region.
        """
        free = self.upper > self.lower
        rows = np.vstack([np.diag(1 / self.span), self.weights[free]])
        lower, upper = np.r_[self.low / self.span, self.lower[free]], np.r_[self.high / self.span, self.upper[free]]
        points = 0.9 * points + 0.1 * points.mean(axis=0)
        for _ in range(20 + 5 * len(self.low)):
            direction = points[rng.permutation(len(points))] - points[rng.permutation(len(points))]
            here, rate = points @ rows.T, direction @ rows.T
            rate[np.abs(rate) < 1e-7] = np.nan
            ends = np.stack([(lower - here) / rate, (upper - here) / rate])
            back = np.fmax.reduce(ends.min(axis=0), axis=1)
            forth = np.fmin.reduce(ends.max(axis=0), axis=1)
            points = points + np.nan_to_num(back + rng.random(len(points)) * (forth - back))[:, None] * direction
        return points

    def _shortfall(self, sums: np.ndarray) -> np.ndarray:
        return np.abs(sums - np.clip(sums, self.lower, self.upper)).sum(axis=-1)

    def _project(self, point: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The nearest point within the limits, steps aside; `point` itself if there is none."""
        import daqp

        sums = self.weights @ point
        move, _, status, _ = daqp.solve(
            np.eye(len(point)),
            np.zeros(len(point)),
            self.weights * self.span,
            np.concatenate([(high - point) / self.span, np.minimum(self.upper - sums, 1e30)]),
            np.concatenate([(low - point) / self.span, np.maximum(self.lower - sums, -1e30)]),
            primal_tol=TOLERANCE / 100,
        )
        return np.clip(point + move * self.span, low, high) if status > 0 else point

    def _nudge(self, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Undo what rounding broke, by moving one factor at a time: by a step, or by what a limit lacks."""
        for _ in range(2 + len(self.low)):
            rows = np.flatnonzero(~self.meets_limits(points))
            if not rows.size:
                break
            here, sums = points[rows], points[rows] @ self.weights.T
            excess = sums - np.clip(sums, self.lower, self.upper)
            worst = np.abs(excess).argmax(axis=1)
            leverage = np.where(self.weights[worst] == 0, np.inf, self.weights[worst])
            cure = excess[np.arange(len(rows)), worst, None] / leverage
            moved = self.round(np.stack([self._next(here, -1), self._next(here, 1), here - cure], axis=1))
            left = self._shortfall(sums[:, None, None] + (moved - here[:, None])[..., None] * self.weights.T)
            distance = (np.abs(moved - targets[rows, None]) - np.abs(here - targets[rows])[:, None]) / self.span
            cost = np.where(left < self._shortfall(sums)[:, None, None] - TOLERANCE, left + 1e-6 * distance, np.inf)
            side, factor = np.divmod(cost.reshape(len(rows), -1).argmin(axis=1), len(self.low))
            helps = np.isfinite(cost).any(axis=(1, 2))
            if not helps.any():
                break
            points[rows[helps], factor[helps]] = moved[helps, side[helps], factor[helps]]
        return points

    def _next(self, points: np.ndarray, direction: int) -> np.ndarray:
        moved = points + direction * self.step
        for column, values in self.listed.items():
            moved[:, column] = values.take(np.searchsorted(values, points[:, column]) + direction, mode="clip")
        return moved

    def _solve_remaining(self, points: np.ndarray, targets: np.ndarray) -> None:
        """Let the continuous factors take up the rest; failing that, solve for the steps exactly."""
        if not self.stepped.all():
            for row in np.flatnonzero(~self.meets_limits(points)):
                points[row] = self._settle(points[row])
        for row in np.flatnonzero(~self.meets_limits(points))[:EXACT_REPAIRS]:
            points[row] = self._nearest_on_grid(targets[row])
        good = self.meets_limits(points)
        for row in np.flatnonzero(~good):
            distance = np.abs((points[good] - targets[row]) / self.span).sum(axis=1)
            points[row] = points[good][distance.argmin()] if good.any() else np.nan

    def _settle(self, point: np.ndarray) -> np.ndarray:
        low, high = np.where(self.stepped, point, self.low), np.where(self.stepped, point, self.high)
        exact = self._project(point, low, high)
        rounded = self.round(exact)
        return np.where(np.abs(exact - rounded) < 1e-13 * self.span, rounded, np.clip(tidy(exact), low, high))

    def _nearest_on_grid(self, target: np.ndarray) -> np.ndarray:
        """Minimise Σ t with |x − target| ≤ t × span, over x = low + moves · k, with whole k where stepped.

        A column has one k, which counts its steps; a listed one has a k of 0 or 1 for each value, and they add up to 1.
        """
        from scipy.linalg import block_diag
        from scipy.optimize import Bounds, LinearConstraint, milp

        d = len(target)
        lengths = [self.listed[i] - self.low[i] if i in self.listed else self.step[[i]] for i in range(d)]
        moves, owner = block_diag(*lengths), np.repeat(np.arange(d), [len(each) for each in lengths])
        most = np.where(np.isin(owner, list(self.listed)), 1, ((self.high - self.low) / self.step + 1e-9)[owner])
        unit_moves, offset = moves / self.span[:, None], (target - self.low) / self.span
        sums, finest = self.weights @ self.low, 1e4  # the solver's tolerance is absolute, and coarser than ours
        rows = np.vstack([finest * self.weights @ moves, *(owner == column for column in self.listed)])
        lower, upper = (np.r_[finest * (end - sums), np.ones(len(self.listed))] for end in (self.lower, self.upper))
        solution = milp(
            np.r_[np.zeros(len(owner)), np.ones(d)],
            integrality=np.r_[self.stepped[owner], np.zeros(d)],
            bounds=Bounds(0, np.r_[most, np.full(d, np.inf)]),
            constraints=[
                LinearConstraint(np.pad(rows, ((0, 0), (0, d))), lower, upper),
                LinearConstraint(np.block([[unit_moves, np.eye(d)], [-unit_moves, np.eye(d)]]), np.r_[offset, -offset]),
            ],
            options={"node_limit": 2000, "mip_rel_gap": 0.2},
        )
        if solution.x is None:
            return np.full(d, np.nan)
        return self._settle(self.round(self.low + moves @ solution.x[:-d]))
