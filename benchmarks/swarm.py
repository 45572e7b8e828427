"""Tuning an LS-SVM by particle swarm, beside pyswarms and Nelder–Mead with scikit-learn's KernelRidge.

All three predict the next biomass of simulated lysozyme batches from two past assays and two past feeds, and
minimise Eq. 9's error on nine left-out groups of batches. Every choice is then scored by exact solves.
The peers refit at each evaluation, and fermpilot caches one factorisation for each σ: the ratios measure that caching.
"""

import contextlib
import tempfile
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from sklearn.kernel_ridge import KernelRidge

from fermpilot.models.lssvm.regressor import LSSVM
from fermpilot.simulation.plants import LYSOZYME

LOW, HIGH = np.log([1e-3, 0.01]), np.log([2000, 100])
PARTICLES, ITERATIONS, TIMED_ITERATIONS = 20, 150, 3


def lagged(batches, seed):
    """72 rows a batch. The first row's older lags repeat the first sample."""
    table = LYSOZYME.batches(batches, seed)
    y, u = (table[name].to_numpy().reshape(batches, -1) for name in ("biomass", "feed"))
    older = np.maximum(np.arange(72) - 1, 0)
    X = np.stack([y[:, :-1], y[:, older], u[:, :-1], u[:, older]], axis=-1).reshape(-1, 4)
    return (X - X.mean(0)) / X.std(0), y[:, 1:].ravel(), np.repeat(np.arange(batches) % 9, 72)


def kernel_ridge(X, y, new, C, sigma):
    ridge = KernelRidge(alpha=1 / C, kernel="rbf", gamma=sigma**-2)
    return ridge.fit(X, y - y.mean()).predict(new) + y.mean()


def exact_lssvm(X, y, new, C, sigma):
    def kernel(a):
        return np.exp(-((a[:, None] - X) ** 2).sum(2) / sigma**2)

    system = np.block(
        [[np.zeros((1, 1)), np.ones((1, len(y)))], [np.ones((len(y), 1)), kernel(X) + np.eye(len(y)) / C]]
    )
    solution = np.linalg.solve(system, np.append(0, y))
    return solution[0] + kernel(new) @ solution[1:]


def left_out_error(predict, data, C, sigma):
    X, y, groups = data
    folds = [groups == group for group in np.unique(groups)]
    return np.concatenate([np.abs(predict(X[~f], y[~f], X[f], C, sigma) / y[f] - 1) for f in folds]).mean()


def timed(work: Callable):
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def tuned(data):
    X, y, groups = data
    return LSSVM().fit(X, y, groups=groups, relative_to=y)


def pyswarms_seconds(cost):
    # pyswarms writes a log file into the working folder.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
        from pyswarms.single import GlobalBestPSO

        np.random.seed(0)  # noqa: NPY002 (pyswarms draws from the global generator)
        swarm = GlobalBestPSO(PARTICLES, 2, {"c1": 1.5, "c2": 1.7, "w": 0.65}, bounds=(LOW, HIGH))
        _, seconds = timed(lambda: swarm.optimize(lambda p: np.array([*map(cost, p)]), TIMED_ITERATIONS, verbose=False))
    return seconds * ITERATIONS / TIMED_ITERATIONS


def main():
    data = lagged(9, seed=0)
    model, seconds = timed(lambda: tuned(data))

    def cost(position):
        return left_out_error(kernel_ridge, data, *np.exp(position))

    def simplex(cost, start):
        options = {"xatol": 0.05, "initial_simplex": start - np.array([[0, 0], [2, 0], [0, 1]])}
        return minimize(cost, start, method="Nelder-Mead", bounds=np.c_[LOW, HIGH], options=options)

    peer, peer_seconds = timed(lambda: simplex(cost, np.log([100, 3])))
    swarm_seconds = pyswarms_seconds(cost)
    chosen = np.log([model.C_, model.sigma_])
    exact = simplex(lambda position: left_out_error(exact_lssvm, data, *np.exp(position)), np.clip(chosen, LOW, HIGH))
    print(f"648 rows: {seconds:.2f} s, C = {model.C_:.4g}, sigma = {model.sigma_:.3g}")
    print(f"  left-out error {model.left_out_error_:.5f}; the best of exact solves {exact.fun:.5f}")
    print(
        f"  Nelder-Mead: {peer_seconds:.1f} s ({peer_seconds / seconds:.1f}x), error {peer.fun:.5f}, {peer.nfev} fits"
    )
    print(
        f"  pyswarms: {swarm_seconds:.0f} s ({swarm_seconds / seconds:.0f}x), "
        f"extrapolated from {PARTICLES * TIMED_ITERATIONS} of {PARTICLES * ITERATIONS} evaluations"
    )
    for batches in (90, 900):
        data = lagged(batches, seed=0)
        tracemalloc.start()
        model, seconds = timed(lambda data=data: tuned(data))
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{len(data[1]):,} rows: {seconds:.1f} s, {megabytes:.0f} MB, error {model.left_out_error_:.5f}")


if __name__ == "__main__":
    main()
