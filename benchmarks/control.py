"""Tracking error of `Controller`, as a share of that of a PI tuned on the true plant.

Each training seed gives nine simulated batches, assayed as in the control run. Every model then runs the same
twenty batches as the PI. Name cases to run only those.
"""

import argparse

import numpy as np

import fermpilot as fp
from benchmarks.control_cases import CASES, pi_runs, pooled_rmse
from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.setup import Setup

BATCH_SEEDS = range(1000, 1020)


def trained(case, seed):
    return fp.identify(case.plant.lab_batches(9, seed, case.sampling))


def report(name, models, seeds):
    case = CASES[name]
    runs = [[Setup(case.plant, case.sampling, model).run(seed) for seed in seeds] for model in models]
    pi, recipe = pi_runs(case, seeds), [closed_loop(case.plant, None, seed) for seed in seeds]
    shares = np.array([pooled_rmse(row) for row in runs]) / pooled_rmse(pi)
    every = [run for row in runs for run in row]
    alarmed = sum(any(alarm.code != "assay" for move in run.moves for alarm in move.alarms) for run in every)
    print(
        f"{name:18} RMSE {pooled_rmse(every):.3f}, PI {pooled_rmse(pi):.3f}, recipe {pooled_rmse(recipe):.2f}; "
        f"share {pooled_rmse(every) / pooled_rmse(pi):.2f}, worst seed {shares.max():.2f}; "
        f"move {np.mean([run.mean_move for run in every]):.3g}, PI {np.mean([run.mean_move for run in pi]):.3g}; "
        f"within 0.5: {np.mean([np.abs(run.error) <= 0.5 for run in every]):.1%}; alarms in {alarmed}/{len(every)}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--training-seeds", type=int, default=6)
    given = parser.parse_args()
    for name in given.cases or CASES:
        report(name, [trained(CASES[name], seed) for seed in range(given.training_seeds)], BATCH_SEEDS)
