"""What a recipe costs: Σ price × amount. It is computed, and needs no model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Component, Factor, Limit, Response, category_key

COST = "cost"


class Cost:
    """It answers as a fitted regressor does, about points in the user's units."""

    def __init__(self, factors: Sequence[Factor], fixed: Sequence[Component]) -> None:
        self._factors = factors
        self._constant = sum(each.amount * (each.price or 0) for each in fixed)
        self._flat = {each.name: each.price for each in factors if not isinstance(each.price, Mapping | None)}
        self._by_category = {
            column: _category_prices(each, each.price, factors)
            for column, each in enumerate(factors)
            if isinstance(each.price, Mapping)
        }

    def predict(self, points: np.ndarray) -> np.ndarray:
        total = self._constant + points @ np.array([self._flat.get(each.name, 0) for each in self._factors], float)
        for column, (chooser, prices) in self._by_category.items():
            total += prices[points[:, chooser].astype(int)] * (1 if column == chooser else points[:, column])
        return total

    def interval(self, points: np.ndarray, kind: str = "mean") -> tuple[np.ndarray, np.ndarray]:
        return self.predict(points), self.predict(points)

    def limits(self, response: Response) -> list[Limit]:
        """The response's bounds, where they are linear in the factors."""
        if self._by_category or not response.is_bounded or not any(self._flat.values()):
            return []
        low, high = (None if end is None else end - self._constant for end in (response.low, response.high))
        return [Limit(self._flat, low, high)]


def _category_prices(priced: Factor, prices: Mapping[str, float], factors: Sequence[Factor]) -> tuple[int, np.ndarray]:
    """The column of the factor whose categories the prices go by, and the prices in their order."""
    given = {category_key(name): price for name, price in prices.items()}
    choosers = [
        each
        for each in ([priced] if priced.is_categorical else factors)
        if given.keys() == {category_key(name) for name in each.categories}
    ]
    if len(choosers) != 1:
        raise InputError(f"The prices of {priced.name} must name every category of one factor, not {list(prices)}.")
    return factors.index(choosers[0]), np.array([given[category_key(name)] for name in choosers[0].categories], float)
