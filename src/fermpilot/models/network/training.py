"""The ten training algorithms that Peng et al. (2014) tried, each on a whole batch of networks at once.

An algorithm is one epoch: it takes the objective, the iterate and its own memory, and gives the next iterate.
Every array in the memory has a row per network, so networks that have finished can be dropped from the batch.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fermpilot.models.network.batch import Iterate, Networks, Objective

Memory = dict[str, np.ndarray]
Algorithm = Callable[[Objective, Iterate, Memory], Iterate]
Rule = Callable[[np.ndarray, Memory], np.ndarray]

GOAL = 1e-5  # the paper's, for the mean squared error on scaled data
LEARNING_RATE = 0.01  # the paper's
MOMENTUM = 0.9
FLAT_GRADIENT = 1e-9
LINE_SEARCH_TRIALS = 6


def train(
    networks: Networks,
    X: np.ndarray,
    y: np.ndarray,
    algorithm: str = "levenberg-marquardt",
    *,
    weights: np.ndarray | None = None,
    epochs: int = 1000,
    goal: float = GOAL,
) -> Networks:
    """Train each network until its mean squared error reaches `goal`, and keep the best parameters it came across.

    `weights` has a column per row of X, and may have a row per network: a weight of 0 leaves a run out.
    """
    shares = np.broadcast_to(1.0 if weights is None else weights, (len(networks.units), len(y)))
    objective = Objective(X, y, shares / shares.sum(axis=1, keepdims=True), networks.units)
    here, memory, active = objective.at(networks.parameters), Memory(), np.arange(len(shares))
    best, lowest = here.parameters.copy(), here.error.copy()
    for _ in range(epochs):
        going = (here.error > goal) & (np.abs(here.gradient).max(axis=1) > FLAT_GRADIENT)
        if not going.any():
            break
        if not going.all():
            objective, here, active = objective.take(going), here.take(going), active[going]
            memory = {name: values[going] for name, values in memory.items()}
        here = ALGORITHMS[algorithm](objective, here, memory)
        better = here.error < lowest[active]
        best[active[better]], lowest[active[better]] = here.parameters[better], here.error[better]
    return Networks(best, networks.units)


def gradient_descent(objective: Objective, here: Iterate, memory: Memory, momentum: float = 0.0) -> Iterate:
    """δ ← mδ − rate × g."""
    memory["step"] = momentum * memory.get("step", 0.0) - LEARNING_RATE * here.gradient
    return objective.at(here.parameters + memory["step"])


def adaptive_descent(objective: Objective, here: Iterate, memory: Memory) -> Iterate:
    """Momentum with a rate that grows 5% after a gain. A step that costs over 4% is undone, and the rate cut 30%."""
    rate = memory.get("rate", np.full(len(here.error), LEARNING_RATE))
    step = MOMENTUM * memory.get("step", 0.0) - rate[:, None] * here.gradient
    there = objective.at(here.parameters + step)
    kept = there.error <= 1.04 * here.error
    memory.update(step=step * kept[:, None], rate=rate * np.select([there.error < here.error, kept], [1.05, 1], 0.7))
    return there.where(kept, here)


def resilient(objective: Objective, here: Iterate, memory: Memory) -> Iterate:
    """Each parameter has its own step, which grows while its slope keeps its sign and halves when that flips."""
    sign = np.sign(here.gradient)
    agreement = sign * memory.get("sign", 0.0)
    size = np.minimum(memory.get("size", 0.07) * np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1), 50)
    memory.update(size=size, sign=np.where(agreement < 0, 0, sign))
    return objective.at(here.parameters - size * memory["sign"])


def levenberg_marquardt(objective: Objective, here: Iterate, memory: Memory) -> Iterate:
    """A damped Gauss-Newton step. The damping falls after a gain; after a loss the step is undone and it rises."""
    damping = memory.get("damping", np.full(len(here.error), 1e-3))
    there = objective.at(here.parameters + objective.damped_step(here.parameters, damping))
    kept = there.error < here.error
    memory["damping"] = np.clip(damping * np.where(kept, 1 / 3, 4), 1e-12, 1e10)
    return there.where(kept, here)


def along_lines(objective: Objective, here: Iterate, memory: Memory, rule: Rule, newton: bool = False) -> Iterate:
    """Search along the direction that `rule` gives, or straight downhill at first and wherever that leads uphill.

    For the rules, g is the gradient, d the last direction, s the last step and y the change of g over it.
    """
    gradient = here.gradient
    direction = rule(gradient, memory) if memory else -gradient
    direction = np.where(_dot(direction, gradient) < 0, direction, -gradient)
    # A Newton-like direction has its own length. For the others, expect the same gain as from the last step.
    first = np.ones(len(gradient))
    if memory and not newton:
        first = np.clip(_divide_or_zero(_dot(memory["s"], memory["g"]), _dot(direction, gradient))[:, 0], 1e-3, 1e4)
    there = line_search(objective, here, direction, first, flatness=0.9 if newton else 0.2)
    memory.update(g=gradient, d=direction, s=there.parameters - here.parameters, y=there.gradient - gradient)
    return there


def fletcher_reeves(g: np.ndarray, last: Memory) -> np.ndarray:
    """−g + d gᵀg / g₋ᵀg₋, restarting after as many steps as there are parameters."""
    last["age"] = (last.get("age", np.zeros((len(g), 1))) + 1) % g.shape[1]
    return -g + (last["age"] > 0) * last["d"] * _divide_or_zero(_dot(g, g), _dot(last["g"], last["g"]))


def polak_ribiere(g: np.ndarray, last: Memory) -> np.ndarray:
    """−g + d max(0, gᵀy / g₋ᵀg₋)."""
    return -g + last["d"] * np.maximum(_divide_or_zero(_dot(g, last["y"]), _dot(last["g"], last["g"])), 0)


def powell_beale(g: np.ndarray, last: Memory) -> np.ndarray:
    """Beale's −g + d gᵀy/dᵀy + dₜ gᵀyₜ/dₜᵀyₜ, where t is the last restart.

    By Powell's tests it restarts when |gᵀg₋| ≥ 0.2 gᵀg, or the direction's slope is not within 20% of gᵀg.
    """
    two_terms = -g + last["d"] * _divide_or_zero(_dot(g, last["y"]), _dot(last["d"], last["y"]))
    d, y, square = last.get("restart_d", 0 * g), last.get("restart_y", 0 * g), _dot(g, g)
    three_terms = two_terms + d * _divide_or_zero(_dot(g, y), _dot(d, y))
    restart = (np.abs(_dot(g, last["g"])) >= 0.2 * square) | (np.abs(_dot(g, three_terms) + square) > 0.2 * square)
    restart |= "restart_d" not in last
    last.update(restart_d=np.where(restart, last["d"], d), restart_y=np.where(restart, last["y"], y))
    return np.where(restart, two_terms, three_terms)


def bfgs(g: np.ndarray, last: Memory) -> np.ndarray:
    """−Hg, after H ← (I − ρsyᵀ) H (I − ρysᵀ) + ρssᵀ with ρ = 1/sᵀy. The update is skipped unless sᵀy > 0."""
    s, y = last["s"], last["y"]
    if "inverse" not in last:
        last["inverse"] = np.tile(np.eye(g.shape[1]), (len(g), 1, 1))
    inverse, rho = last["inverse"], np.maximum(_divide_or_zero(1.0, _dot(s, y)), 0)
    mapped = (inverse @ y[:, :, None])[:, :, 0]
    half = rho * (s * (1 + rho * _dot(y, mapped)) / 2 - mapped)
    inverse += np.stack([half, s], axis=2) @ np.stack([s, half], axis=1)
    return -(inverse @ g[:, :, None])[:, :, 0]


def one_step_secant(g: np.ndarray, last: Memory) -> np.ndarray:
    """BFGS from H = I at every step, so no matrix is kept: −g + As + By."""
    s, y = last["s"], last["y"]
    rho = np.maximum(_divide_or_zero(1.0, _dot(s, y)), 0)
    b = rho * _dot(s, g)
    return -g + (rho * _dot(y, g) - (1 + rho * _dot(y, y)) * b) * s + b * y


def line_search(
    objective: Objective, start: Iterate, direction: np.ndarray, first: np.ndarray, flatness: float
) -> Iterate:
    """Look for a step that lowers the error and leaves at most `flatness` of the slope (the strong Wolfe conditions).

    The step grows until it overshoots, then a parabola through the bracket's ends gives the next trial.
    """
    slope = _dot(start.gradient, direction)[:, 0]
    best, rows, step = start.take(np.arange(len(slope))), np.arange(len(slope)), first
    near = np.stack([np.zeros_like(slope), start.error, slope])  # step, error and slope at each end of the bracket
    far = np.full_like(near, np.inf)
    for _ in range(LINE_SEARCH_TRIALS):
        trial = objective.take(rows).at(start.parameters[rows] + step[:, None] * direction[rows])
        found = np.stack([step, trial.error, _dot(trial.gradient, direction[rows])[:, 0]])
        lower = trial.error < np.minimum(best.error[rows], start.error[rows] + 1e-4 * step * slope[rows])
        best.parameters[rows[lower]], best.error[rows[lower]] = trial.parameters[lower], trial.error[lower]
        best.gradient[rows[lower]] = trial.gradient[lower]
        short, searching = lower & (found[2] < 0), ~lower | (np.abs(found[2]) > -flatness * slope[rows])
        near, far = np.where(short, found, near)[:, searching], np.where(short, far, found)[:, searching]
        rows = rows[searching]
        if not rows.size:
            break
        bracketed = np.isfinite(far[0])
        width = np.where(bracketed, far[0] - near[0], 3 * near[0])
        share = _divide_or_zero(-near[2] * width, 2 * (far[1] - near[1] - near[2] * width)).clip(0.05, 0.9)
        step = near[0] + width * np.where(bracketed, share, 1)
    return best


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.vecdot(one, other)[:, None]


def _divide_or_zero(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    """Zero where the divisor is, which turns each rule into a step straight downhill."""
    return top / np.where(np.abs(bottom) > 1e-100, bottom, np.inf)


ALGORITHMS: dict[str, Algorithm] = {
    "fletcher-reeves": partial(along_lines, rule=fletcher_reeves),
    "polak-ribiere": partial(along_lines, rule=polak_ribiere),
    "powell-beale": partial(along_lines, rule=powell_beale),
    "bfgs": partial(along_lines, rule=bfgs, newton=True),
    "one-step-secant": partial(along_lines, rule=one_step_secant),
    "resilient": resilient,
    "gradient-descent": gradient_descent,
    "momentum": partial(gradient_descent, momentum=MOMENTUM),
    "adaptive-momentum": adaptive_descent,
    "levenberg-marquardt": levenberg_marquardt,
}
