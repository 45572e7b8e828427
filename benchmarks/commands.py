"""Time every command and its library call, on a usual input and on one ten times larger.

python -m benchmarks.commands

A command is a whole process, start-up and report included. A library call is timed in a warm process.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import fermpilot as fp
from benchmarks.inputs import batches_table, runs_table
from fermpilot.control.advice import advise
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.study_file import write_study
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


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python(*arguments: str, **environment: str) -> float:
    command = [sys.executable, *arguments]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment))


def cases(scale: int) -> dict[str, tuple[str, Callable[[], object]]]:
    runs, batches, minutes = runs_table(24 * scale), batches_table(8 * scale), 4000 * scale
    study = guess_study(runs)
    write_study(study, "study.toml")
    runs.to_csv("runs.csv", index=False)
    batches.to_csv("batches.csv", index=False)
    runs_table(100 * scale).drop(columns="titer").to_csv("recipes.csv", index=False)
    rng, stamps = np.random.default_rng(0), pd.date_range("2024-03-01 08:00", periods=minutes, freq="min")
    log = pd.DataFrame({"stamp": stamps, "total": rng.random(minutes).cumsum(), "co2": rng.random(minutes)})
    log.to_csv("log.csv", index=False, float_format="%.4f")
    Path("import.toml").write_text(IMPORT_MAP, encoding="utf-8")
    running = batches.query("batch == 'B1' and time_h <= 60").set_index("time_h").drop(columns="batch")
    running.reindex(np.arange(300 * scale + 1) / (5 * scale)).ffill().assign(biomass=running.biomass).to_csv(
        "running.csv"
    )
    model = fp.identify(batches)
    model.save("model.json")
    return {
        f"design, {24 * scale} runs": (f"design study.toml --runs {24 * scale}", lambda: study.design(24 * scale)),
        f"optimize, {len(runs)} runs": ("optimize runs.csv", lambda: study.fit(runs).suggest(4)),
        f"predict, {100 * scale} recipes": (
            "predict runs.csv recipes.csv",
            lambda: study.fit(runs).predict("recipes.csv"),
        ),
        f"import, {minutes} rows": ("import import.toml", lambda: import_batches("import.toml")),
        f"identify, {8 * scale} batches": ("identify batches.csv", lambda: fp.identify(batches)),
        f"simulate, {66 * scale} steps": (
            f"simulate model.json --interval {2 / scale}",
            lambda: simulate(prepare(model, interval_h=2 / scale)),
        ),
        f"simulate, {100 * scale} batches": (
            f"simulate model.json --batches {100 * scale} --compare-assays none",
            lambda: rehearse(prepare(model), 100 * scale, assay_intervals_h=()),
        ),
        f"advise, {300 * scale} rows": (
            "advise model.json running.csv --setpoint 20:9.5,60:28",
            lambda: advise(model, "running.csv", {20: 9.5, 60: 28}),
        ),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(f"import fermpilot: {min(python('-c', 'import fermpilot') for _ in range(5)):.2f} s")
        print(f"fermpilot --help: {min(python('-m', 'fermpilot', '--help') for _ in range(5)):.2f} s")
        for cache in ("empty", "filled"):
            print(f"demo, numba's cache {cache}: {python('-m', 'fermpilot', 'demo', NUMBA_CACHE_DIR='cache'):.1f} s")
        for scale in (1, 10):
            for label, (command, call) in cases(scale).items():
                in_library, as_command = seconds(call), python("-m", "fermpilot", *command.split())
                print(f"{label}: library {in_library:.2f} s, command {as_command:.2f} s", flush=True)
        for paper in ("iturin", "lysozyme"):
            print(f"reproduce {paper}: {python('-m', 'fermpilot', 'reproduce', paper):.1f} s")
        os.chdir(Path(scratch).parent)


if __name__ == "__main__":
    main()
