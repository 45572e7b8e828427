"""How near each tool gets to the best recipe of a simulated problem, and whether its interval holds the truth.

Every tool starts from fermpilot's first round of max(10, 2d + 2) runs, plans three rounds of 4, and recommends one
recipe. With --rough, the noise is 8% of the value and every round is shifted, with an SD of 5% of the response's range.
The truth for the interval is then at the first round's level, as the prediction is.
"""

import argparse
import time
import warnings
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.recipe_problems import REFERENCE, random_problem
from benchmarks.recipe_tools import TOOLS, unit_study

ROUNDS, ROUND_SIZE = 3, 4
ROUGH_NOISE, ROUGH_SHIFT = 0.08, 0.05


@cache
def first_round(factors, runs, seed):
    study = unit_study(factors, seed)
    return study.design(runs)[study.space.names].to_numpy()


def campaign(tool, problem, seed, rough):
    rng, shifts = np.random.default_rng(seed), []

    def measure(recipes):
        if not rough:
            return problem.measure(recipes, rng)
        shifts.append(ROUGH_SHIFT * problem.span * rng.standard_normal())
        return problem.value(recipes) * (1 + ROUGH_NOISE * rng.standard_normal(len(recipes))) + shifts[-1]

    X = first_round(problem.factors, problem.first_round, seed)
    y, rounds = measure(X), [1] * len(X)
    start = time.process_time()
    for number in range(2, 2 + ROUNDS):
        new = tool(X, y, rounds if rough else None, seed).suggest(ROUND_SIZE)
        X, y, rounds = np.vstack([X, new]), np.r_[y, measure(new)], rounds + [number] * ROUND_SIZE
    seconds = (time.process_time() - start) / ROUNDS
    recipe, interval = tool(X, y, rounds if rough else None, seed).recommend()
    truth = problem.value(recipe[None])[0] + (shifts[0] if rough else 0)
    holds = np.nan if interval is None else float(interval[0] <= truth <= interval[1])
    return {"regret": problem.regret(recipe), "interval holds": holds, "CPU s per round": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rough", action="store_true", help="more noise, and shifts between rounds")
    parser.add_argument("--random", action="store_true", help="a random problem per seed, instead of the reference 8")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.tools:
        tool = TOOLS[name]
        tool(first_round(3, 10, 0), np.arange(10.0), None, 0).suggest(1)  # imports are not timed
        rows = [
            {"problem": label} | campaign(tool, problem.shuffled(seed), seed, options.rough)
            for seed in range(options.seeds)
            for label, problem in ({"random": random_problem(seed)} if options.random else REFERENCE).items()
        ]
        results = pd.DataFrame(rows).set_index("problem")
        table = results.groupby("problem", sort=False).mean()
        table.loc["mean"], table.loc["standard error"] = results.mean(), results.sem()
        print(f"\n{name}, {options.seeds} seeds\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
