"""Time every command that ends by itself, and its library call, on a usual input and on one ten times larger.

A command is a whole process, with its start-up, workers and report. A library call is timed in a warm process.
The servers have benchmarks of their own: `app`, and `soak` for `control` and `twin`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fermpilot as fp
from benchmarks.inputs import runs_table
from fermpilot.control.advice import advise
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.study_file import write_study
from fermpilot.simulation.harvests import past_batches
from fermpilot.simulation.rehearsal import rehearse
from fermpilot.simulation.setup import prepare
from fermpilot.simulation.simulate import simulate
from fermpilot.tables.importing.join import import_batches

IMPORT_MAP = """[[batch]]
name = "a"
inoculated = 2024-03-01 08:00:00
[[batch.file]]
path = "log.csv"
time = "stamp"
signals = { feed = { column = "total", running_total = true }, co2 = "co2" }
"""
PARTS = {"substrate": "substrate", "volume": "volume", "product": "titer"}
PART_OPTIONS = " ".join(f"--{part} {name}" for part, name in PARTS.items())
SEED = 8100


def timed(work):
    """The CPU time counts the processes that have ended, which Windows does not report."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return f"{time.perf_counter() - wall:.2f} s (CPU {sum(os.times()[:4]) - cpu:.2f})"


def python(arguments, **environment):
    command = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment))


def fermpilot(arguments, **environment):
    return python(["-m", "fermpilot", *arguments.split()], **environment)


@cache
def model():
    """Of six batches, saved as model.json."""
    found = fp.identify(past_batches(6, SEED), **PARTS)
    found.save("model.json")
    return found


def study_of(runs):
    table = runs_table(runs)
    table.to_csv("runs.csv", index=False)
    write_study(study := guess_study(table), "study.toml")
    return study


# Each case writes its input, and gives its size, the command's arguments and the same work as a library call.
def design(scale):
    study, runs = study_of(24), 24 * scale
    return f"{runs} runs", f"design study.toml --runs {runs}", lambda: study.design(runs)


def optimize(scale):
    study = study_of(24 * scale)
    return f"{24 * scale} runs", "optimize runs.csv", lambda: study.fit("runs.csv").suggest(4)


def predict(scale):
    study = study_of(24)
    runs_table(100 * scale).drop(columns="titer").to_csv("new.csv", index=False)
    return f"{100 * scale} recipes", "predict runs.csv new.csv", lambda: study.fit("runs.csv").predict("new.csv")


def import_(scale):
    minutes, rng = 4000 * scale, np.random.default_rng(0)
    stamps = pd.date_range("2024-03-01 08:00", periods=minutes, freq="min")
    log = pd.DataFrame({"stamp": stamps, "total": rng.random(minutes).cumsum(), "co2": rng.random(minutes)})
    log.to_csv("log.csv", index=False, float_format="%.4f")
    Path("import.toml").write_text(IMPORT_MAP, encoding="utf-8")
    return f"{minutes} rows", "import import.toml", lambda: import_batches("import.toml")


def analyze(scale):
    past_batches(6 * scale, SEED).to_csv("batches.csv", index=False)
    return f"{6 * scale} batches", f"analyze batches.csv {PART_OPTIONS}", lambda: fp.analyze("batches.csv", **PARTS)


def identify(scale):
    past_batches(6 * scale, SEED).to_csv("batches.csv", index=False)
    return f"{6 * scale} batches", f"identify batches.csv {PART_OPTIONS}", lambda: fp.identify("batches.csv", **PARTS)


def plan(scale):
    known, limits = model(), {"feed_limits": (0, 100), "max_volume": 100, "interval_h": 2 / scale}

    def call():
        found = fp.optimize_feed(known, 72, **limits)
        return found.best(), found.suggest(2), found.simple_feeds()

    options = f"--hours 72 --feed-limits 0 100 --max-volume 100 --interval {2 / scale}"
    return f"{36 * scale} rows", f"plan model.json {options}", call


def simulate_(scale):
    known, options = model(), f"--interval {1 / scale}"
    return (
        f"{72 * scale} steps",
        f"simulate model.json {options}",
        lambda: simulate(prepare(known, interval_h=1 / scale)),
    )


def rehearse_(scale):
    known, count = model(), 50 * scale
    options = f"--batches {count} --compare-assays none --workers 1"
    return f"{count} batches", f"simulate model.json {options}", lambda: rehearse(prepare(known), count, (), workers=1)


def advise_(scale):
    known, rows, rng = model(), 300 * scale, np.random.default_rng(0)
    batch = past_batches(1, SEED + 1).query("time_h <= 60").set_index("time_h").drop(columns="batch")
    log = batch.reindex(60 * np.arange(rows + 1) / rows)
    log["feed"] = (log.feed.ffill() * rng.normal(1, 0.01, len(log))).round(2)  # a logged rate is never the same twice
    log.to_csv("running.csv")
    command = "advise model.json running.csv --setpoint 12:14.5,60:35"
    return f"{rows} rows", command, lambda: advise(known, "running.csv", {12: 14.5, 60: 35})


CASES = {
    case.__name__.rstrip("_"): case
    for case in (design, optimize, predict, import_, analyze, identify, plan, simulate_, rehearse_, advise_)
}
UNSIZED = ("start", "demo", "reproduce")


def main(names, scales):
    if "start" in names:
        print(f"import fermpilot: {python(['-c', 'import fermpilot'])}\nfermpilot --help: {fermpilot('--help')}")
    if "demo" in names:
        for state in ("empty", "filled"):
            print(f"demo, numba's cache {state}: {fermpilot('demo', NUMBA_CACHE_DIR='cache')}", flush=True)
    if "reproduce" in names:
        for paper in ("iturin", "lysozyme"):
            print(f"reproduce {paper}: {fermpilot(f'reproduce {paper}')}", flush=True)
    for name in filter(CASES.__contains__, names):
        CASES[name](1)[2]()  # to warm up
        for scale in scales:
            size, command, call = CASES[name](scale)
            print(f"{name}, {size}: library {timed(call)}, command {fermpilot(command)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*UNSIZED, *CASES], default=[*UNSIZED, *CASES])
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10], help="multiples of the usual size")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(given.only, given.scales)
