"""What a user chooses for the controller, in a simulation, in advice and in a live run alike."""

from dataclasses import dataclass, replace
from typing import Any, Self

from fermpilot._numbers import non_negative, positive, whole
from fermpilot.dynamics.batches.limits import checked_limits
from fermpilot.dynamics.model import Model
from fermpilot.tables.schedule import Schedule

ROUND_INTERVALS_H = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0)
INTERVALS_PER_BATCH = 72
MOVES_ACROSS_RANGE = 5
LONGEST_HORIZON = 200


@dataclass(frozen=True)
class ControlSettings:
    """A schedule may be given as hour: value."""

    setpoint: Schedule | None
    feed_limits: tuple[float, float]
    max_move: float
    interval_h: float
    reference: Schedule | None = None  # the open-loop feed
    control_start_h: float = 0.0  # the reference feed runs until then
    substrate_limit: float | None = None  # no raise while the last substrate assay is above it
    horizon: int | None = None  # intervals; from the model if None
    move_weight: float | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "feed_limits": checked_limits(self.feed_limits),
            "max_move": positive(self.max_move, "The largest move (max_move)"),
            "interval_h": positive(self.interval_h, "The interval (interval_h)"),
            "control_start_h": non_negative(self.control_start_h, "The start of control"),
        }
        if self.setpoint is not None:
            checked["setpoint"] = Schedule(self.setpoint, "The set point")
        if self.reference is not None:
            checked["reference"] = Schedule(self.reference, "The reference feed")
        if self.substrate_limit is not None:
            non_negative(self.substrate_limit, "substrate_limit")
        if self.horizon is not None:
            checked["horizon"] = whole(self.horizon, "horizon", 1, LONGEST_HORIZON)
        if self.move_weight is not None:
            positive(self.move_weight, "move_weight")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def for_model(cls, model: Model, feed_limits: tuple[float, float] | None = None, **given: Any) -> Self:
        """What is not given, or None, suits the model's training batches."""
        if feed_limits is None:
            lowest, highest = model.summary.feed_range
            feed_limits = (lowest if lowest < highest else 0.0, highest)
        lowest, highest = checked_limits(feed_limits)
        interval_h = min(ROUND_INTERVALS_H, key=lambda h: abs(h - model.summary.duration_h / INTERVALS_PER_BATCH))
        return cls(None, feed_limits, (highest - lowest) / MOVES_ACROSS_RANGE, interval_h).overridden(**given)

    def overridden(self, **given: Any) -> Self:
        """With each given setting that is not None. Unless its start is given, control starts with a new schedule."""
        given = {name: value for name, value in given.items() if value is not None}
        settings = replace(self, **given)
        if "control_start_h" in given or not given.keys() & {"setpoint", "reference"}:
            return settings
        first_h = Schedule(given.get("setpoint", settings.reference)).hours[0]
        return replace(settings, control_start_h=max(first_h, 0.0))

    def allowed(self, wanted: float, before: float) -> float:
        """The feed nearest to `wanted` within the limits, and within the largest move from the feed `before`."""
        lowest, highest = self.feed_limits
        origin = min(max(before, lowest), highest)
        return float(min(max(wanted, origin - self.max_move, lowest), origin + self.max_move, highest))
