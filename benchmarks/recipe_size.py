"""The default model on large simulated studies: CPU time, and error on recipes that were not run."""

import argparse
import time

import numpy as np

from benchmarks.recipe_problems import FAMILIES
from benchmarks.recipe_tools import Fermpilot

SIZES = [(60, 8), (300, 15), (500, 30)]
ACTIVE_FACTORS, NOISE_SHARE = 6, 0.1


def measure(runs, factors):
    rng = np.random.default_rng(0)
    value = FAMILIES[0](rng, ACTIVE_FACTORS)
    X, unseen = rng.random((runs, factors)), rng.random((500, factors))
    truth = value(unseen[:, :ACTIVE_FACTORS])
    y = value(X[:, :ACTIVE_FACTORS]) + NOISE_SHARE * truth.std() * rng.standard_normal(runs)
    start = time.process_time()
    tool = Fermpilot(X, y, None, 0)
    fitted = time.process_time()
    tool.recommend(), tool.suggest(4)
    done = time.process_time()
    predicted = tool.fit.predict(tool.fit.study.space.to_frame(unseen))
    error = np.sqrt(np.mean((predicted.y - truth) ** 2)) / truth.std()
    holds = np.mean((predicted.y_low <= truth) & (truth <= predicted.y_high))
    print(
        f"{runs} runs × {factors} factors: fit {fitted - start:.1f} s, best and 4 suggestions {done - fitted:.1f} s, "
        f"RMSE {error:.2f} of the response's SD, interval holds {holds:.0%}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-runs", type=int, default=500)
    most = parser.parse_args().most_runs
    for size in SIZES:
        if size[0] <= most:
            measure(*size)
