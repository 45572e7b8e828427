"""Training 2,000 3-7-1 networks on the iturin runs by Levenberg–Marquardt, beside SciPy's `least_squares`.

Both start from the same weights and stop at the paper's goal. SciPy gets an analytic Jacobian. Its trust-region
method is used, since MINPACK's refuses fewer residuals than parameters.
"""

import time

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.special import expit

from fermpilot.data import ITURIN
from fermpilot.models.network.batch import Networks
from fermpilot.models.network.training import GOAL, train

COUNT, HIDDEN = 2000, 7


def scipy_network(start, X, y):
    inputs = np.column_stack([X, np.ones(len(X))])

    def hidden(theta):
        return expit(inputs @ theta[: -1 - HIDDEN].reshape(-1, HIDDEN))

    def residuals(theta):
        return hidden(theta) @ theta[-1 - HIDDEN : -1] + theta[-1] - y

    def jacobian(theta):
        a = hidden(theta)
        slopes = a * (1 - a) * theta[-1 - HIDDEN : -1]
        return np.hstack([(inputs[:, :, None] * slopes[:, None]).reshape(len(y), -1), a, inputs[:, -1:]])

    def stop_at_goal(intermediate_result):
        if 2 * intermediate_result.cost / len(y) <= GOAL:
            raise StopIteration

    return least_squares(residuals, start, jacobian, callback=stop_at_goal).x


def main():
    runs = pd.read_csv(ITURIN / "design_runs.csv").to_numpy()[:, :4]
    scaled = (runs - runs.min(axis=0)) / np.ptp(runs, axis=0)
    X, y = scaled[:, :3], scaled[:, 3]
    start = Networks.random(3, np.full(COUNT, HIDDEN), np.random.default_rng(0))
    trainers = {
        "fermpilot": lambda: train(start, X, y),
        "SciPy": lambda: Networks(np.array([scipy_network(each, X, y) for each in start.parameters]), start.units),
    }
    seconds = {}
    for name, trainer in trainers.items():
        began = time.process_time()
        trained = trainer()
        seconds[name] = time.process_time() - began
        reached = np.mean(np.mean((trained.predict(X) - y) ** 2, axis=1) <= GOAL)
        print(f"{name}: {seconds[name]:.2f} CPU s, {reached:.1%} reach the goal")
    print(f"{seconds['SciPy'] / seconds['fermpilot']:.0f} times as fast")


if __name__ == "__main__":
    main()
