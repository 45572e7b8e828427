"""What a first round finds: the active factors of a 12-run screen, and whether anything was learned.

A screen is the Plackett–Burman design for 11 factors, of which 2 to 4 have coefficients of 0.7 to 3 noise SDs.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import t

from benchmarks.recipe_problems import REFERENCE
from benchmarks.recipe_regret import first_round
from benchmarks.recipe_tools import Fermpilot, unit_study
from fermpilot.recipe.fitting.effects import run_effects
from fermpilot.recipe.runs.table import read_runs


def lenth(effects):
    """Whether each effect passes Lenth's margin of error."""
    sizes = np.abs(effects)
    pseudo_error = 1.5 * np.median(sizes[sizes < 2.5 * 1.5 * np.median(sizes)])
    return sizes > t.ppf(0.975, len(sizes) / 3) * pseudo_error


def screens(count):
    """The effects are those of `fit.effects()`, without the fit that looks for mistyped results."""
    study, rng = unit_study(11, 0), np.random.default_rng(1)
    plan = study.design(12, kind="plackett-burman")[study.space.names]
    coded, rows = 2 * plan.to_numpy() - 1, []
    for _ in range(count):
        slopes = (rng.permutation(11) < rng.integers(2, 5)) * rng.uniform(0.7, 3, 11) * rng.choice([-1, 1], 11)
        y = 50 + coded @ slopes + rng.standard_normal(12)
        found = run_effects(study, read_runs(study, plan.assign(y=y)), "y").set_index("term").loc[plan.columns]
        holds = (found["effect_low"] < 2 * slopes) & (2 * slopes < found["effect_high"])
        rows += zip(slopes != 0, found["active"], lenth(coded.T @ y), holds, strict=True)
    calls = pd.DataFrame(rows, columns=["active", "fermpilot", "Lenth", "holds"])
    for tool in ("fermpilot", "Lenth"):
        called = calls.groupby("active")[tool].mean()
        print(
            f"{tool} misses {1 - called[True]:.1%} of the active factors, and calls {called[False]:.1%} of the others"
        )
    print(f"The 95% interval holds the effect {calls['holds'].mean():.1%} of the time")


def first_rounds(seeds):
    rows = []
    for seed in range(seeds):
        for number, (name, problem) in enumerate(REFERENCE.items()):
            X, rng = first_round(problem.factors, problem.first_round, seed), np.random.default_rng([seed, number])
            results = problem.shuffled(seed).measure(X, rng), rng.normal(50, 5, len(X))
            real, noise = (Fermpilot(X, y, None, seed).fit.evidence.learned() for y in results)
            rows.append({"problem": name, "nothing was learned": not real, "pure noise passes": noise})
    table = pd.DataFrame(rows).groupby("problem", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screens", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    screens(options.screens)
    first_rounds(options.seeds)
