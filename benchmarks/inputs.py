"""Simulated inputs of any size for timing, on which nothing was tuned."""

import numpy as np
import pandas as pd

from fermpilot.simulation.plants import PENICILLIN


def runs_table(runs: int) -> pd.DataFrame:
    rng = np.random.default_rng([runs, 81])
    x = rng.random((runs, 5))
    titer = 30 * np.sin(2.2 * x[:, 0] + 0.4) * x[:, 1] / (0.2 + x[:, 1]) - 14 * (x[:, 2] - 0.6) ** 2 + 3 * x[:, 3] + 10
    factors = pd.DataFrame(x * [40, 8, 3, 12, 2] + [10, 1, 5, 25, 0], columns=["glucose", "peptone", "pH", "T", "Mg"])
    return factors.assign(titer=titer + rng.normal(0, 0.8, runs)).round(2)


def batches_table(batches: int) -> pd.DataFrame:
    return PENICILLIN.batches(batches, seed=8100 + batches, assay_every=3).round(4)
