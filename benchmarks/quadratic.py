"""The quadratic regression against R's rsm package, Design-Expert, statsmodels and NIST's certified values.

The data folder holds experiments/*.csv, with the response last, and nist/Longley.dat and nist/Pontius.dat.
"""

import argparse
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

from fermpilot.models.quadratic.diagnostics import influence
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.models.quadratic.terms import term_columns

# What rsm prints with a block term: R², the lack-of-fit F and p, and the stationary point.
RSM = {
    "rsm_chemreact_ccd_blocked": ([0.9981, 0.5307, 0.6851], [86.86148, 176.67190], "maximum"),
    "rsm_heli_ccd_blocked": ([0.9555, 4.6660, 0.0755], [12.916426, 2.434015, 1.040128, 1.941927], "saddle"),
}
# Design-Expert's output in Table 11.7 of Montgomery's Design and Analysis of Experiments.
MONTGOMERY = {
    "CV, PRESS, predicted R², adequate precision": [0.34, 2.35, 0.9184, 23.018],
    "coded": [79.94, 0.99, 0.52, -1.38, -1.00, 0.25],
    "actual": [-1430.52285, 7.80749, 13.27053, -0.055050, -0.040050, 0.010000],
    "first run's outlier t, leverage, Cook's distance": [1.264, 0.625, 0.409],
}
NIST_DEGREES = {"Longley": 1, "Pontius": 2}


def against_rsm(folder):
    for name, (figures, point, kind) in RSM.items():
        table = pd.read_csv(folder / f"{name}.csv")
        blocks = table.pop(next(column for column in table if column.lower() == "block"))
        model = Quadratic().fit(table.iloc[:, :-1], table.iloc[:, -1], blocks=blocks)
        fit, stationary = model.statistics_, model.stationary_point()
        ours = [fit.r2, fit.lack_of_fit_f, fit.lack_of_fit_p]
        print(f"{name}\n  rsm:       {figures} {point} {kind}")
        print(f"  fermpilot: {np.round(ours, 4).tolist()} {stationary.x.round(6).tolist()} {stationary.kind}")


def against_design_expert(folder):
    table = pd.read_csv(folder / "montgomery_yield_ccd.csv")
    X = table.iloc[:, :-1].to_numpy()
    # The book rounds the axial runs for print; Design-Expert had them at √2.
    z = (X - [85, 175]) / 5
    model = Quadratic().fit([85, 175] + 5 * np.where(np.abs(z) > 1, np.sign(z) * 2**0.5, z), table.iloc[:, -1])
    fit = model.statistics_
    ours = [[fit.cv_percent, fit.press, fit.predicted_r2, fit.adequate_precision]]
    ours += [model.coefficients(coded)["coefficient"] for coded in (True, False)]
    ours.append(influence(model.solution_).iloc[0, 3:])
    for (name, printed), values in zip(MONTGOMERY.items(), ours, strict=True):
        print(f"{name}\n  Design-Expert: {printed}\n  fermpilot:     {np.round(values, 5).tolist()}")


def against_statsmodels(folder):
    gaps = {}
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path).select_dtypes("number").drop(columns="Block", errors="ignore").dropna()
        X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
        for terms in (None, "auto"):
            model = Quadratic(terms=terms).fit(X, y)
            if np.isfinite(model.statistics_.press) and model.statistics_.residual_df > 1:
                z = model.coding_.encode(X)
                theirs = sm.OLS(y, term_columns(np.c_[z, model.curvature_.at(z)], model.terms_)).fit()
                runs = theirs.get_influence()
                expected = np.r_[
                    theirs.pvalues, runs.resid_studentized_external, runs.hat_matrix_diag, runs.cooks_distance[0]
                ]
                found = np.r_[
                    model.coefficients(coded=True)["p"], influence(model.solution_).iloc[:, 3:].to_numpy().T.ravel()
                ]
                gaps[path.stem, terms] = np.abs(found - expected).max()
    print(f"statsmodels, {len(gaps)} full and reduced fits: p and influence differ by at most {max(gaps.values()):.1g}")


def against_nist(folder):
    for name, degree in NIST_DEGREES.items():
        text = (folder / f"{name}.dat").read_text(encoding="ascii")
        certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)", text, re.MULTILINE), float)
        data = np.loadtxt(io.StringIO(text.rpartition("Data:")[2]), skiprows=1)
        found = Quadratic(degree=degree).fit(data[:, 1:], data[:, 0]).coefficients()[["coefficient", "se"]]
        digits = -np.log10(np.abs(found.to_numpy() / certified - 1).max(axis=0))
        print(f"{name}: at least {digits[0]:.1f} right digits in each coefficient, and {digits[1]:.1f} in each SE")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    against_rsm(data / "experiments")
    against_design_expert(data / "experiments")
    against_statsmodels(data / "experiments")
    against_nist(data / "nist")


if __name__ == "__main__":
    main()
