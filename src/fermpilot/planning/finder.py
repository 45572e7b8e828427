"""The schedule to run for production, those to run to learn, and the best simple feeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.planning.choices import Choices
from fermpilot.planning.curves import Law
from fermpilot.planning.harvest import measured_harvest, repeated_harvest
from fermpilot.planning.novelty import SOFT, credited
from fermpilot.planning.proposal import Proposal
from fermpilot.planning.scenarios import Scenarios
from fermpilot.planning.search import Assessment, Merit, Search

_CAUTION = 0.15  # the members' SDs of the gain that are taken off it
_AVERSION = 1.0  # and their variances, which keeps a plan from where the model knows next to nothing
_SPREAD = 1.7  # so few scenarios would hold no batch that is unlucky enough to fall off a cliff
_FLOOR = 0.05  # of the usual harvest: a batch that makes less has failed, and it matters little by how much
_GUESSES, _RECENT = 24, 12  # random starts, and the past batches that a trial must differ from
_CUTS = np.geomspace(0.002, 1, 12)  # shares of the feeds
_APART = 0.3  # the root-mean-square distance, on the choices' scales, from which two schedules count as different
_REPULSION = 0.1  # the cost of a trial that repeats another batch
_EAGER = 0.15  # the weight of a trial's mean gain, beside its expected improvement
_BOLD = 4.0  # a trial's novelty counts this many times less


class ScheduleFinder:
    """It searches on a pair of scenarios for each member, and judges the result on ten fresh pairs."""

    def __init__(self, choices: Choices, known: Filter, seed: int) -> None:
        task, rng = choices.task, np.random.default_rng(seed)
        self.choices, self._seed = choices, seed
        self.few, self.many = Scenarios(known, 1, rng, _SPREAD), Scenarios(known, 10, rng)
        self.measured = {past.name: measured_harvest(task, self.few, past) for past in task.model.summary.past}
        self.record = max(task.model.summary.past, key=lambda past: self.measured[past.name])
        self._repeated, self.repeated = (repeated_harvest(choices, each, self.record) for each in (self.few, self.many))
        self._floor = _FLOOR * self._repeated.mean() + 1e-300

    def gains(self, harvests: np.ndarray) -> np.ndarray:
        """For each member, the logarithm of the ratio to what a repeat of the best batch so far would give."""
        return self.few.by_member(np.log((harvests + self._floor) / (self._repeated + self._floor)))

    def gains_of(self, proposal: Proposal) -> np.ndarray:
        return self.gains(replace(proposal, scenarios=self.few).harvests)

    def cautious(self, assessed: Assessment) -> np.ndarray:
        """The most hopeful member counts as the next one does, so no plan rests on the quirk of one."""
        gains = np.sort(self.gains(assessed.harvests), axis=1)
        gains[:, -1] = gains[:, -2]
        doubt = np.hypot(gains.std(axis=1), SOFT)
        return credited(gains.mean(axis=1), assessed.novelty) - _CAUTION * doubt - _AVERSION * doubt**2 - assessed.cost

    def best(self) -> Proposal:
        choices, search, rng = self.choices, Search(self.choices, self.few), np.random.default_rng([self._seed, 0])
        past = choices.task.model.summary.past
        leading = sorted(range(len(past)), key=lambda number: -self.measured[past[number].name])[:4]
        tried = search.ranked([choices.like(choices.experience.rows[n], past[n].end_h) for n in leading], self.cautious)
        guesses = search.ranked([self._varied(tried[n % 2], rng) for n in range(_GUESSES)], self.cautious)
        summits = [search.climb(start, self.cautious, 14) for start in (tried[0], guesses[0])]
        return self._finished(choices, search.ranked(summits, self.cautious)[0], self.cautious)

    def simple(self, law: str, best: Proposal) -> Proposal:
        """The best schedule in which each chosen feed follows this law."""
        choices, start = self.choices.with_curves(dict.fromkeys(self.choices.curves, Law(law)), self._again(best))
        search, rng = Search(choices, self.few), np.random.default_rng([self._seed, 1])
        guesses = search.ranked([self._varied(start, rng, choices) for _ in range(_GUESSES)], self.cautious)
        summits = [search.climb(each, self.cautious, 20) for each in (start, guesses[0])]
        return self._finished(choices, search.ranked(summits, self.cautious)[0], self.cautious)

    def trial(self, best: Proposal, earlier: Sequence[Proposal]) -> Proposal:
        """The schedule that adds most to the expected improvement of the `earlier` ones, and that differs from them."""
        choices, search = self.choices, Search(self.choices, self.few)
        to_beat = np.max([np.zeros(self.few.members[-1] + 1), *map(self.gains_of, earlier)], axis=0)
        taken = np.array([*choices.experience.rows[-_RECENT:], *(each.rows for each in earlier)])
        others = choices.course(taken, best.end_h)

        def promising(assessed: Assessment) -> np.ndarray:
            gains = credited(self.gains(assessed.harvests), assessed.novelty[:, None] / _BOLD)
            improvement = SOFT * np.logaddexp(0, (gains - to_beat) / SOFT).mean(axis=1)
            distances = ((choices.course(assessed.rows, best.end_h)[:, None] - others) ** 2).sum(axis=3).mean(axis=2)
            likeness = np.exp(-distances / _APART**2).sum(axis=1)
            return improvement + _EAGER * (gains.mean(axis=1) - assessed.cost) - _REPULSION * likeness

        rng, centre = np.random.default_rng([self._seed, 2, len(earlier)]), self._again(best)
        starts = [self._varied(centre, rng, size=0.6) for _ in range(_GUESSES // 2)] + [centre] * (not earlier)
        return self._finished(choices, search.climb(search.ranked(starts, promising)[0], promising, 10), promising, 3)

    def _again(self, proposal: Proposal) -> np.ndarray:
        """Its vector among all the choices."""
        return proposal.choices.with_curves(self.choices.curves, proposal.vector)[1]

    def _varied(
        self, vector: np.ndarray, rng: np.random.Generator, choices: Choices | None = None, size: float = 1.0
    ) -> np.ndarray:
        """Each feed by a factor that wanders over the run, and the rest by a step."""
        choices = choices or self.choices
        factors = {
            name: np.exp(size * np.interp(curve.shares, np.linspace(0, 1, 4), 0.6 * rng.normal(size=4)))
            for name, curve in choices.curves.items()
        }
        moved = vector + size * 0.5 * choices.units * rng.normal(size=len(vector)) * ~choices.is_level
        return choices.with_feeds_times(moved, factors)

    def _finished(self, choices: Choices, vector: np.ndarray, merit: Merit, iterations: int = 8) -> Proposal:
        """A few scenarios misjudge how near a ceiling is. The many correct that, and have the last word."""
        task, (choices, vector) = choices.task, choices.settled(vector)
        search = Search(choices, self.few)

        def cut_by(share: float) -> Proposal:
            factors = dict.fromkeys(task.feed_limits, 1 - share)
            return Proposal(choices, choices.with_feeds_times(vector, factors), self.many, self.repeated)

        reached = self._reached(cut_by(0), search)
        for _ in range(3):
            vector = search.corrected(vector, reached).climb(vector, merit, iterations)
            reached = self._reached(proposal := cut_by(0), search)
            if max(reached.values(), default=0) <= 1.01:
                break
        avoidable = [name for name, share in reached.items() if share > 1 >= self._reached(cut_by(1), search)[name]]
        for share in _CUTS:
            reached = self._reached(proposal, search)
            is_in_bottles = all(proposal.totals[choices.places[name]] <= most for name, most in task.max_total.items())
            if is_in_bottles and all(reached[name] <= 1 for name in avoidable):
                break
            proposal = cut_by(share)
        return proposal

    @staticmethod
    def _reached(proposal: Proposal, search: Search) -> dict[str, float]:
        """For each ceiling that can be kept, the share of it that is reached with the task's probability."""
        task = proposal.choices.task
        return {
            name: float(np.quantile(proposal.peaks(name, from_h), task.probability, method="higher"))
            / task.ceilings[name]
            for name, from_h in search.keepable_from.items()
        }
