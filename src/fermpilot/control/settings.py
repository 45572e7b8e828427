"""What a user chooses for the controller, in a simulation, in advice and in a live run alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from fermpilot._numbers import finite, non_negative, positive, whole
from fermpilot._wording import listed
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.limits import checked_limits, refuse_other_unit
from fermpilot.dynamics.batches.summary import round_interval_h
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.tables.schedule import Schedule

INTERVALS_PER_BATCH = 72
MOVES_ACROSS_RANGE = 5
LONGEST_HORIZON = 200
FASTEST_GROWTH = 4.0  # per hour: a doubling in ten minutes

# For each input but the first, hour: value as in a batches table. A value holds until the next, or is an amount.
OtherInputs = Mapping[str, Mapping[float, Any]]


def own_name(columns: Columns, name: str) -> str:
    """The biomass and the substrate also go by those words."""
    return {"biomass": columns.output, "substrate": columns.substrate or "substrate"}.get(name, name)


def usual_feeds(model: Model) -> tuple[float, float]:
    """The training batches' lowest and highest rate, or bolus."""
    return (0.0, model.summary.largest_bolus) if model.columns.dosed else model.summary.feed_range


@dataclass(frozen=True)
class ControlSettings:
    """A schedule may be given as hour: value."""

    setpoint: Schedule | None
    feed_limits: tuple[float, float]
    max_move: float
    interval_h: float
    reference: Schedule | None = None  # the open-loop feed, or the boluses at their hours
    control_start_h: float = 0.0  # the reference feed runs until then
    substrate_limit: float | None = None  # no raise while the last substrate assay is above it
    horizon: int | None = None  # intervals; from the model if None
    move_weight: float | None = None
    controlled: str = "biomass"  # what the set point is for: also "growth_rate", or the substrate's name
    limits: Mapping[str, float] = field(default_factory=dict)  # ceilings on assayed quantities
    others: OtherInputs = field(default_factory=dict)  # an input that is not here follows its usual course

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
        for name, what in (("setpoint", "The set point"), ("reference", "The reference feed")):
            if not isinstance(points := getattr(self, name), Schedule | None):
                checked[name] = Schedule(points, what)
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
        summary, dosed = model.summary, model.columns.dosed
        if feed_limits is None:
            lowest, highest = usual_feeds(model)
            feed_limits = (lowest if lowest < highest else 0.0, highest)
        lowest, highest = checked_limits(feed_limits)
        interval_h = summary.bolus_interval_h if dosed else round_interval_h(summary.duration_h / INTERVALS_PER_BATCH)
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
        choices = [name for name in (columns.output, columns.substrate) if name in model.assayed]
        choices += ["growth_rate"] if model.structure.weights_of("growth_rate").any() else []
        if (controlled := own_name(columns, str(self.controlled))) not in choices:
            raise InputError(f"With this model the set point can be for {listed(choices)}, not {self.controlled!r}.")
        if controlled == "growth_rate" and self.setpoint and (rate := self.setpoint.values.max()) > FASTEST_GROWTH:
            raise InputError(f"A growth rate is per hour, such as 0.1. No culture grows at {rate:g}.")
        limits = {own_name(columns, name): level for name, level in self.limits.items()}
        if unknown := limits.keys() - {*model.assayed, own_name(columns, "substrate")}:
            raise InputError(f"A limit can be on {listed(model.assayed)}, not on {listed(sorted(map(str, unknown)))}.")
        _check_others(self.others, columns)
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


def _check_others(others: OtherInputs, columns: Columns) -> None:
    if not isinstance(others, Mapping) or not all(isinstance(each, Mapping) and each for each in others.values()):
        raise InputError(f'others gives an input its values by hour, as in {{"temp": {{0: 37}}}}, not {others!r:.60}.')
    for name, points in others.items():
        if name not in columns.inputs[1:]:
            raise InputError(f"The model's other inputs are {listed(columns.inputs[1:]) or 'none'}, not {name!r}.")
        for hour, value in points.items():
            finite(hour, f"An hour of {name}")
            if name not in columns.categories:
                (finite if name in columns.conditions else non_negative)(value, f"{name} at {hour} h")
