"""The plan of feeds that does best over the scenarios: linearise, predict, solve, and check on the model itself."""

import math
from typing import NamedTuple

import numpy as np

from fermpilot.control.faults.causes import Hypothesis
from fermpilot.control.inputs import InputCourse, Inputs
from fermpilot.control.mpc import cost
from fermpilot.control.mpc.bias import ModelBias
from fermpilot.control.mpc.constraints import InputConstraints
from fermpilot.control.mpc.predictor import Predictor, best_changes
from fermpilot.control.mpc.scenarios import ScenarioSet
from fermpilot.control.mpc.usual import UsualBatch, assay_weights
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.structure import Horizon

FEWEST_STEPS, MOST_STEPS = 6, 24
MOVE_WEIGHT = 0.2
# Each of these weighs a share against the same share of tracking error: see `cost.terms`.
WASTE, CEILING, UNTRIED, ANCHOR = 1.0, 3.0, 3.0, 1.5
GENEROUS, RISK = 1.6, ((-0.1, 0.1), (0.4, 4.0))  # a multiple of the reference; shares lost by it, and their weights
MEANT = 3.0  # times the anchor, to a reference feed that is meant to give the set point
AFTER_HARVEST = 0.03
SPREAD = 0.25  # by which the scenarios widen when no assay is near
BLIND = 1 / 3  # of a batch without an assay: from here on the care is greatest
WATCHED, FEW_SCENARIOS = 0.1, 2  # with less care than this, feedback does the rest, and a pair of scenarios is enough
MOST_ITERATIONS = 5
PRESSED = 0.02  # a ceiling's weighted error, from which it is named as the limit


class Situation(NamedTuple):
    """What a plan starts from."""

    edges: np.ndarray  # of its steps
    hypotheses: list[Hypothesis]
    inputs: Inputs
    biomass: float
    doubt: float  # the biomass's SD, as a share of it
    care: float  # from 0 to 1, by the time until the next assay
    reference: np.ndarray
    assayed_h: list[float]  # when the biomass was assayed


class FeedPlan(NamedTuple):
    feeds: list[float]
    outputs: np.ndarray  # at the end of each step, as (scenarios, Planner.names, steps)
    binding: str | None = None  # the output whose ceiling holds the feed down
    solved: bool = True


class Planner:
    def __init__(self, model: Model, settings: ControlSettings, course: InputCourse, usual: UsualBatch) -> None:
        self._model, self._settings, self._course, self._usual = model, settings, course, usual
        structure, summary, output = model.structure, model.summary, model.columns.output
        self._span_h = summary.duration_h - summary.start_h
        limits = {name: level for name, level in settings.limits.items() if name in model.assayed}
        self._limits = np.array(list(limits.values()), float)
        self.names = [settings.controlled, "unused", *limits]
        self.names += [] if output in self.names else [output]
        weights = assay_weights(model) | {name: structure.weights_of(name) for name in ("unused", "growth_rate")}
        if settings.controlled == model.columns.substrate:
            weights["unused"] -= structure.weights_of("substrate")
        outputs = np.stack([weights[name] for name in self.names], axis=1)
        self._all, self._few = ScenarioSet(structure, outputs), ScenarioSet(structure, outputs[:FEW_SCENARIOS])
        self.biomass = self.names.index(output)
        self._bias = None
        if settings.reference and settings.setpoint and self.biomass == cost.CONTROLLED and not course.dosed:
            self._bias = ModelBias(model, course, settings.setpoint)
        self.end_h = max(summary.duration_h, settings.setpoint.hours[-1] if settings.setpoint else 0.0)

    def care(self, blind_h: float) -> float:
        return min(blind_h / (BLIND * self._span_h), 1.0)

    def edges(self, now: float, blind_h: float, ahead_h: float | None = None) -> np.ndarray:
        """The horizon reaches past the next assay, and far enough to see a corner of the set point in time."""
        settings, interval_h = self._settings, self._settings.interval_h
        if ahead_h is None:
            if settings.horizon:
                return now + interval_h * np.arange(settings.horizon + 1.0)
            crossing_h = interval_h * (settings.feed_limits[1] - settings.feed_limits[0]) / settings.max_move
            ahead_h = min(max(self._span_h / 8, crossing_h, blind_h), self._span_h / 2)
            ahead_h = min(ahead_h, self.end_h - now) if now < self.end_h else ahead_h
        intervals = max(round(ahead_h / interval_h), FEWEST_STEPS)
        each = 1 if self._course.dosed else math.ceil(intervals / MOST_STEPS)
        return np.array([now, *(now + interval_h * count for count in range(1, intervals + each, each))])

    def forecast(self, situation: Situation, feeds: list[float], solved: bool = True) -> FeedPlan:
        states, horizon, weights = self._start(situation)
        outputs, _ = self._model.structure.rollout(states, horizon, np.array(feeds), weights)
        return FeedPlan(feeds, outputs, solved=solved)

    def plan(self, situation: Situation, guess: np.ndarray, constraints: InputConstraints) -> FeedPlan:
        """Gauss–Newton steps from `guess`, each shortened until the model itself finds it better."""
        rollout, (states, horizon, weights) = self._model.structure.rollout, self._start(situation)
        feeds = np.array(constraints.nearest(guess.tolist()))
        for iteration in range(MOST_ITERATIONS):
            outputs, gains = rollout(states, horizon, feeds, weights, True)
            if iteration == 0:
                table = self._terms(situation, horizon, states, weights, outputs, gains, constraints.origin)
            errors, total = cost.errors(table, outputs, feeds)
            if (found := _improved(table, errors, gains, feeds, constraints)) is None:
                return self.forecast(situation, constraints.nearest([constraints.origin] * len(feeds)), solved=False)
            (change, promised), pressed = found, errors
            for share in (1.0, 0.4, 0.15):
                ahead, _ = rollout(states, horizon, tried := feeds + share * change, weights)
                new_errors, reached = cost.errors(table, ahead, tried)
                pressed = new_errors if share == 1 else np.maximum(pressed, new_errors)
                if reached <= total:
                    feeds, outputs = tried, ahead
                    break
            # Done if the linearisation held, or if it is of no use.
            if reached > total or abs(reached - promised) < 0.05 * total:
                break
        return FeedPlan(constraints.nearest(feeds.tolist()), outputs, self._binding(pressed, outputs.shape))

    def _start(self, situation: Situation) -> tuple[np.ndarray, Horizon, np.ndarray]:
        """The scenarios' states, the steps ahead, and the outputs' weights."""
        watched = situation.care < WATCHED and situation.hypotheses[0].probability > 1 - WATCHED
        scenarios = self._few if watched else self._all
        horizon = self._course.horizon(situation.edges, situation.inputs)
        return scenarios.states(situation.hypotheses, 1 + SPREAD * situation.care), horizon, scenarios.outputs

    def _terms(
        self,
        situation: Situation,
        horizon: Horizon,
        states: np.ndarray,
        weights: np.ndarray,
        outputs: np.ndarray,
        gains: np.ndarray,
        origin: float,
    ) -> np.ndarray:
        settings, edges, reference = self._settings, situation.edges, situation.reference
        assert settings.setpoint is not None
        ends, care, usual = edges[1:], situation.care * (situation.care >= WATCHED), self._usual.unused(edges[1:])
        counts, changes, on_reference = np.ones(len(ends)), np.zeros(len(ends)), np.zeros(usual.shape)
        if edges[0] < self.end_h < edges[-1]:
            counts[ends > self.end_h] = AFTER_HARVEST
        if settings.reference or self._course.dosed:
            changes = np.diff(reference, prepend=self._course.reference(edges[0] - settings.interval_h))
        changes[0] += origin
        wanted = settings.setpoint(ends)
        anchor = ANCHOR * situation.doubt
        if care and anchor and self._bias and self._bias.belief:
            anchor *= 1 + care * self._bias.belief * (MEANT - 1)
            wanted += self._bias(ends, situation.assayed_h)
        risks, borne, untried = np.zeros(len(states)), np.zeros(len(ends)), 0.0
        if care:
            # Waste is risky in so far as a generous feed would cost this scenario biomass.
            rollout = self._model.structure.rollout
            fed, overfed = (rollout(states, horizon, share * reference, weights)[0] for share in (1, GENEROUS))
            loss = 1 - overfed[:, self.biomass, -1] / np.maximum(fed[:, self.biomass, -1], 1e-300)
            on_reference, risks = fed[:, cost.UNUSED].copy(), care * np.interp(loss, *RISK)
            borne, untried = self._precedent(situation, care, float(risks.mean()))
        # A day without a bolus is no reason to hold to none.
        small = max(
            sum(reference.tolist()) / len(ends) * (2 if self._course.dosed else 0.3), settings.feed_limits[1] / 100
        )
        smooth = math.sqrt(settings.move_weight or MOVE_WEIGHT)
        return cost.terms(
            outputs, gains, self.biomass, wanted, counts, usual,
            (weights[:, cost.UNUSED] * states).sum(axis=1), on_reference, risks, self._limits, reference, changes,
            borne, small, (WASTE, CEILING, smooth, anchor, untried),
        )  # fmt: skip

    def _precedent(self, situation: Situation, care: float, risk: float) -> tuple[np.ndarray, float]:
        """The feed per biomass that past batches bore in each step, and the weight of going beyond it."""
        summary, columns, now = self._model.summary, self._model.columns, situation.edges[0]
        borne = self._usual.specific_feed(situation.edges[:-1]) * (summary.step_h if self._course.dosed else 1.0)
        typical = summary.typical_output(situation.edges) + 1e-300
        borne *= typical[:-1] / typical[1:]  # the cost knows the biomass at a step's end
        if columns.substrate or columns.byproducts:
            return borne, risk
        # No assay would show unused feed, so only precedent protects what is left of the batch. Cells beyond the
        # usual may be the estimate's error, and earn no more feed.
        sure = min(typical[0] / max(situation.biomass, 1e-300), 1) * max(1 - situation.doubt, 0.5)
        left = min(max(self.end_h - now, 0.0) / self._span_h, 1.0)
        # Unless the feed's effect is proven, even frequent assays show only late that it is not used.
        blind = care**3 if self._model.feed_effect_proven else care
        return sure * borne, care * risk / 3 + UNTRIED * blind * left**2

    def _binding(self, errors: np.ndarray, shape: tuple[int, ...]) -> str | None:
        """The output, or "untried" for the feed itself, whose ceiling the plan's first half presses on hardest."""
        *own, mean, _, _, untried = errors.reshape(-1, shape[2])[:, : shape[2] // 2 + 1].max(axis=1).tolist()
        pressure = {name: max(own[row :: shape[1]]) for row, name in enumerate(self.names) if row}
        pressure["unused"], pressure["untried"] = max(pressure["unused"], mean), untried
        return max(pressure, key=pressure.__getitem__) if max(pressure.values()) > PRESSED else None


def _improved(
    table: np.ndarray, errors: np.ndarray, gains: np.ndarray, feeds: np.ndarray, constraints: InputConstraints
) -> tuple[np.ndarray, float] | None:
    """The best change of `feeds` by the linearisation, and its cost by that. None if the solver fails."""
    offsets, bounds = feeds - constraints.origin, constraints.bounds()
    G, F, *_ = cost.linearised(table, errors, gains, offsets, np.zeros(len(feeds)))
    for _ in range(2):
        if (moves := best_changes(Predictor(G, F), 0.0, 0.0, bounds)) is None:
            return None
        change = moves.cumsum() - offsets
        G, F, promised, breaks = cost.linearised(table, errors, gains, offsets, change)
        if not breaks:
            break
    return change, promised
