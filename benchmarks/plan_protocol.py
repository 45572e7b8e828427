"""The protocol of `titer.py`: how much of the best known harvest each method misses, from 4 batches and after 8.

For fermpilot it also gives the share of fresh batches whose final titer is in the plan's interval, the share that keep
to the vessel, and the CPU seconds. With --cultures, the harvest is compared with that of the usual recipe.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd

import fermpilot as fp
from benchmarks import plan_cultures, titer

FRESH = range(2000, 2010)


def identified(process, batches):
    parts = {name: name for name in ("substrate", "volume", "product")}
    byproducts = ["byproduct"] if "byproduct" in batches else []
    return fp.identify(batches, inputs=list(process.feed_limits), conditions=[], byproducts=byproducts, **parts)


def planned(process, model, **options):
    limits = {"feed_limits": process.feed_limits, "interval_h": process.interval_h, "max_volume": process.max_volume}
    return fp.optimize_feed(model, **{"hours": process.hours} | limits | options)


def fermpilot(process, batches, count, log):
    started = time.process_time()
    model, fitted = identified(process, batches), time.process_time()
    plan = planned(process, model)
    best, trials, _ = plan.best(), plan.suggest(count), plan.notes
    row = {"identify_s": fitted - started, "plan_s": time.process_time() - fitted, "supported": plan.supported}
    if model.summary.batches in (4, 8):
        ends = np.array([replace(process, max_volume=np.inf).simulate(best, seed)[0][-1] for seed in FRESH])
        last, titers = best.iloc[-1], ends[:, 2]
        row |= {"below": np.mean(titers < last.product_low), "above": np.mean(titers > last.product_high)}
        row |= {"in_vessel": np.mean(ends[:, 3] <= process.max_volume), "bias": titers.mean() / last["product"] - 1}
        row |= {"low": last.product_low / last["product"], "high": last.product_high / last["product"]}
        log |= {f"{name}_{model.summary.batches}": value for name, value in row.items()}
    return best, trials


def usual(process, batches, count, log):
    return (recipe := process.schedule(process.reference)), [recipe] * count


def optuna(process, batches, count, log):
    """Its Gaussian process, on four knots a feed and one harvest a batch. It recommends the best batch so far."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    feeds, hours, recipe = (
        list(process.feed_limits),
        np.linspace(0, process.hours, 4),
        usual(process, batches, 0, log)[0],
    )
    highest = np.repeat([min(high, 3 * recipe[name].max()) for name, (_, high) in process.feed_limits.items()], 4)
    basis = np.array([np.interp(process.times[:-1], hours, row) for row in np.eye(4)])
    tables = [table for _, table in batches.groupby("batch", sort=False)]
    ranges = {f"x{i}": optuna.distributions.FloatDistribution(0, high) for i, high in enumerate(highest)}
    sampler = optuna.samplers.GPSampler(n_startup_trials=2, seed=len(tables))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for table in tables:
        knots, last = np.linalg.lstsq(basis.T, table[feeds][:-1])[0].T.ravel(), table.dropna().iloc[-1]
        values, harvest = dict(zip(ranges, knots.clip(0, highest).tolist(), strict=True)), last["product"] * last.volume
        study.add_trial(optuna.trial.create_trial(params=values, distributions=ranges, value=harvest))

    def asked():
        rows = np.reshape(list(study.ask(ranges).params.values()), (-1, 4))
        return process.schedule(
            {name: dict(zip(hours, row, strict=True)) for name, row in zip(feeds, rows, strict=True)}
        )

    return tables[study.best_trial.number], [asked() for _ in range(count)]


METHODS = {"fermpilot": fermpilot, "usual": usual, "optuna": optuna}


def scores(processes, methods, seeds):
    for seed in seeds:
        for name, process in processes.items():
            for method in methods:
                log = {}
                missed = process.search(lambda *arguments: METHODS[method](*arguments, log), seed)  # noqa: B023
                yield {
                    "method": method,
                    "process": name,
                    "seed": seed,
                    "missed_4": missed[0],
                    "missed_8": missed[1],
                } | log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10))
    parser.add_argument("--cultures", action="store_true", help="the cultures on which the settings were chosen")
    parser.add_argument("--rows", help="a CSV file for each search's figures")
    arguments, processes = parser.parse_args(), titer.PROCESSES
    if arguments.cultures:
        processes = {
            name: replace(process, best_known=process.harvest(process.schedule(process.reference)))
            for name, process in plan_cultures.PROCESSES.items()
        }
    rows = []
    for row in scores(processes, arguments.methods, arguments.seeds):
        rows.append(row)
        if arguments.rows:
            pd.DataFrame(rows).to_csv(arguments.rows, index=False)
    for method, table in pd.DataFrame(rows).drop(columns="seed").groupby("method"):
        means = table.drop(columns="method").dropna(axis=1).groupby("process", sort=False).mean().T
        print(method, means.assign(mean=means.mean(axis=1)).astype(float).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
