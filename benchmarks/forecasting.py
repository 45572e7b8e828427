"""Forecast error and interval coverage of `identify`, beside a linear ARX model and an SVR.

Parts: `plants` (simulated), `sensor` (with --data, a folder with bacillus.csv),
`lab` (a simulated plant that the mass balance does not match) and `scale` (batches logged every minute).
"""

import argparse
import time
from functools import partial
from pathlib import Path

import pandas as pd

import fermpilot as fp
from benchmarks.forecast_peers import GridModel
from benchmarks.forecast_protocol import on_new_batches, rmse_and_coverage
from benchmarks.lab_plant import lab_batches
from fermpilot.simulation.plants import LYSOZYME, PENICILLIN


def compare(name, errors_of, step_h):
    rmse, coverage = rmse_and_coverage(errors_of(fp.identify))
    peers = {kind: rmse_and_coverage(errors_of(partial(GridModel, kind, step_h)))[0] for kind in ("arx", "svr")}
    print(
        f"{name:28} RMSE {rmse:.4g}, coverage {coverage:.1%}; ARX {peers['arx']:.3g}, SVR {peers['svr']:.3g}",
        flush=True,
    )


def plants(_):
    def errors(plant, every, identify):
        models, test = (identify(plant.batches(9, seed, every)) for seed in range(3)), plant.batches(10, 99)
        return pd.concat(on_new_batches(model, test, 5 * plant.interval_h, stride=3) for model in models)

    for plant in (LYSOZYME, PENICILLIN):
        for every in (1, 4):
            compare(f"{plant.name}, every {every}", partial(errors, plant, every), plant.interval_h)


def just_before_assays(model, batch):
    """Each assay from the third on, estimated from the earlier ones and the online signals so far."""
    assays, errors = batch.dropna(subset="biomass"), []
    for time_h, measured in zip(assays.time_h[2:], assays.biomass[2:], strict=True):
        known = batch.assign(biomass=batch.biomass.where(batch.time_h < time_h))
        errors.append(model.forecast(known, [time_h]).biomass[0] - measured)
    return pd.Series(errors)


def sensor(folder):
    runs = pd.read_csv(folder / "bacillus.csv")
    for signals in ([], ["co2_pct", "base_mL"]):
        models = {name: fp.identify(runs[runs.batch != name], signals=signals) for name in runs.batch.unique()}
        errors = pd.concat(just_before_assays(models[name], batch) for name, batch in runs.groupby("batch"))
        kept = {signal: sum(signal in model.measured for model in models.values()) for signal in signals}
        print(f"bacillus, signals kept in so many of 7 fits {kept}: RMSE {(errors**2).mean() ** 0.5:.3g}", flush=True)


def lab(_):
    def errors(identify):
        return on_new_batches(identify(training), test, 12)

    training, test = lab_batches(9, 20), lab_batches(10, 21)
    compare("lab plant", errors, 1.0)
    for signals in ([], ["probe", "base", "co2"]):
        model = fp.identify(training, signals=signals)
        hourly = [batch[batch.time_h % 1 == 0] for _, batch in test.groupby("batch")]
        estimates = [model.forecast(test[test.batch == rows.batch.iloc[0]], rows.time_h) for rows in hourly]
        missed = pd.concat(estimates).biomass.to_numpy() - pd.concat(hourly).true.to_numpy()
        print(f"lab plant, uses {model.measured}: hourly estimate off the truth by {(missed**2).mean() ** 0.5:.3g}")


def scale(_):
    """Memory is the whole process's peak, in Linux's units."""
    import resource

    runs = lab_batches(100, 0, log_every_min=1)[["batch", "time_h", "feed", "biomass", "probe"]]
    fp.identify(lab_batches(3, 0))  # loads the compiled code
    for count in (9, 30, 100):
        some, started = runs[runs.batch.isin(runs.batch.unique()[:count])], time.process_time()
        fp.identify(some, signals=["probe"])
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{count} batches, {len(some):,} rows: {seconds:.1f} s, peak so far {peak / 1e3:.0f} MB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (plants, sensor, lab, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    if arguments.data is None and "sensor" in arguments.parts:
        parser.error("sensor needs --data")
    for part in arguments.parts:
        parts[part](arguments.data)
