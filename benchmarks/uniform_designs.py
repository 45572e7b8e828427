"""The uniform design search, beside the best known designs and SciPy's optimised Latin hypercube.

The data folder holds uniform_designs_best_known.csv: runs, factors, levels and cd2, the squared centred discrepancy.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

from fermpilot import uniform_design


def ours(runs, factors, levels, seed):
    return (uniform_design(runs, factors, levels, seed) - 0.5) / levels


def scipy_hypercube(runs, factors, levels, seed):
    return qmc.LatinHypercube(factors, scramble=False, optimization="random-cd", rng=seed).random(runs)


def score(name, search, sizes, seed):
    began = time.process_time()
    found = [qmc.discrepancy(search(*size, seed)) for size in sizes[["runs", "factors", "levels"]].to_numpy().tolist()]
    seconds = (time.process_time() - began) / len(sizes)
    gaps = np.array(found) / sizes.cd2.to_numpy() - 1
    print(
        f"{name}: of {len(sizes)} sizes, {np.mean(gaps < 1e-9):.0%} match or beat the best known and "
        f"{np.mean(gaps < -1e-9):.0%} beat it; worst gap {gaps.max():.2%}; {seconds:.2f} CPU s a size"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sizes = pd.read_csv(arguments.data / "uniform_designs_best_known.csv")
    uniform_design(3, 2)  # compiles the search
    score("fermpilot", ours, sizes, arguments.seed)
    score("SciPy, where levels = runs", scipy_hypercube, sizes[sizes.runs == sizes.levels], arguments.seed)


if __name__ == "__main__":
    main()
