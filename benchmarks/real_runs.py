"""Forecasts of public fed-batch runs that the model has not seen, beside simple peers fitted to the same folds.

Ahead: from each assay, every later assay of biomass within the horizon.
Whole run: every later assay of the product, from the readings up to the first of biomass and from the inputs.

Run: python -m benchmarks.real_runs DATA [SET ...], where the folder DATA has a CSV file for each of RUN_SETS.
"""

import sys
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

import fermpilot as fp


@dataclass(frozen=True)
class RunSet:
    horizon_h: float
    folds: int
    inputs: list = field(default_factory=lambda: ["feed"])
    conditions: list = field(default_factory=list)
    substrate: str | None = None
    volume: str | None = None
    product: str | None = None
    byproducts: list = field(default_factory=list)

    @property
    def arguments(self):
        """For fp.identify."""
        return {name: value for name, value in vars(self).items() if value and name not in ("horizon_h", "folds")}

    @property
    def assayed(self):
        return [name for name in ("biomass", self.substrate, *self.byproducts, self.product) if name]

    @property
    def readings(self):
        return self.assayed + [self.volume] * bool(self.volume)

    def splits(self, table):
        """The training table and the list of left-out batches, for each fold."""
        table = table[["batch", "time_h", *self.inputs, *self.conditions, *self.readings]].sort_values(
            "time_h", kind="stable"
        )
        names = sorted(table.batch.unique())
        for fold in range(self.folds):
            left_out = table.batch.isin(names[fold :: self.folds])
            yield table[~left_out], [batch for _, batch in table[left_out].groupby("batch")]

    def known_at(self, batch, time_h):
        return batch.assign(**{name: batch[name].where(batch.time_h <= time_h) for name in self.readings})


RUN_SETS = {
    "pichia": RunSet(24, 9, ["feed", "glycerol_feed_g_h"], ["temp_C", "pH"], volume="volume_L", product="product_mg_L"),
    "bacillus": RunSet(24, 7, substrate="glucose_g_L", product="riboflavin_mg_L", byproducts=["acetate_g_L"]),
    "protein_l": RunSet(7, 12, conditions=["temp_C"], substrate="substrate", volume="volume_L", product="product"),
    "serine": RunSet(24, 5, volume="volume", product="product"),
    "yeast": RunSet(24, 5, substrate="substrate", byproducts=["ethanol"]),
    "cho_simulated": RunSet(72, 4, substrate="substrate", product="product", byproducts=["lactate"]),
}


def assays(batch, name):
    return batch.loc[(batch.time_h >= 0) & batch[name].notna(), ["time_h", name]].to_numpy().T


def integrals(batch, runs, times):
    """Each input's integral from hour 0, a column each."""
    columns = []
    for name in runs.inputs + runs.conditions:
        hours, values = batch.loc[batch[name].notna(), ["time_h", name]].to_numpy().T
        hours = np.append(np.maximum(hours, 0), 1e5)
        columns.append(np.interp(times, hours, np.append(0, np.cumsum(values * np.diff(hours)))))
    return np.column_stack(columns)


def pairs(batch, runs):
    """A row for each two biomass assays within the horizon: start, end, the two assays, and the peers' features."""
    t, x = assays(batch, "biomass")
    i, j = np.nonzero((t[None] > t[:, None]) & (t[None] <= t[:, None] + runs.horizon_h + 0.01))
    fed = integrals(batch, runs, t)
    return t[i], t[j], x[i], x[j], np.column_stack([x[i], t[i], t[j] - t[i], fed[i, 0], fed[j] - fed[i]])


def ahead(model, batch, runs):
    """The measured values, and the model's forecast table for them."""
    starts, ends, _, measured, _ = pairs(batch, runs)
    tables = [model.forecast(runs.known_at(batch, start), ends[starts == start]) for start in dict.fromkeys(starts)]
    return measured, pd.concat(tables)


def ahead_peers(training, left_out, runs):
    """Each peer's errors."""
    rows = [pairs(batch, runs) for _, batch in training.groupby("batch")]
    features, change = np.vstack([r[4] for r in rows]), np.concatenate([r[3] - r[2] for r in rows])
    groups, scale = np.repeat(np.arange(len(rows)), [len(r[0]) for r in rows]), change.std()
    ridge = make_pipeline(StandardScaler(), PolynomialFeatures(2), RidgeCV(np.logspace(-1, 3, 9))).fit(
        features, change / scale
    )
    svr = GridSearchCV(
        make_pipeline(StandardScaler(), SVR(epsilon=0.05)),
        {"svr__C": [1, 10], "svr__gamma": [0.03, 0.3]},
        cv=GroupKFold(3),
        scoring="neg_mean_squared_error",
    ).fit(features, change / scale, groups=groups)
    _, _, last, measured, features = (
        np.concatenate(part) for part in zip(*(pairs(batch, runs) for batch in left_out), strict=True)
    )
    return {name: last + scale * peer.predict(features) - measured for name, peer in (("ridge", ridge), ("SVR", svr))}


def course(batch, runs):
    """The start and the later product assays: hours, every assayed signal, and the inputs' integrals."""
    start = assays(batch, "biomass")[0, 0]
    hours = assays(batch, runs.product)[0]
    hours = np.append(start, hours[hours > start])
    known = [assays(batch, name) for name in runs.assayed]
    signals = np.column_stack([np.interp(hours, *each, left=0) if each.size else 0 * hours for each in known])
    return hours, signals, integrals(batch, runs, hours)


def whole_run(model, batch, runs):
    hours, signals, _ = course(batch, runs)
    return signals[1:, -1], model.forecast(runs.known_at(batch, hours[0]), hours[1:])


def whole_run_peers(training, left_out, runs):
    """Each peer's errors. The stepwise Gaussian process learns the rates between assays, and rolls them forward."""

    def rates(hours, values):
        return np.diff(values, axis=0) / np.maximum(np.diff(hours), 0.5)[:, None]

    def direct(t, y, fed):
        return np.column_stack([t[1:], fed[1:] / t[1:, None], rates(t, fed), np.tile(y[0], (len(t) - 1, 1))])

    past = [course(batch, runs) for _, batch in training.groupby("batch")]
    features, product = np.vstack([direct(*c) for c in past]), np.concatenate([y[1:, -1] for _, y, _ in past])
    fitted = {
        "trees": ExtraTreesRegressor(random_state=0).fit(features, product),
        "PLS": PLSRegression(3).fit(features, product),
    }
    states = np.vstack([np.column_stack([y[:-1], rates(t, fed), t[:-1]]) for t, y, fed in past])
    kernel = ConstantKernel() * RBF(np.full(states.shape[1], 2.0), (0.3, 100)) + WhiteKernel(0.1, (1e-3, 2))
    steps = [
        make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True)).fit(states, change)
        for change in np.vstack([rates(t, y) for t, y, _ in past]).T
    ]
    errors = {name: [] for name in ("mean curve", *fitted, "stepwise GP")}
    for t, y, fed in (course(batch, runs) for batch in left_out):
        rolled = [y[0]]
        for hour, span, inputs in zip(t[:-1], np.diff(t), rates(t, fed), strict=True):
            change = [step.predict([[*rolled[-1], *inputs, hour]])[0] for step in steps]
            rolled.append(np.maximum(rolled[-1] + span * np.array(change), 0))
        predicted = {name: peer.predict(direct(t, y, fed)).ravel() for name, peer in fitted.items()}
        predicted["mean curve"] = np.mean([np.interp(t[1:], other[0], other[1][:, -1]) for other in past], axis=0)
        for name, values in (predicted | {"stepwise GP": np.array(rolled)[1:, -1]}).items():
            errors[name].extend(np.maximum(values, 0) - y[1:, -1])
    return errors


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(np.hstack(errors)))))


def score(table, runs):
    """For each protocol: the model's RMSE, the share of assays in its 95% interval, and each peer's RMSE."""
    protocols = {"biomass": (ahead, ahead_peers)} | (
        {runs.product: (whole_run, whole_run_peers)} if runs.product else {}
    )
    results = {name: ([], [], {}) for name in protocols}
    for training, left_out in runs.splits(table):
        model = fp.identify(training, **runs.arguments)
        for name, (own, peers) in protocols.items():
            errors, inside, of_peers = results[name]
            for measured, forecast in (own(model, batch, runs) for batch in left_out):
                errors.append(forecast[name].to_numpy() - measured)
                inside.extend((forecast[f"{name}_low"] <= measured) & (measured <= forecast[f"{name}_high"]))
            for peer, each in peers(training, left_out, runs).items():
                of_peers.setdefault(peer, []).append(each)
    for name, (errors, inside, of_peers) in results.items():
        yield name == "biomass", rmse(errors), np.mean(inside), {peer: rmse(each) for peer, each in of_peers.items()}


def main(folder, names):
    rows = []
    for name in names or RUN_SETS:
        started = time.process_time()
        for is_biomass, own, inside, peers in score(pd.read_csv(folder / f"{name}.csv"), RUN_SETS[name]):
            best = min(peers, key=peers.get)
            rows.append(("biomass ahead" if is_biomass else "product, whole run", own / peers[best], inside))
            print(f"{name}, {rows[-1][0]}: {own:.3g}, {best} {peers[best]:.3g}, {rows[-1][1]:.2f}; {inside:.0%} inside")
        print(f"  {time.process_time() - started:.0f} CPU s, with the peers", flush=True)
    for protocol, group in pd.DataFrame(rows, columns=["protocol", "share", "inside"]).groupby("protocol"):
        print(
            f"{protocol}: {np.exp(np.log(group.share).mean()):.3f} of the best peer; {group.inside.mean():.1%} inside"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # scikit-learn's, on its optimiser's bounds
    main(Path(sys.argv[1]), sys.argv[2:])
