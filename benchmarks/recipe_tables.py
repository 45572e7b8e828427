"""The default model and its peers on real experiments: leave-one-out on published tables, and iturin's test runs.

DATA is a folder with experiments/<table>.csv: factors first, the response last. Any with blocks or words is skipped.
Least squares fits the full quadratic where the runs allow, and otherwise a plane. BoTorch uses its default GP.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import PolynomialFeatures

import fermpilot as fp
from benchmarks.recipe_tools import BoTorch
from fermpilot.data import ITURIN


def fermpilot(table, fitted, new):
    """The predictions for the rows `new`, and the ends of their 95% intervals for a run."""
    factors = [fp.Factor(name, table[name].min(), table[name].max()) for name in table.columns[:-1]]
    fit = fp.Study(factors, [fp.Response(table.columns[-1])]).fit(fitted)
    return fit.predict(new, interval="run").iloc[:, -3:].to_numpy()


def unit(table, rows):
    return ((rows - table.min()) / (table.max() - table.min()))[table.columns[:-1]].to_numpy(float)


def least_squares(table, fitted, new):
    terms = PolynomialFeatures(2)
    if terms.fit(unit(table, table)).n_output_features_ >= len(table):
        terms = PolynomialFeatures(1)
    X, new = (terms.fit_transform(2 * unit(table, rows) - 1) for rows in (fitted, new))
    return new @ np.linalg.lstsq(X, fitted[table.columns[-1]].to_numpy(float))[0][:, None]


def botorch(table, fitted, new):
    import torch

    model = BoTorch(unit(table, fitted), fitted[table.columns[-1]].to_numpy(float), None, 0).model
    return model.posterior(torch.tensor(unit(table, new))).mean.detach().numpy()


def scores(table, splits):
    """Each tool's RMSE over these (fitted, new) pairs, and how many results lie inside fermpilot's intervals."""
    measured = np.concatenate([new[table.columns[-1]] for _, new in splits])
    tools = (fermpilot, least_squares, botorch)
    predicted = {tool.__name__: np.vstack([tool(table, *split) for split in splits]) for tool in tools}
    _, low, high = predicted["fermpilot"].T
    errors = {name: np.sqrt(np.mean((each[:, 0] - measured) ** 2)) for name, each in predicted.items()}
    return errors | {"inside": np.sum((low <= measured) & (measured <= high)), "runs": len(measured)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    warnings.simplefilter("ignore")
    rows = {}
    for path in sorted((parser.parse_args().data / "experiments").glob("*.csv")):
        table = pd.read_csv(path)
        if "Block" not in table and table.select_dtypes("number").shape == table.shape:
            rows[path.stem] = scores(table, [(table.drop(row), table.loc[[row]]) for row in table.index])
    results = pd.DataFrame(rows).T
    print(results.round(4).to_string())
    for peer in ("least_squares", "botorch"):
        print(f"Geometric mean of the ratio to {peer}: {np.exp(np.log(results.fermpilot / results[peer]).mean()):.3f}")
    print(f"Left-out runs inside their 95% interval: {results.inside.sum() / results.runs.sum():.1%}")

    runs, tests = fp.read_table(ITURIN / "design_runs.csv"), fp.read_table(ITURIN / "test_runs.csv")
    print(
        "Iturin test runs:", pd.Series(scores(runs[["Asn", "Glu", "Pro", "titer"]], [(runs, tests)])).round().to_dict()
    )


if __name__ == "__main__":
    main()
