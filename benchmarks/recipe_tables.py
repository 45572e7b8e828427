"""The default model on real experiments: leave-one-out error on published tables, and the iturin test runs.

DATA is a folder with experiments/<table>.csv (factors first, the response last) and experiments_baseline_rmse.csv,
which has each table's leave-one-out RMSE by least squares and by BoTorch.
"""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

import fermpilot as fp


def study_of(table, factors, response):
    return fp.Study(
        [fp.Factor(name, table[name].min(), table[name].max()) for name in factors], [fp.Response(response)]
    )


def score(predicted, measured):
    """The RMSE, and how many of the measured values lie within their intervals."""
    mean, low, high = predicted.iloc[:, -3:].to_numpy().T
    return np.sqrt(np.mean((mean - measured) ** 2)), int(np.sum((low <= measured) & (measured <= high)))


def leave_one_out(table):
    study = study_of(table, table.columns[:-1], table.columns[-1])
    predicted = pd.concat(study.fit(table.drop(row)).predict(table.loc[[row]], interval="run") for row in table.index)
    return *score(predicted, table.iloc[:, -1].to_numpy()), len(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    results = pd.read_csv(folder / "experiments_baseline_rmse.csv", index_col="table")
    scores = [leave_one_out(fp.read_table(folder / "experiments" / f"{name}.csv")) for name in results.index]
    results[["fermpilot", "inside", "runs"]] = scores
    print(results.round(4).to_string())
    for peer in ("least_squares", "botorch"):
        print(f"Geometric mean of the ratio to {peer}: {np.exp(np.log(results.fermpilot / results[peer]).mean()):.3f}")
    print(f"Left-out runs inside their 95% interval: {results.inside.sum() / results.runs.sum():.1%}")

    iturin = Path(str(files("fermpilot") / "data" / "iturin"))
    runs, tests = fp.read_table(iturin / "design_runs.csv"), fp.read_table(iturin / "test_runs.csv")
    fit = study_of(runs, ["Asn", "Glu", "Pro"], "titer").fit(runs)
    rmse, inside = score(fit.predict(tests, interval="run"), tests.titer.to_numpy())
    print(f"Iturin test runs: RMSE {rmse:.0f} U/mL, and {inside} of {len(tests)} inside the 95% interval for a run")


if __name__ == "__main__":
    main()
