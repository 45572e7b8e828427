"""One live batch: its run file and its model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.batches.columns import with_unit
from fermpilot.dynamics.model import Model
from fermpilot.reactor.config.run_file import RunFile
from fermpilot.tables.schedule import Schedule
from fermpilot.tables.settings import validated


@dataclass(frozen=True)
class LiveRun:
    settings: RunFile
    model: Model
    folder: Path | None = None  # the run file's

    @property
    def simulated(self) -> bool:
        return self.settings.twin is not None

    @property
    def substrate(self) -> str:
        """The name under which the controller takes it, whether or not the model has one."""
        return self.model.columns.substrate or "substrate"

    @property
    def feed_unit(self) -> str:
        return self.model.columns.unit(self.model.columns.inputs[0])

    @property
    def biomass_unit(self) -> str:
        return self.model.columns.unit(self.model.columns.output)

    @cached_property
    def control(self) -> ControlSettings:
        control, feed = self.settings.control, self.settings.feed
        given = control.model_dump(exclude={"blind_h"})
        given["reference"] = control.reference or feed.fallback
        start_h = self.settings.batch.control_start_h
        given["controlled"] = "biomass" if control.controlled == self.model.columns.output else control.controlled
        return ControlSettings(feed_limits=feed.limits, max_move=feed.max_move, control_start_h=start_h, **given)

    @cached_property
    def fallback(self) -> Schedule | None:
        """The reference feed that is followed without the controller. A run file may give it one of its own."""
        return Schedule(self.settings.feed.fallback) if self.settings.feed.fallback else None

    @cached_property
    def by_hand(self) -> dict[str, dict[float, float | str]]:
        """What a person must do to follow the schedule: each further input's changes, or its boluses, by hour."""
        columns, actions = self.model.columns, {}
        for name, points in self.settings.control.others.items():
            course = pd.Series(points).sort_index()
            is_action = course != (0 if name in columns.amounts else course.shift())
            if is_action.any() and name != columns.withdrawn:
                actions[name] = {hour: points[hour] for hour in course.index[is_action]}
        return actions

    def input_text(self, name: str, value: float | str) -> str:
        return value if isinstance(value, str) else self.model.columns.with_unit(name, value, 4)

    def feed_text(self, feed: float) -> str:
        """A feed in the model's unit and in the pump's."""
        pump = self.settings.pump
        text = with_unit(feed, self.feed_unit, 4)
        return f"{text} = {feed / pump.feed_per_unit:.4g} {pump.unit}" if pump.calibration else text

    def total_text(self, total: float) -> str:
        """A feed times hours."""
        unit = self.feed_unit
        amount = unit.removesuffix("/h") if unit.endswith("/h") or not unit else f"{unit} × h"
        return with_unit(total, amount, 5)

    def biomass_text(self, biomass: float) -> str:
        return with_unit(biomass, self.biomass_unit, 4)

    def has_model_of(self, other: "LiveRun") -> bool:
        """Compared as loaded, so that neither a file's layout nor its format's version counts."""
        return self.model.to_dict() == other.model.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {"settings": self.settings.model_dump(mode="json", by_alias=True), "model": self.model.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any], source: str) -> "LiveRun":
        return cls(validated(RunFile, data["settings"], source), Model.from_dict(data["model"], source))
