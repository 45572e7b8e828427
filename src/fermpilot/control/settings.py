"""What a user chooses for the controller, in a simulation, in advice and in a live run alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from fermpilot._numbers import non_negative, positive, whole
from fermpilot._wording import listed
from fermpilot.dynamics.batches.limits import checked_limits, refuse_other_unit
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.tables.schedule import Schedule

ROUND_INTERVALS_H = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0)
INTERVALS_PER_BATCH = 72
MOVES_ACROSS_RANGE = 5
LONGEST_HORIZON = 200
FASTEST_GROWTH = 4.0  # per hour: a doubling in ten minutes


def usual_feeds(model: Model) -> tuple[float, float]:
    """The training batches' lowest and highest rate, or bolus."""
    lowest, highest = model.summary.feed_range
    dosed = model.columns.inputs[0] in model.columns.boluses
    return (0.0, highest * model.summary.step_h) if dosed else (lowest, highest)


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
    controlled: str = "biomass"  # what the set point is for: also "growth_rate", or the substrate's name
    limits: Mapping[str, float] = field(default_factory=dict)  # ceilings on assayed quantities

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "feed_limits": checked_limits(self.feed_limits),
            "max_move": positive(self.max_move, "The largest move (max_move)"),
            "interval_h": positive(self.interval_h, "The interval (interval_h)"),
            "control_start_h": non_negative(self.control_start_h, "The start of control"),
        }
        if not isinstance(limits := {} if self.limits is None else self.limits, Mapping):
            raise InputError(f'limits gives each name a ceiling, as in {{"acetate": 2}}, not {limits!r}.')
        checked["limits"] = {name: positive(level, f"The limit on {name}") for name, level in limits.items()}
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
        summary, dosed = model.summary, model.columns.inputs[0] in model.columns.boluses
        if feed_limits is None:
            lowest, highest = usual_feeds(model)
            feed_limits = (lowest if lowest < highest else 0.0, highest)
        lowest, highest = checked_limits(feed_limits)
        usual_h = summary.assay_interval_h if dosed else summary.duration_h / INTERVALS_PER_BATCH
        interval_h = min(ROUND_INTERVALS_H, key=lambda h: abs(h - usual_h))
        max_move = (highest - lowest) / (1 if dosed else MOVES_ACROSS_RANGE)
        return cls(None, feed_limits, max_move, interval_h).overridden(**given)

    def suited_to(self, model: Model) -> Self:
        """Checked against the model, and with its own names for the biomass and the substrate."""
        columns, summary = model.columns, model.summary
        if not (self.setpoint or self.reference):
            raise InputError("The controller needs a set point, or a reference feed schedule to follow.")
        refuse_other_unit("The lowest feed", self.feed_limits[0], (0, usual_feeds(model)[1]))
        if self.interval_h > summary.duration_h:
            raise InputError(f"interval_h is {self.interval_h:g}, longer than a batch of {summary.duration_h:g} h.")
        own = {"biomass": columns.output, "substrate": columns.substrate or "substrate"}
        choices = [name for name in (columns.output, columns.substrate) if name in model.assayed]
        choices += ["growth_rate"] if model.structure.weights_of("growth_rate").any() else []
        if (controlled := own.get(str(self.controlled), self.controlled)) not in choices:
            raise InputError(f"With this model the set point can be for {listed(choices)}, not {self.controlled!r}.")
        if controlled == "growth_rate" and self.setpoint and (rate := self.setpoint.values.max()) > FASTEST_GROWTH:
            raise InputError(f"A growth rate is per hour, such as 0.1. No culture grows at {rate:g}.")
        limits = {own.get(name, name): level for name, level in self.limits.items()}
        if unknown := limits.keys() - {*model.assayed, own["substrate"]}:
            raise InputError(f"A limit can be on {listed(model.assayed)}, not on {listed(sorted(map(str, unknown)))}.")
        return replace(self, controlled=controlled, limits=limits)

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
