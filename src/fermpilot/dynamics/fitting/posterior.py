"""The posterior of the balance as an ensemble, by randomised maximum likelihood.

Each member fits perturbed data under perturbed priors, from a start of its own, and learns its own SDs. So members may
settle on different accounts of the same batches, and away from the data they differ as much as the priors allow.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fermpilot._picks import evenly_picked
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.fitting.likelihood import Likelihood
from fermpilot.dynamics.fitting.member import Member
from fermpilot.dynamics.fitting.unknowns import Parameterisation, Unknowns

MEMBERS = 12
_ROUGH_STEPS, _FINE_STEPS = 10, 8
_FOLD_MEMBERS, _FOLD_STEPS = 4, 3
_SEARCH_BATCHES = 12  # the members find their way on this many
_FIRST_NOISE = 3.0  # times the priors' centres: a start that is far off must not be held to every wiggle
_HOPELESS = 3.0  # a member this many √readings less probable than the best, in logarithms, is stuck


def fit_members(unknowns: Unknowns, training: Training, rng: np.random.Generator) -> list[Member]:
    likelihood = Likelihood(layout := Parameterisation(unknowns), training)
    scales = layout.prior_scales.copy()
    scales[likelihood.noise_scales] *= _FIRST_NOISE
    is_parameter = np.arange(len(layout.scale_of_theta)) < len(layout.slots)
    members = [
        Member(likelihood, 0.5 * is_parameter * targets[0] * scales[layout.scale_of_theta], scales, targets)
        for targets in _targets(likelihood, rng)
    ]
    some = evenly_picked(len(training.batches), _SEARCH_BATCHES)
    rough = Likelihood(layout, training, rough=True)
    scouts = _rescued([_learned(replace(member, likelihood=rough).only(some), _ROUGH_STEPS) for member in members])
    members = [
        replace(member, theta=scout.theta, scales=scout.scales) for member, scout in zip(members, scouts, strict=True)
    ]
    return [_learned(member, _FINE_STEPS) for member in members]


def extended(
    members: Sequence[Member], unknowns: Unknowns, training: Training, rng: np.random.Generator
) -> list[Member]:
    """Refitted with further parameters and SDs, which `unknowns` has after the others of their kinds."""
    layout, before = Parameterisation(unknowns), len(members[0].likelihood.layout.slots)
    likelihood = Likelihood(layout, training)
    new, result = np.s_[before : len(layout.slots)], []
    for member, (centres, errors) in zip(members, _targets(likelihood, rng), strict=True):
        theta = np.insert(member.theta, before, 0 * centres[new])
        scales = np.append(member.scales, layout.prior_scales[len(member.scales) :])
        targets = np.insert(member.targets[0], before, centres[new]), errors
        result.append(_learned(Member(likelihood, theta, scales, targets), _FINE_STEPS))
    return result


def fold_balances(members: Sequence[Member], training: Training) -> list[Balance]:
    """For each fold, some of the members refitted without its batches."""
    return [
        ensemble(
            [
                _learned(members[(fold * _FOLD_MEMBERS + i) % len(members)].only(kept), _FOLD_STEPS)
                for i in range(_FOLD_MEMBERS)
            ]
        )
        for fold, kept in enumerate(training.splits())
    ]


def ensemble(members: Sequence[Member]) -> Balance:
    thetas, scales = np.array([each.theta for each in members]), np.array([each.scales for each in members])
    return members[0].likelihood.layout.balance(thetas, scales)


def _targets(likelihood: Likelihood, rng: np.random.Generator) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """In opposite pairs, so that the ensemble's mean is near the posterior's."""
    targets = []
    for _ in range(MEMBERS // 2):
        centres = rng.normal(size=len(likelihood.layout.scale_of_theta))
        errors = [rng.normal(size=(2, len(course.rows))) for course in likelihood.courses]
        targets += [(sign * centres, [sign * each for each in errors]) for sign in (1, -1)]
    return targets


def _learned(member: Member, steps: int) -> Member:
    for step in range(steps):
        member = member.stepped(learning=step % 2 == 1)
    return member


def _rescued(members: list[Member]) -> list[Member]:
    """One that is stuck takes the place of one that is not."""
    evidence = np.array([member.evidence for member in members])
    readings = sum(len(course.rows) for course in members[0].likelihood.courses)
    is_sound = evidence >= evidence.max() - _HOPELESS * readings**0.5
    sound = np.argsort(-evidence)[: is_sound.sum()]
    return [member if is_sound[i] else members[sound[i % len(sound)]] for i, member in enumerate(members)]
