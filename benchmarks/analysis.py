"""How well `analyze` finds rates, yields and departures: python -m benchmarks.analysis [rates|yields|bands|size].

`yields` needs the pseudobatch package as its oracle.
"""

import sys
import time
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from scipy.interpolate import make_smoothing_spline

from benchmarks.cultures import CULTURES
from benchmarks.titer import PROCESSES
from fermpilot.analysis.analyze import analyze


class Recorded:
    """A process that keeps the true growth rate of each batch that it runs."""

    def __init__(self, process):
        self.process, self.truth = process, {}

    def __getattr__(self, name):
        return getattr(self.process, name)

    def run(self, schedule, name, seed):
        states, feeds = self.process.simulate(schedule, seed)
        rng = np.random.default_rng(seed)
        parameters = [nominal * np.exp(sd * rng.normal()) for nominal, sd in self.parameters]
        changes = np.array([self.rates(*each, parameters) for each in zip(states, self.times, feeds, strict=True)])
        self.truth[name] = changes[:, 0] / states[:, 0] + changes[:, 3] / states[:, 3]
        return self.process.run(schedule, name, seed)


def growth_errors(process, count, seed):
    """At the inner assays: the error, the spline's error, and whether the interval holds the truth."""
    recorded = Recorded(process)
    table = type(process).past_batches(recorded, count, seed)
    result = analyze(table, inputs=list(process.feed_limits), byproducts=["byproduct"] * ("byproduct" in table))
    for name, batch in table.dropna(subset="biomass").groupby("batch"):
        batch, rates = batch[batch.biomass > 0], result.rates[result.rates.batch == name].set_index("time_h")
        times = batch.time_h.to_numpy()
        spline = make_smoothing_spline(times, np.log(batch.biomass * batch.volume)).derivative()(times[1:-1])
        truth, found = np.interp(times[1:-1], process.times, recorded.truth[name]), rates.loc[times[1:-1]]
        holds = (found.growth_rate_low <= truth) & (truth <= found.growth_rate_high)
        yield from zip(found.growth_rate - truth, spline - truth, holds, strict=True)


def rates(seeds=range(5)):
    for count in (4, 1):
        rows = {}
        for name, process in PROCESSES.items():
            errors = np.array([each for seed in seeds for each in growth_errors(process, count, seed)])
            ours, spline, held = np.sqrt(np.mean(errors**2, axis=0))
            rows[name] = {"RMSE": ours, "spline": spline, "ratio": ours / spline, "held": held**2}
        table = pd.DataFrame(rows).T
        print(f"{count} at a time\n{table.round(4)}")
        print(f"geometric mean {np.exp(np.log(table.ratio).mean()):.3f}, held {table.held.mean():.1%}\n")


def sampled_batch(feed_ml_h=6.0, yields=(0.45, 0.12), max_growth=0.25, sampled=0.3, boluses=False):
    """A noise-free fed batch on 400 g/L glucose, of whose litre of broth a share is taken in 12 samples."""
    times, state, rows = np.arange(0, 36.1, 0.5), np.array([0.5, 12, 0, 1.0]), []

    def change(state, _, flow):
        cells, sugar, _, volume = state
        uptake = max_growth / yields[0] * max(sugar, 0) / (0.1 + max(sugar, 0)) * cells
        made = np.array([yields[0] * uptake, 400 * flow / volume - uptake, yields[1] * uptake])
        return *(made - flow / volume * state[:3]), flow

    for start_h, end_h in pairwise([*times, 36.5]):
        is_sample, feed = start_h % 3 == 0, feed_ml_h * (start_h >= 9) * np.exp(0.03 * (start_h - 9))
        taken, shot = 1000 * sampled / 12 * (is_sample and start_h < 36), 3 * feed * is_sample * boluses
        rows.append([start_h, shot if boluses else feed, taken, *(state if is_sample else np.full(4, np.nan))])
        left = state[3] - taken / 1000
        state = np.append((state[:3] * left + [0, 0.4 * shot, 0]) / (left + shot / 1000), left + shot / 1000)
        state = odeint(change, state, [start_h, end_h], (0 if boluses else feed / 1000,))[-1]
    names = ["time_h", "feed", "withdrawn", "biomass", "substrate", "product", "volume"]
    return pd.DataFrame(rows, columns=names).clip(lower=0)


def yields():
    from pseudobatch.data_correction import pseudobatch_transform

    kinds = {"limited": {}, "overfed": {"feed_ml_h": 14, "max_growth": 0.14}, "boluses": {"boluses": True}}
    for kind, settings in kinds.items():
        table = sampled_batch(**settings)
        fed = (table.feed * (1 if kind == "boluses" else 0.5)).cumsum().shift(fill_value=0) / 1000
        rows = table.assign(fed=fed, taken=table["withdrawn"] / 1000).dropna()
        vessel = rows.volume.to_numpy(), rows.fed.to_numpy()
        cells, sugar, product = (
            np.ptp(pseudobatch_transform(rows[name].to_numpy(), *vessel, in_feed, rows.taken.to_numpy()))
            for name, in_feed in (("biomass", 0), ("substrate", 400), ("product", 0))
        )
        units = {"feed": "mL" if kind == "boluses" else "mL/h", "withdrawn": "mL", "volume": "L"}
        for told, stated, concentration in (("all", units, 400), ("no units", {}, 400), ("nothing", {}, None)):
            table.attrs["units"] = stated
            arguments = {"withdrawn": "withdrawn", "boluses": ["feed"] * (kind == "boluses")}
            found = analyze(table, **arguments, feed_concentration=concentration).summary.iloc[0]
            errors = found.biomass_yield / (cells / sugar) - 1, found.product_yield / (product / sugar) - 1
            holds = found.biomass_yield_low < cells / sugar < found.biomass_yield_high
            print(f"{kind}, told {told}: biomass {errors[0]:+.2%}, product {errors[1]:+.2%}, in the interval: {holds}")


def bands():
    """Twelve batches of one recipe, and one whose pump gives half from halfway while its log shows no change."""
    rows = []
    for name, process in PROCESSES.items():
        usual = process.schedule(process.reference)
        weak = usual.assign(feed=usual.feed * np.where(usual.time_h < process.hours / 2, 1, 0.5))
        faulty = process.run(weak, "faulty", 99).assign(feed=usual.feed)
        table = pd.concat([*(process.run(usual, f"B{i}", i) for i in range(12)), faulty], ignore_index=True)
        for good in ([], ["B0", "B1", "B2", "B3"]):
            found = analyze(table, inputs=list(process.feed_limits), good=good).departures
            first_h = found[found.batch == "faulty"].from_h.min()
            false = found[found.batch != "faulty"].batch.nunique()
            rows.append([name, len(good), false, 12 - len(good), process.hours / 2, first_h])
    print(pd.DataFrame(rows, columns=["process", "good", "false alarms", "of", "fault at h", "named at h"]))


def size():
    culture = CULTURES["unstable producer"]
    minutes = pd.DataFrame({"time_h": np.arange(0, culture.hours, 1 / 60)})
    tables = []
    for name, batch in culture.batches(100, 0).groupby("batch", sort=False):
        logged = {
            column: np.interp(minutes.time_h, *batch[["time_h", column]].dropna().T.values)
            for column in ("feed", "volume")
        }
        assays = batch[["batch", "time_h", "biomass", "product"]].dropna()
        tables.append(pd.concat([minutes.assign(batch=name, **logged, oxygen=100 - 5 * logged["feed"]), assays]))
    for count in (1, 25, 50, 100):
        table, start = pd.concat(tables[:count], ignore_index=True), time.process_time()
        analyze(table)
        print(f"{count} batches, {len(table):,} rows: {time.process_time() - start:.1f} CPU s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["rates", "yields", "bands", "size"]:
        {"rates": rates, "yields": yields, "bands": bands, "size": size}[part]()
