"""Many members run ahead under one plan, with the slopes by its feeds that a controller needs."""

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.balance.integrator import trajectory


@compiled
def rollout(
    packed: np.ndarray,
    weights: np.ndarray,
    bumps: np.ndarray,
    active: np.ndarray,
    firsts: np.ndarray,
    times: np.ndarray,
    inputs: np.ndarray,
    shares: np.ndarray,
    ends: np.ndarray,
    feeds: np.ndarray,
    outputs: np.ndarray,
    differentiate: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """See `Structure.rollout`. The slopes D of the state go forward by D ← F D + B, with F and B a step's Jacobian."""
    (members, count, size), moves, inputs = outputs.shape, len(feeds), inputs.copy()
    values, gains = np.zeros((members, count, moves)), np.zeros((members, count, moves, moves * differentiate))
    for move in range(moves):
        for k in range(ends[move], ends[move + 1]):
            inputs[k, 0] = shares[k] * feeds[move]
    free, nudges = np.full(1, ~0), np.full(1, np.abs(inputs[:, 0]).max() + 1 / (packed[0].supply[0] + 1e-30))
    for m in range(members):
        states, _, jacobians, _ = trajectory(
            packed[m : m + 1], weights[m], bumps, active, firsts[m], times, inputs, free, nudges, differentiate
        )
        moving = jacobians.shape[2]
        slopes, before = np.zeros((moves, moving)), np.empty(moving)
        for move in range(moves):
            for k in range(ends[move], ends[move + 1] * differentiate):
                for earlier in range(move + 1):
                    for i in range(moving):
                        before[i], slopes[earlier, i] = slopes[earlier, i], 0.0
                    for j in range(moving):
                        for i in range(moving):
                            slopes[earlier, i] += jacobians[k, j, i] * before[j]
                for i in range(moving):
                    slopes[move, i] += jacobians[k, size, i] * shares[k] / nudges[0]
            for o in range(count):
                for i in range(moving):
                    if outputs[m, o, i] != 0.0:
                        values[m, o, move] += outputs[m, o, i] * states[ends[move + 1], i]
                        for earlier in range((move + 1) * differentiate):
                            gains[m, o, move, earlier] += outputs[m, o, i] * slopes[earlier, i]
    return values, gains
