"""The quadratic regression against R's rsm package and NIST's certified values.

The data folder holds experiments/rsm_*_ccd_blocked.csv, and nist/Longley.dat and nist/Pontius.dat.
"""

import argparse
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.models.quadratic.regressor import Quadratic

# What rsm prints with a block term: R², the lack-of-fit F and p, and the stationary point.
RSM = {
    "rsm_chemreact_ccd_blocked": ([0.9981, 0.5307, 0.6851], [86.86148, 176.67190], "maximum"),
    "rsm_heli_ccd_blocked": ([0.9555, 4.6660, 0.0755], [12.916426, 2.434015, 1.040128, 1.941927], "saddle"),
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
    against_nist(data / "nist")


if __name__ == "__main__":
    main()
