"""`fermpilot optimize` on the iturin runs against BoTorch, each from a cold start to its answer.

python -m benchmarks.optimize_process [REPEATS]. It needs the extra `benchmarks`, and Linux or macOS for os.wait4.
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from statistics import median

# The same job without the report: fit the default GP, find the best recipe, and choose four runs.
BOTORCH = """
import sys
import numpy as np
import torch
from botorch.acquisition import PosteriorMean
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood

torch.manual_seed(0)
data = torch.tensor(np.loadtxt(sys.argv[1], delimiter=",", skiprows=1))
X, y = data[:, :3], data[:, 3:4]
bounds = torch.stack([X.min(0).values, X.max(0).values])
model = SingleTaskGP(X, y, input_transform=Normalize(3, bounds=bounds))
fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
print(optimize_acqf(PosteriorMean(model), bounds, q=1, num_restarts=5, raw_samples=128))
print(optimize_acqf(qLogNoisyExpectedImprovement(model, X), bounds, q=4, num_restarts=5, raw_samples=128))
"""


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB of one Python process, on one thread."""
    single = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=single, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(output.read().decode())
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)


def main(repeats: int = 5) -> None:
    runs = str(files("fermpilot.data") / "iturin" / "design_runs.csv")
    jobs = {"fermpilot": ["-m", "fermpilot", "optimize", runs], "BoTorch": ["-c", BOTORCH, runs]}
    # The first pass only warms the disk cache and compiles bytecode.
    passes = [{name: measure(job) for name, job in jobs.items()} for _ in range(repeats + 1)][1:]
    medians = {name: [median(each[name][column] for each in passes) for column in range(3)] for name in jobs}
    medians["ratio"] = [ours / theirs for ours, theirs in zip(*medians.values(), strict=True)]
    print(f"{'':10}{'wall s':>8}{'CPU s':>8}{'MB':>8}   medians of {repeats}")
    for name, figures in medians.items():
        print(f"{name:10}" + "".join(f"{figure:8.2f}" for figure in figures))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
