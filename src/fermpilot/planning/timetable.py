"""The rows of a schedule, what is already settled of them, and how they map onto the model's steps."""

from collections.abc import Mapping

import numpy as np

from fermpilot.dynamics.batches.batch import Batch
from fermpilot.errors import InputError
from fermpilot.planning.experience import Experience, row_hours
from fermpilot.planning.task import Task

_OFF_COURSE = 0.05  # of a condition's range


class Timetable:
    """Row k holds from `times[k]` to the next. `given` has the usual rows, and the categories' `codes`.

    The rows before `first` are over: those of a running `batch` up to `now_h`, or those before the model's start.
    """

    def __init__(self, task: Task, codes: Mapping[str, int], batch: Batch | None, now_h: float) -> None:
        self.task, columns, longest_h = task, task.model.columns, task.hours[1]
        self.times = np.append(np.arange(0, longest_h - 1e-6 * task.interval_h, task.interval_h).round(9), longest_h)
        self.first = self.row_at(now_h)
        if self.first >= len(self.times) - 1:
            raise InputError(f"Nothing is left to plan between {now_h:g} h and the harvest at {longest_h:g} h.")
        self.start_h, self.is_running = float(self.times[self.first]), batch is not None
        self.experience, self.row_hours = Experience(task.model, self.times), row_hours(columns, self.times)
        self.places = {name: place for place, name in enumerate(columns.inputs)}
        self.given = self.experience.usual.copy()
        for name, code in codes.items():
            self.given[:, self.places[name]] = code
        if batch is not None:
            self._follow(batch.mean_inputs(self.times) * self.row_hours)
        self._lay_out_steps()

    def row_at(self, time_h: float) -> int:
        """The first that is not before this hour."""
        return int(np.searchsorted(self.times, time_h - 1e-9))

    def _follow(self, logged: np.ndarray) -> None:
        """A running batch keeps its categories, and any condition at a level that a usual batch has not had by now."""
        columns, now = self.task.model.columns, self.first
        for name in columns.conditions:
            place, width = self.places[name], np.ptp(self.task.model.summary.input_ranges[name])
            distance = np.abs(self.given[: now + 1, place] - logged[now, place]).min()
            if name in columns.categories or distance > _OFF_COURSE * width:
                self.given[:, place] = logged[now, place]
        self.given[:now] = logged[:now]

    def _lay_out_steps(self) -> None:
        """The model keeps its own step, however many rows there are. A bolus comes in the first step of its row."""
        structure, times = self.task.model.structure, self.times[self.first :]
        rows_per_step = max(int(structure.step_h / self.task.interval_h + 1e-6), 1)
        corners = np.append(times[:-1:rows_per_step], times[-1])
        self.edges = self.task.balance.steps(corners, corners[1:])[0]
        before, after = self.edges[:-1, None], self.edges[1:, None]
        self._overlaps = np.maximum(np.minimum(after, times[1:]) - np.maximum(before, times[:-1]), 0) / (after - before)
        self._pulses = ((before <= times[:-1] + 1e-9) & (times[:-1] + 1e-9 < after)) / (after - before)

    def steps(self, rows: np.ndarray, end_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's times and inputs for a stack of schedules. After the harvest, time stands still."""
        planned = rows[:, self.first :]
        inputs = self._overlaps @ planned
        for name in self.task.model.columns.amounts:
            inputs[..., self.places[name]] = planned[..., self.places[name]] @ self._pulses.T
        return np.minimum(self.edges, end_h[:, None]), inputs

    def before_harvest(self, end_h: np.ndarray) -> np.ndarray:
        """The share of each row that comes before each of these harvests."""
        return np.clip((end_h[:, None] - self.times[:-1]) / np.diff(self.times), 0, 1)

    def totals(self, rows: np.ndarray, end_h: np.ndarray) -> np.ndarray:
        """Of each input, from inoculation to the harvest."""
        return np.einsum("pr,pri->pi", self.before_harvest(end_h) * np.diff(self.times), rows / self.row_hours)
