"""What a plan is asked for, checked against the model."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from fermpilot._numbers import finite, positive
from fermpilot._wording import listed
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.limits import checked_limits, refuse_other_unit
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.tables.columns import category_name, name_key
from fermpilot.tables.units import same_unit

AIMS = ("amount", "titer", "productivity", "yield")
GROWTH_RATE = "growth_rate"
MAX_ROWS = 2000
MAX_COMBINATIONS = 24  # of categories: each takes a plan of its own
_LONGEST = 3  # times the longest batch

Range = tuple[float, float]


@dataclass(frozen=True)
class Task:
    """Names are as the model spells them, and a fixed value is a range without width."""

    model: Model
    maximize: str
    product: str
    hours: Range
    interval_h: float
    feed_limits: Mapping[str, Range]
    max_move: Mapping[str, float]
    max_total: Mapping[str, float]
    conditions: Mapping[str, Range]
    categories: Mapping[str, tuple[int, ...]]  # the codes to choose among
    ceilings: Mapping[str, float]  # the vessel's volume among them
    probability: float

    @property
    def balance(self) -> Balance:
        return cast(Balance, self.model.structure)

    @property
    def aim(self) -> str:
        """In the table's own words."""
        amount = f"{self.product} × volume"
        aims = {
            "titer": self.product,
            "amount": amount,
            "productivity": f"{amount} per hour",
            "yield": f"yield of {self.product} on {self.model.columns.substrate}",
        }
        return aims[self.maximize]

    @property
    def unit(self) -> str:
        """Of the aim, where the table's headers give it."""
        columns, titer = self.model.columns, self.model.columns.unit(self.product)
        if self.maximize == "titer":
            return titer
        other = columns.unit((columns.substrate if self.maximize == "yield" else columns.volume) or "")
        if not (titer and other):
            return ""
        if self.maximize == "yield":
            return f"{titer} per {other}"
        return _amount_unit(titer, other) + ("/h" if self.maximize == "productivity" else "")


def _amount_unit(titer: str, volume: str) -> str:
    """mg from g/L and mL."""
    plain = (unit for unit in (titer.split("/")[0], "kg", "g", "mg", "µg") if same_unit(f"{unit}/{volume}", titer))
    return next(plain, f"{titer} × {volume}")


def checked_task(
    model: Any, *, hours: Any, feed_limits: Any, interval_h: Any, max_volume: Any, maximize: Any, product: Any,
    conditions: Any, limits: Any, max_move: Any, max_total: Any, probability: Any,
) -> Task:  # fmt: skip
    _check_model(model)
    columns, summary = model.columns, model.summary
    if maximize not in AIMS:
        raise InputError(f"The aim to maximize is one of {listed(AIMS)}, not {maximize!r}.")
    if maximize == "yield" and columns.substrate is None:
        raise InputError("A yield needs the substrate's assays. Identify the model with --substrate (substrate=).")
    if not 0.5 <= finite(probability, "The probability") <= 0.99:
        raise InputError(f"The probability that a ceiling holds must be from 0.5 to 0.99, not {probability}.")
    span = _hours(hours, model)
    if interval_h is None:
        interval_h = summary.bolus_interval_h if columns.dosed else summary.step_h
    if not span[1] / MAX_ROWS <= positive(interval_h, "The interval") <= span[0]:
        raise InputError(f"The interval must be from {span[1] / MAX_ROWS:.3g} to {span[0]:g} h, not {interval_h} h.")
    if feed_limits is None:
        feed_limits, max_volume = _as_in_batches(model, max_volume)
    feeds = _feeds(feed_limits, model)
    moves, totals = (
        {name: positive(value, f"{what} of {name}") for name, value in _by_feed(given, feeds, what).items()}
        for given, what in ((max_move, "The largest move"), (max_total, "The total"))
    )
    given = _by_name(conditions, columns.conditions, "conditions")
    categories = {name: _codes(value, name, model) for name, value in given.items() if name in columns.categories}
    if (combinations := math.prod(map(len, categories.values()))) > MAX_COMBINATIONS:
        raise InputError(f"The categories give {combinations:,} combinations, and the limit is {MAX_COMBINATIONS}.")
    return Task(
        model=model,
        maximize=maximize,
        product=_product(product, model),
        hours=span,
        interval_h=float(interval_h),
        feed_limits=feeds,
        max_move=moves,
        max_total=totals,
        conditions={name: _level(value, name, model) for name, value in given.items() if name not in categories},
        categories=categories,
        ceilings=_ceilings(limits, max_volume, model),
        probability=float(probability),
    )


def _check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise InputError(f"A plan needs a model from identify or load_model, not {model!r:.60}.")
    if not isinstance(model.structure, Balance):
        raise InputError(
            "A NARX model knows no product or volume. Identify the model again with the default structure."
        )
    if not model.summary.past:
        raise InputError(
            "This model was saved by an earlier release, and knows neither a product nor its batches' harvests. "
            "Identify it again, with --product (product=)."
        )


def _product(name: Any, model: Model) -> str:
    if name is None and model.columns.product is None:
        raise InputError(
            "The model has no product. Identify it again with --product (product=), or, if the cells are the product, "
            f"plan with --product {model.columns.output} (product={model.columns.output!r})."
        )
    made = [each for each in model.assayed if each != model.columns.substrate]
    return _known(model.columns.product if name is None else name, made, "products")


def _hours(hours: Any, model: Model) -> Range:
    shortest, longest = _range(model.summary.duration_h if hours is None else hours, "The harvest time")
    start_h, last_h = model.summary.start_h, max(batch.end_h for batch in model.summary.past)
    if shortest <= start_h or longest > _LONGEST * last_h:
        raise InputError(
            f"The harvest must be after {start_h:g} h and by {_LONGEST * last_h:.4g} h, not at {hours!r}. "
            f"The model's longest batch ended at {last_h:.4g} h."
        )
    return shortest, longest


def _as_in_batches(model: Model, max_volume: Any) -> tuple[Range, Any]:
    """The first feed's range and the volume that the pump and the vessel are known to allow."""
    columns, summary = model.columns, model.summary
    highest = summary.largest_bolus if columns.dosed else summary.feed_range[1]
    if max_volume is None and columns.volume:
        max_volume = float(f"{summary.reading_ranges[columns.volume][1]:.3g}")
    return (0.0, float(f"{highest:.3g}") or 1.0), max_volume


def _feeds(limits: Any, model: Model) -> dict[str, Range]:
    columns, ranges = model.columns, model.summary.input_ranges
    given = limits if isinstance(limits, Mapping) else {columns.inputs[0]: limits}
    feeds = {name: checked_limits(pair) for name, pair in _by_name(given, columns.feeds, "feeds").items()}
    if not feeds:
        raise InputError(f"feed_limits names no feed to choose. The model has {listed(columns.feeds)}.")
    for name, (lowest, _) in feeds.items():
        if ranges[name][1] == 0:
            raise InputError(f"No batch was given any {name}, so its effect is unknown. Run one with it first.")
        if name not in columns.boluses:
            refuse_other_unit(f"The lowest {name}", lowest, (0, ranges[name][1]))
    return feeds


def _level(value: Any, name: str, model: Model) -> Range:
    """The model's knowledge of a condition is empirical, so it ends about where the batches do."""
    (low, high), (least, most) = _range(value, name), model.summary.input_ranges[name]
    reach = max(most - least, 0.01 * abs(most))
    if low > most + reach or high < least - reach:
        seen = f"{most:.4g}" if least == most else f"{least:.4g} to {most:.4g}"
        raise InputError(f"The batches had {name} at {seen}, so its effect at {value!r} is unknown.")
    return low, high


def _codes(value: Any, name: str, model: Model) -> tuple[int, ...]:
    chosen = value if isinstance(value, list | tuple) and value else [value]
    known = model.columns.categories[name]
    return tuple(known.index(_known(category_name(each), known, f"categories of {name}")) for each in chosen)


def _ceilings(limits: Any, max_volume: Any, model: Model) -> dict[str, float]:
    signals, volume = (*model.columns.measured, GROWTH_RATE), model.columns.volume
    given = _by_name(limits, signals, "modelled signals")
    if unused := [name for name in given if name not in (*model.measured, GROWTH_RATE)]:
        raise InputError(
            f"The model can't forecast {listed(unused)}: identify found it of no use, and left it out. "
            f"Set a ceiling on {GROWTH_RATE} or {model.columns.output} instead."
        )
    ceilings = {name: positive(value, f"The ceiling on {name}") for name, value in given.items()}
    if max_volume is None:
        return ceilings
    if volume is None:
        raise InputError(
            "The model has no volume, so it can't keep to a vessel's. Identify it with --volume (volume=), "
            "or limit what is fed with --max-total (max_total=)."
        )
    max_volume = positive(max_volume, "The largest volume")
    refuse_other_unit("The largest volume", max_volume, (0, model.summary.reading_ranges[volume][1]))
    if max_volume <= (first := model.start().estimate(volume)[0]):
        raise InputError(
            f"The largest volume is {max_volume:g}, but a batch starts with {model.columns.with_unit(volume, first)}."
        )
    return ceilings | {volume: min(max_volume, ceilings.get(volume, max_volume))}


def _range(value: Any, what: str) -> Range:
    pair = value if isinstance(value, list | tuple | np.ndarray) else (value, value)
    if len(pair) != 2 or finite(pair[0], what) > finite(pair[1], what):
        raise InputError(f"{what} is a number, or a range from low to high, not {value!r}.")
    return float(pair[0]), float(pair[1])


def _by_feed(given: Any, feeds: Collection[str], what: str) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        return _by_name(given, feeds, "feeds to choose")
    if len(feeds) > 1:
        raise InputError(f"{what} must name its feed, since {listed(feeds)} are chosen.")
    return dict.fromkeys(feeds, given)


def _by_name(given: Any, names: Collection[str], what: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"Give the {what} by name, in a dict, not as {given!r:.60}.")
    return {_known(name, names, what): value for name, value in (given or {}).items()}


def _known(name: Any, names: Collection[str], what: str) -> str:
    for known in sorted(names, key=lambda known: known != name):
        if name_key(known) == name_key(name):
            return known
    raise InputError(f"{name!r} is not among the {what}: the model has {listed(names) or 'none'}.")
