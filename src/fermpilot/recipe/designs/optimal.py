"""D- and I-optimal designs within any limits: the most exact coefficients, or the most exact predictions."""

import numpy as np

from fermpilot.errors import InputError
from fermpilot.recipe.designs.basis import TERMS, TermBasis, block_contrasts
from fermpilot.recipe.designs.exchange import LEAST_GAIN, RIDGE, Criterion, Exchange
from fermpilot.recipe.designs.request import Recipes, Request
from fermpilot.recipe.designs.space_filling import level_counts, level_positions
from fermpilot.recipe.space.feasible import Space

MAX_TERMS = 140
SPARE_RUNS = 4
SAMPLED, CANDIDATES = 1500, 600
TRIALS, TRIALS_WORK = 150, 1e7  # fewer trials once runs × (terms + blocks)² × trials passes this work
STAGES = 5
GRID = 20  # a continuous factor moves by twentieths of its range, unless a limit stops it


def d_optimal(request: Request) -> Recipes:
    return Recipes(_Search(request, "D").run())


def i_optimal(request: Request) -> Recipes:
    return Recipes(_Search(request, "I").run())


class _Search:
    """Runs are exchanged for candidates, which are corners and middles at first. Each stage's best design is refined
    one factor at a time, and its recipes join the candidates.
    """

    def __init__(self, request: Request, criterion: Criterion) -> None:
        self.request, self.space, self.rng = request, request.space, request.rng
        self.basis = TermBasis(self.space, self.space.sample(SAMPLED, self.rng), TERMS[request.terms])
        if (terms := len(self.basis.terms)) > MAX_TERMS:
            raise InputError(
                f"A {request.terms} model has {terms} terms here, and an optimal design can have up to {MAX_TERMS}. "
                "Screen the factors first, with linear terms."
            )
        earlier = self.basis.columns(np.vstack([np.empty((0, len(self.space.names))), *request.earlier]))
        past = np.repeat(np.arange(len(request.earlier)), [len(each) for each in request.earlier])
        known = np.linalg.matrix_rank(np.c_[earlier, np.eye(len(request.earlier))[past]]) if len(past) else 0
        needed = terms + len(request.earlier) + request.blocks - 1 - known
        self.count = request.count or needed + SPARE_RUNS
        if self.count < needed:
            raise InputError(
                f"To estimate the {terms} terms of a {request.terms} model, this design needs {needed} recipes, and "
                f"there is room for {self.count} beside any control and replicates. Ask for more runs, or for fewer "
                f"terms: {', '.join(TERMS)}."
            )
        blocks = np.arange(self.count) % request.blocks
        contrasts = block_contrasts(np.r_[past, len(request.earlier) + blocks])
        given = np.hstack([earlier, contrasts[: len(past)]])
        self.exchange = Exchange(criterion, blocks, contrasts[len(past) :], given.T @ given)

    def run(self) -> np.ndarray:
        candidates, designs = self._first_candidates(), []
        trials = int(np.clip(TRIALS_WORK / (self.count * self.exchange.given.size), 1, TRIALS))
        stages = min(STAGES, trials)
        for _ in range(stages):
            designs.append(self._refined(self._best_among(candidates, trials // stages)))
            candidates = np.unique(np.vstack([candidates, designs[-1]]), axis=0)
        best = max(designs, key=self._merit)
        if np.linalg.eigvalsh(self.exchange.information(self.basis.columns(best)))[0] < 10 * RIDGE:
            raise InputError(f"These levels can't show every term of a {self.request.terms} model. Allow more levels.")
        return best

    def _merit(self, design: np.ndarray) -> float:
        return self.exchange.merit(self.basis.columns(design))

    def _first_candidates(self) -> np.ndarray:
        space, levels = self.space, self.request.levels
        counts = level_counts(space, levels or (3 if self.request.terms == "quadratic" else 2))
        table = np.unique(self.rng.integers(counts, size=(4 * CANDIDATES, len(counts))), axis=0)
        points = space.from_unit(level_positions(space, self.rng.permutation(table)[:CANDIDATES] + 1, counts))
        if space.is_box:
            return np.unique(points, axis=0)
        # From far outside, the nearest recipe is a corner. Halfway between two corners lie edges and faces.
        far = points[self.rng.integers(len(points), size=CANDIDATES // 4)]
        far = space.repair(far + ~space.categorical * (space.high - space.low) * self.rng.normal(0, 3, far.shape))
        corners = np.unique(far, axis=0)
        one, other = self.rng.choice(corners, (2, CANDIDATES // 4))
        between = space.repair(np.where(space.categorical, one, (one + other) / 2))
        return np.unique(np.vstack([points, corners, between, space.sample(self.count, self.rng)]), axis=0)

    def _best_among(self, candidates: np.ndarray, trials: int) -> np.ndarray:
        """Each trial draws a third of the best design's runs anew."""
        columns = self.basis.columns(candidates)
        best, highest = self.rng.integers(len(candidates), size=self.count), -np.inf
        for _ in range(trials):
            drawn = self.rng.integers(len(candidates), size=self.count)
            found = self.exchange.improve(columns, np.where(self.rng.random(self.count) < 1 / 3, drawn, best))
            if (merit := self.exchange.merit(columns[found])) > highest:
                best, highest = found, merit
        return candidates[best]

    def _refined(self, design: np.ndarray) -> np.ndarray:
        own = np.arange(self.count)
        while True:
            nearby = np.vstack([design, _neighbours(self.space, np.unique(design, axis=0), self.request.levels)])
            nearby = np.vstack([design, nearby[self.exchange.shortlist(self.basis.columns(nearby), own)]])
            moved = nearby[self.exchange.improve(self.basis.columns(nearby), own)]
            if self._merit(moved) < self._merit(design) + 5 * LEAST_GAIN:
                return max(design, moved, key=self._merit)
            design = moved


def _neighbours(space: Space, points: np.ndarray, levels: int | None) -> np.ndarray:
    """The points with one factor changed: to each of its few levels, or to its ends, its middle or a little aside."""
    unit, counts, moved = space.to_unit(points), level_counts(space, levels or GRID + 1), []
    for column, count in enumerate(counts):
        if space.categorical[column] or count <= 5:
            targets = np.tile(level_positions(space, np.arange(1, count + 1)[:, None], counts)[:, [column]], len(unit))
        else:
            nearest = np.round(unit[:, column] * (count - 1)) + np.array([[-3], [-1], [1], [3]])
            targets = np.vstack([nearest, np.tile([[0], [count // 2], [count - 1]], len(unit))]) / (count - 1)
        changed = np.tile(unit, (len(targets), 1))
        changed[:, column] = targets.ravel().clip(0, 1)
        moved.append(changed)
    return np.unique(space.from_unit(np.unique(np.vstack(moved), axis=0)), axis=0)
