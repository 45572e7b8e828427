"""The figure that a plan makes as large as it can."""

import numpy as np

from fermpilot.dynamics.batches.summary import PastBatch
from fermpilot.planning.experience import as_batch
from fermpilot.planning.scenarios import Scenarios
from fermpilot.planning.task import Task
from fermpilot.planning.timetable import Timetable


def harvest(
    task: Task, scenarios: Scenarios, titer: np.ndarray, volume: np.ndarray, end_h: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """The aim, as (schedules, scenarios). `totals` has what each schedule gives of each input."""
    amount, model = titer * volume, task.model
    if task.maximize == "yield":
        p, columns = scenarios.balance.parameters[scenarios.members], model.columns
        first = scenarios.balance.start()[0][scenarios.members, scenarios.balance.place("substrate")]
        scales = [p["scale"][:, model.measured.index(name)] for name in (columns.substrate, columns.volume) if name]
        return amount / (np.prod(scales, axis=0) * (first + totals @ p["supply"][:, : totals.shape[1]].T))
    return {"titer": titer, "amount": amount, "productivity": amount / end_h[:, None]}[task.maximize]


def _totals(task: Task, past: PastBatch) -> np.ndarray:
    return np.sum(past.inputs, axis=0)[None] * task.model.summary.step_h


def measured_harvest(task: Task, scenarios: Scenarios, past: PastBatch) -> float:
    """From a batch's last readings. A volume that was not read is the model's."""
    columns, totals, p = task.model.columns, _totals(task, past), scenarios.balance.parameters
    relative = 1 + (p["inflow"] - p["withdrawal"]).mean(axis=0)[: totals.shape[1]] @ totals[0]
    scale = p["scale"][0, task.model.measured.index(columns.volume)] if columns.volume else 1.0
    titer, volume = past.last.get(task.product, 0.0), past.last.get(columns.volume or "", scale * relative)
    return float(
        harvest(task, scenarios, np.array([[titer]]), np.array([[volume]]), np.array([past.end_h]), totals).mean()
    )


def repeated_harvest(timetable: Timetable, scenarios: Scenarios, past: PastBatch) -> np.ndarray:
    """In each scenario, if it is given a past batch's inputs from the plan's start on."""
    task, ends = timetable.task, np.array([timetable.start_h, max(past.end_h, timetable.times[timetable.first + 1])])
    times = scenarios.balance.steps(ends, ends[1:])[0]
    inputs = as_batch(past, task.model).mean_inputs(times)
    last = scenarios.run([task.product, task.model.columns.volume], times[None], inputs[None])[:, :, -1]
    return harvest(task, scenarios, last[..., 0], last[..., 1], ends[1:], _totals(task, past))[0]
