"""Rehearsals: whether the 90% band holds the true plant (`bands`), and how they scale (`scale`)."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from fermpilot.simulation.plants import PLANTS
from fermpilot.simulation.rehearsal import MOST_CHECKS, rehearse
from fermpilot.simulation.setup import prepare


def bands(seeds, batches, workers):
    """Each training seed has its own model, rehearsed batches and true batches."""
    print(f"Share of {min(batches, MOST_CHECKS)} true batches' values, under control, within the 90% band")
    for plant in PLANTS.values():
        for name, every, delay in (("dense", 1, 0), ("sparse", 4, 1)):
            hours = {"assay_every_h": every * plant.interval_h, "assay_delay_h": delay * plant.interval_h}
            held = [rehearse(prepare(plant, seed=s, **hours), batches, [], seed=s, workers=workers).held for s in seeds]
            shares = {what: [each[what] for each in held] for what in held[0]}
            texts = (f"{what} {np.mean(x):.1%} ({min(x):.0%} to {max(x):.0%})" for what, x in shares.items())
            print(f"{plant.name}, {name}:", ", ".join(texts), flush=True)


def measured(model, batches, workers, folder):
    """Wall time, CPU time and peak memory of the whole command with its workers, and the bands that it wrote."""
    options = ["--batches", batches, "--workers", workers, "--compare-assays", "none", "-o", folder]
    command = [sys.executable, "-m", "fermpilot", "simulate", *map(str, [model, *options])]
    start, cpu, peak = time.perf_counter(), {}, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        except psutil.Error:
            continue
        time.sleep(0.2)
    assert process.returncode == 0
    wall = time.perf_counter() - start
    print(
        f"{batches:6,} batches, {workers} workers: {wall:6.1f} s, {sum(cpu.values()):6.1f} s of CPU "
        f"(busiest process {max(cpu.values()):.1f} s), {peak / 1e6:.0f} MB",
        flush=True,
    )
    return wall, (folder / "rehearsal.csv").read_bytes()


def scale(small, large):
    print(f"{os.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = prepare("lysozyme").model.save(folder / "model.json")
        (one_s, one), (two_s, two) = (measured(model, small, workers, folder) for workers in (1, 2))
        print(f"A second worker gains {one_s / two_s:.2f}×. Identical bands: {one == two}")
        if large:
            measured(model, large, 2, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["bands", "scale"])
    parser.add_argument("--batches", type=int, help="by default 200 for bands, and 1,000 for scale")
    parser.add_argument("--large", type=int, default=10_000, help="batches in scale's last run, or 0 for none")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(4), help="training seeds, for bands")
    parser.add_argument("--workers", type=int, help="for bands")
    given = parser.parse_args()
    if given.what == "bands":
        bands(given.seeds, given.batches or 200, given.workers)
    else:
        scale(given.batches or 1000, given.large)
