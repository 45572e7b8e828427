"""A study narrowed to the profiles that the feed limits allow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fermpilot._numbers import positive
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.recipe.factors import Limit
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.space.region import significant, tidy
from fermpilot.recipe.study import Study
from fermpilot.simulation.typical_batch import TypicalBatch
from fermpilot.tables.columns import name_key
from fermpilot.tables.units import same_unit

TRAJECTORIES = 48
PIECES = 3  # of a bound that one straight line would cut too far inside
NEAR_ENOUGH, FAR_OFF = 0.02, 0.1  # of the highest biomass
LONGEST_RUN = 3  # times the training batches' length


@dataclass(frozen=True)
class Reachable:
    """`study` has the added limits, so it designs, fits and is saved like any other."""

    study: Study
    notes: list[Note]


def reachable(
    study: Study,
    model: Model,
    feed_limits: tuple[float, float] | None = None,
    max_move: float | None = None,
    interval_h: float | None = None,
    max_total_feed: float | None = None,
) -> Reachable:
    """Allow only set points whose knots the model's typical batch can reach, and only feeds that the pump can follow.

    The settings are the controller's, with the same defaults as `simulate`. `max_total_feed` is in feed × hours, from
    inoculation to the end of a usual batch, or to the last knot if that is later.
    """
    if not isinstance(study, Study) or not isinstance(model, Model):
        raise InputError(f"This needs a Study and a model from identify, not {study!r:.60} and {model!r:.60}.")
    settings = ControlSettings.for_model(model, feed_limits, max_move=max_move, interval_h=interval_h)
    limits = settings.feed_limits
    per_h = 1 / settings.interval_h if model.columns.dosed else 1.0  # a bolus is spread over its interval
    rates = per_h * limits[0], per_h * limits[1]
    typical = TypicalBatch(model, rates, per_h * settings.max_move / settings.interval_h)
    cap = None if max_total_feed is None else positive(max_total_feed, "The cap on total feed")
    setpoint = _profile_of(study, model, model.columns.output, "biomass", "setpoint")
    feed = _profile_of(study, model, model.columns.inputs[0], "feed")
    if setpoint is None and feed is None:
        raise InputError(
            f"The model limits a profile named {model.columns.output!r} (the set point) or "
            f"{model.columns.inputs[0]!r}, but the study has {[each.name for each in study.profiles] or 'no profile'}."
        )
    if feed is not None and model.columns.dosed:
        raise InputError(f"A profile is a rate, but the model's {feed.name} is a bolus. Use fermpilot plan.")
    origin = " (the training batches' range)" if feed_limits is None else ""
    added: list[Limit | None] = []
    notes = [Note("feed_limits", f"The feed is taken to run from {limits[0]:.4g} to {limits[1]:.4g}{origin}.")]
    if feed is not None:
        added += _feed_limits(feed, typical, None if setpoint else cap)
    if setpoint is not None:
        if not model.feed_effect_proven:
            raise InputError(
                "The model's batches don't show what the feed does, so it can't say which set points are in reach. "
                "Vary a feed profile instead: those batches will show it."
            )
        started = _with_start(setpoint, model)
        study = replace(study, factors=[started if each is setpoint else each for each in study.factors])
        survey = _Survey(started, typical)
        added += [*survey.limits, *([] if cap is None else [survey.total_limit(cap)])]
        notes += survey.notes
    try:
        return Reachable(study.limited(*(each for each in added if each and _binds(each, study))), notes)
    except InputError:
        wanted = "in reach" if cap is None else f"in reach with a total feed of {cap:g}"
        raise InputError(f"No profile within the study's ranges and limits is {wanted}. {' '.join(notes)}") from None


class _Survey:
    """Steers many typical batches through the profile's ranges, and bounds each knot by lines in the one before."""

    def __init__(self, profile: Profile, typical: TypicalBatch) -> None:
        self.profile, self.typical, self.hours = profile, typical, list(profile.knots)
        self.slack = NEAR_ENOUGH * typical.model.summary.output_range[1]
        self.limits: list[Limit | None] = []
        self.waypoints = [typical.usual(self.hours[0])] * TRAJECTORIES
        self.levels = [np.full(TRAJECTORIES, profile.knots[self.hours[0]][0])]
        self._spans: list[str] = []
        self._start = self.waypoints[0].state.biomass
        rng = np.random.default_rng(0)
        for early, late in pairwise(self.hours):
            # A sixth of the batches aim beyond each end of what they can reach, and so stay on that end.
            self._advance(early, late, np.clip(rng.permutation(np.linspace(-0.25, 1.25, TRAJECTORIES)), 0, 1))

    @property
    def notes(self) -> Iterator[Note]:
        name, summary, (start_h, *_, end_h) = self.profile.name, self.typical.model.summary, self.hours
        yield Note(
            "in_reach",
            f"Control starts at {start_h:g} h, with {name} at about {self._start:.3g}. Within the study's ranges, "
            f"a typical batch can reach {'; '.join(self._spans)}. Each knot is also kept within reach of the one "
            "before. A slow batch may fall behind, and so may any on a steep climb between two knots.",
        )
        if abs((first := self.profile.knots[start_h][0]) - self._start) > FAR_OFF * summary.output_range[1]:
            text = f"The set point starts at {first:g}, which no batch fed as usual will have. Check that value."
            yield Note("odd_start", text, "caution")
        if max(levels.max() for levels in self.levels) > summary.output_range[1] + self.slack:
            text = f"The model has seen no {name} above {summary.output_range[1]:.3g}. Beyond that it guesses."
            yield Note("extrapolation", text, "caution")
        if end_h > 1.05 * summary.duration_h:
            text = f"The model's batches end near {summary.duration_h:g} h. Beyond that it guesses."
            yield Note("late", text, "caution")

    def total_limit(self, cap: float) -> Limit | None:
        """The total feed is nearly linear in the knots. The fitted plane is raised until it lies above every batch."""
        typical, end_h, waypoints = self.typical, self.typical.model.summary.duration_h, self.waypoints
        if end_h > self.hours[-1]:
            waypoints = [
                typical.reaching(each, end_h, typical.ends(each, end_h), each.state.biomass) for each in waypoints
            ]
        levels, totals = np.transpose(self.levels), np.array([each.total for each in waypoints])
        weights = significant(np.linalg.lstsq(levels - levels.mean(axis=0), totals - totals.mean(), rcond=1e-6)[0], 3)
        weights[np.ptp(levels, axis=0) < 1e-9 * self.slack] = 0
        room = cap - (totals - levels @ weights).max()
        limit = self.profile.limit(
            dict(zip(self.hours, weights.tolist(), strict=True)), high=_rounded_down(room, cap / 1000)
        )
        if totals.min() > cap or (limit is None and totals.max() > cap):
            raise InputError(f"These set points take a total feed of at least {totals.min():.4g}, not {cap:g}.")
        return limit

    def _advance(self, early: float, late: float, shares: np.ndarray) -> None:
        profile, typical, before = self.profile, self.typical, self.levels[-1]
        low, high = profile.knots[late]
        ends = np.array([typical.ends(waypoint, late) for waypoint in self.waypoints])
        # Near enough counts as reached where there is no room to give way: at a fixed knot, or a very close one.
        give = self.slack if low == high else np.maximum(self.slack - np.ptp(ends, axis=1), 0) / 2
        least, most = ends.min(axis=1) - give, ends.max(axis=1) + give
        floor, ceiling = np.maximum(least, np.maximum(low, before if profile.rising else 0)), np.minimum(most, high)
        if not len(able := np.flatnonzero(floor <= ceiling)):
            raise InputError(
                f"{profile.column(late)} is out of reach at {low:g}{'' if low == high else f' to {high:g}'}. "
                f"With feeds from {typical.limits[0]:.4g} to {typical.limits[1]:.4g}, a typical batch then has "
                f"{least.min():.3g} to {most.max():.3g}{', and the profile must rise' if profile.rising else ''}."
            )
        for slope, bound in _lines_under(before, most, self.slack):
            self.limits.append(profile.limit({late: 1, early: -slope}, high=bound))
        for slope, bound in _lines_under(before, -least, self.slack):
            self.limits.append(profile.limit({late: 1, early: slope}, low=-bound))
        rows = np.resize(able, TRAJECTORIES)
        aims = floor[rows] + shares * (ceiling - floor)[rows]
        self.waypoints = [
            typical.reaching(self.waypoints[row], late, ends[row], x) for row, x in zip(rows, aims, strict=True)
        ]
        self.levels = [*(levels[rows] for levels in self.levels), aims]
        self._spans.append(f"{floor[able].min():.3g} to {ceiling[able].max():.3g} at {late:g} h")


def _lines_under(x: np.ndarray, y: np.ndarray, slack: float) -> list[tuple[float, float]]:
    """(slope, intercept) of lines whose lowest lies under every point, and close to a curve that bends downward."""

    def under(part: np.ndarray) -> tuple[float, float]:
        slope = float(significant(np.polyfit(x[part], y[part], 1)[0], 2)) if np.ptp(x[part]) > slack / 10 else 0.0
        return slope, _rounded_down((y - slope * x)[part].min(), slack / 10)

    def loss(lines: list[tuple[float, float]]) -> float:
        return float(np.max(y - np.min([slope * x + bound for slope, bound in lines], axis=0)))

    whole, parts = [under(np.arange(len(x)))], np.array_split(np.argsort(x), PIECES)
    # Each piece takes in the next one's first point, so that no gap is left between them.
    pieces = [under(np.append(part, after[:1])) for part, after in pairwise([*parts, parts[-1]])]
    return list(dict.fromkeys(pieces)) if loss(pieces) < loss(whole) - slack else whole


def _feed_limits(profile: Profile, typical: TypicalBatch, cap: float | None) -> Iterator[Limit | None]:
    lowest, highest = typical.limits
    for hour, (low, high) in profile.knots.items():
        if low > highest or high < lowest:
            raise InputError(f"{profile.column(hour)} lies outside the feed limits, {lowest:.4g} to {highest:.4g}.")
        yield profile.limit({hour: 1}, lowest, highest)
    for early, late in pairwise(profile.knots):
        change = float(significant(np.array(typical.change_per_h * (late - early)), 4))
        yield profile.limit({late: 1, early: -1}, -change, change)
    if cap is not None:
        end_h = max(typical.model.summary.duration_h, *profile.knots)
        yield from replace(profile, rising=False, max_total=cap, hours=(0, end_h)).limits


def _profile_of(study: Study, model: Model, own_name: str, *usual_names: str) -> Profile | None:
    """The profile whose schedule the controller will read as the model's column `own_name`."""
    named = {name_key(profile.name): profile for profile in study.profiles}
    profile = next((named[key] for name in (own_name, *usual_names) if (key := name_key(name)) in named), None)
    if profile is None:
        return None
    if not same_unit(profile.unit, unit := model.columns.unit(own_name)):
        raise InputError(f"The study gives {profile.name} in {profile.unit}, but the model has {own_name} in {unit}.")
    if max(profile.knots) > LONGEST_RUN * model.summary.duration_h:
        raise InputError(
            f"{profile.column(max(profile.knots))} is far beyond the model's batches, which end near "
            f"{model.summary.duration_h:g} h."
        )
    return profile


def _with_start(profile: Profile, model: Model) -> Profile:
    """Control starts at the first knot, so that one can't be chosen. Add one where the batches' feeding starts."""
    (first_h, (low, high)), summary = next(iter(profile.knots.items())), model.summary
    start_h = summary.start_h if low == high else summary.feed_start_h
    if first_h < start_h or (first_h == start_h and low != high):
        raise InputError(
            f"The feed has no hold on {profile.column(first_h)}, as the model's batches are fed from {start_h:g} h. "
            "Begin the profile with one fixed value, at the hour when control starts."
        )
    if low == high:
        return profile
    return replace(profile, knots={start_h: float(significant(summary.typical_output(start_h), 3)), **profile.knots})


def _binds(limit: Limit, study: Study) -> bool:
    """Whether any profile within the ranges would break it."""
    bounds = {factor.name: factor.bounds for factor in study.space.factors}
    least, most = np.sum([np.sort(weight * np.array(bounds[name])) for name, weight in limit.weights.items()], axis=0)
    return bool((limit.low is not None and least < limit.low) or (limit.high is not None and most > limit.high))


def _rounded_down(value: float, fineness: float) -> float:
    """To the last decimal place that `fineness` reaches."""
    step = 10.0 ** np.floor(np.log10(fineness))
    return float(tidy(np.floor(value / step) * step))
