"""The models of Peng et al. (2014), refitted to its Table 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.data import ITURIN
from fermpilot.models.network.batch import Networks
from fermpilot.models.network.regressor import HIDDEN_SIZES
from fermpilot.models.network.training import ALGORITHMS, train
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.papers.iturin.printed import FACTORS, HIDDEN_UNITS, RANGES
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.study import Study
from fermpilot.tables.reading.reader import read_table

RESTARTS = 20
TYPICAL_NETWORKS = 200
SEARCH_EPOCHS = 200
LOW, HIGH = np.array(RANGES, float).T


@dataclass(frozen=True)
class Refit:
    """`chosen` is the paper's kind of network: the one that does best on the test runs. `typical` are not chosen.

    `search` has the lowest test RMSE of each algorithm and size. `fits` are this package's own, which never see the
    test runs.
    """

    study: Study
    tables: dict[str, pd.DataFrame]
    quadratic: Quadratic
    chosen: Networks
    typical: Networks
    search: pd.DataFrame
    fits: dict[str, Fit]

    def recipes(self, runs: str) -> np.ndarray:
        return self.tables[runs][list(FACTORS)].to_numpy(float)

    def titers(self, runs: str) -> np.ndarray:
        return self.tables[runs]["titer"].to_numpy(float)

    def outputs(self, networks: Networks, recipes: np.ndarray) -> np.ndarray:
        return _titers(networks, recipes, self.titers("training"))

    def predict(self, model: str, recipes: np.ndarray) -> np.ndarray:
        """By the paper's "quadratic" or its single "network"."""
        return self.quadratic.predict(recipes) if model == "quadratic" else self.outputs(self.chosen, recipes)[0]


def refit(seed: int, progress: Callable[[int, int], None] | None) -> Refit:
    factors = [Factor(name, *ends, unit="mg/L") for name, ends in zip(FACTORS, RANGES, strict=True)]
    study = Study(factors, [Response("titer", unit="U/mL")], seed=seed)
    training, test = read_table(ITURIN / "design_runs.csv"), read_table(ITURIN / "test_runs.csv")
    X, y = training[list(FACTORS)].to_numpy(float), training["titer"].to_numpy(float)
    scaled = (X - LOW) / (HIGH - LOW), (y - y.min()) / np.ptp(y)

    rng, hidden = np.random.default_rng(seed), np.repeat(HIDDEN_SIZES, RESTARTS)
    start, winners, search = Networks.random(len(FACTORS), hidden, rng), {}, {}
    for done, algorithm in enumerate(ALGORITHMS, 1):
        networks = train(start, *scaled, algorithm, epochs=SEARCH_EPOCHS)
        misses = _titers(networks, test[list(FACTORS)].to_numpy(float), y) - test["titer"].to_numpy(float)
        rmse = np.sqrt(np.mean(misses**2, axis=1))
        winners[algorithm] = networks.take(rmse.argmin(keepdims=True))
        search[algorithm] = rmse.reshape(-1, RESTARTS).min(axis=1)
        if progress:
            progress(done, len(ALGORITHMS))
    return Refit(
        study,
        {"training": training, "test": test},
        Quadratic(names=FACTORS).fit(X, y),
        winners["levenberg-marquardt"],
        train(Networks.random(len(FACTORS), np.full(TYPICAL_NETWORKS, HIDDEN_UNITS), rng), *scaled),
        pd.DataFrame(search, index=HIDDEN_SIZES).T,
        {model: study.fit(training, model) for model in ("network", "auto")},
    )


def _titers(networks: Networks, recipes: np.ndarray, training_titers: np.ndarray) -> np.ndarray:
    return training_titers.min() + np.ptp(training_titers) * networks.predict((recipes - LOW) / (HIGH - LOW))
