"""One member of the ensemble: improved by Levenberg-Marquardt steps, with its SDs learned by marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.filtering.outliers import credence, misfit
from fermpilot.dynamics.fitting.likelihood import Likelihood

_LONGEST_MOVE = 1.5  # in prior SDs
_FURTHEST_SCALE = 3.0  # in widths of its prior: with more spread or drift, the filter's linearisation fails


@dataclass(frozen=True, eq=False)
class Member:
    """`targets` perturb the priors' centres and each batch's two kinds of error, in SDs."""

    likelihood: Likelihood
    theta: np.ndarray
    scales: np.ndarray
    targets: tuple[np.ndarray, Sequence[np.ndarray]]
    damping: float = 1.0

    def only(self, numbers: np.ndarray) -> "Member":
        """To be refitted to some of the batches."""
        targets = self.targets[0], [self.targets[1][number] for number in numbers]
        return replace(self, likelihood=self.likelihood.only(numbers), targets=targets)

    @cached_property
    def balance(self) -> Balance:
        return self.likelihood.layout.balance(self.theta[None], self.scales[None])

    def stepped(self, learning: bool) -> "Member":
        """One step, with the filter's gains held. While `learning`, the SDs are brought up to date too."""
        here = _Linearised(self, learning)
        if not np.isfinite(here.cost):
            return self
        scales, damping = here.learned_scales() if learning else self.scales, self.damping
        for _ in range(4):
            factor = here.factor(damping)
            move = cho_solve(factor, here.slopes @ here.errors - here.z)
            share = min(1.0, _LONGEST_MOVE / max(np.abs(move).max(), 1e-9))
            for length, next_damping in ((share, damping / 4), (share / 3, 2 * damping + 0.3)):
                straight = length * move
                cost, errors = here.cost_after(straight)
                if not np.isfinite(cost):
                    continue
                best, foreseen = straight, here.errors - straight @ here.slopes
                if cost > (here.cost + (foreseen @ foreseen + np.sum((here.z + straight) ** 2)) / 2) / 2:
                    # Solving again for what the straight step missed bends it along a curved valley.
                    bent = straight + cho_solve(factor, here.slopes @ (errors - foreseen))
                    cost, best = min((cost, straight), (here.cost_after(bent)[0], bent), key=lambda each: each[0])
                if cost < here.cost:
                    theta = self.theta + best * here.sds
                    return replace(self, theta=theta, scales=scales, damping=next_damping)
            damping = 8 * damping + 3
        return replace(self, scales=scales)

    @cached_property
    def evidence(self) -> float:
        """The log probability of this optimum with its SDs, by Laplace's approximation."""
        here, layout = _Linearised(self, False), self.likelihood.layout
        if not np.isfinite(here.cost):
            return -np.inf
        logs = np.log(self.scales / layout.prior_scales)
        of_scales = logs @ layout.scale_precision @ logs / 2
        return -float(here.misfit + here.z @ here.z / 2 + of_scales + np.log(here.factor(0)[0].diagonal()).sum())


class _Linearised:
    """The cost is (|errors|² + |z|²) / 2, with the errors in SDs of their forecasts and z in those of θ's prior."""

    def __init__(self, member: Member, learning: bool) -> None:
        self._member, likelihood, (centres, targets) = member, member.likelihood, member.targets
        self._forecasts = likelihood.forecasts(member.balance, learning)
        errors, sds, shares = (
            np.concatenate([getattr(each, part) for each in self._forecasts]) for part in ("errors", "sds", "shares")
        )
        near = sum(len(course.rows) for course in likelihood.courses)
        self.misfit = float(np.sum((misfit(errors / sds) + np.log(sds))[:near]))
        self._weights = np.sqrt(shares * credence(errors / sds)) / sds
        pairs = zip([each[kind] for kind in (0, 1) for each in targets], self._forecasts, strict=False)
        self._targets = np.concatenate([row[: len(each.errors)] for row, each in pairs])
        self.sds = member.scales[likelihood.layout.scale_of_theta]
        self.z, self.errors = member.theta / self.sds - centres, self._weights * errors - self._targets
        self.slopes = np.hstack([each.by_theta for each in self._forecasts]) * self._weights * self.sds[:, None]
        self._curvature = self.slopes @ self.slopes.T
        # Beyond this, rounding would swamp the prior.
        sound = self._curvature.trace() < 1e14
        self.cost = (self.errors @ self.errors + self.z @ self.z) / 2 if sound else np.inf

    def factor(self, damping: float) -> tuple[np.ndarray, bool]:
        return cho_factor(self._curvature + (1 + damping) * np.eye(len(self.z)), lower=True, check_finite=False)

    def cost_after(self, move: np.ndarray) -> tuple[float, np.ndarray]:
        moved = replace(self._member, theta=self._member.theta + move * self.sds)
        errors = self._weights * moved.likelihood.errors(moved.balance, self._forecasts) - self._targets
        cost = (errors @ errors + np.sum((self.z + move) ** 2)) / 2
        return float(cost) if np.isfinite(cost) else np.inf, errors

    def learned_scales(self) -> np.ndarray:
        """Each SD after a Newton step in its logarithm, whose slope is Σ squares − Σ degrees of freedom (MacKay 1992).

        The squares are those of the random terms' estimates. The degrees of freedom are how far the data fix them.
        """
        layout, scales = self._member.likelihood.layout, self._member.scales
        inverse_root = solve_triangular(self.factor(0)[0], np.eye(len(self.z)), lower=True, check_finite=False)
        explained = inverse_root @ self.slopes
        z, errors = self._member.theta / self.sds, self.errors + self._targets
        move = inverse_root.T @ (explained @ errors - inverse_root @ z)
        z, errors = z + move, errors - move @ self.slopes
        squares = np.bincount(layout.scale_of_theta, z**2, len(scales))
        counts = np.bincount(layout.scale_of_theta, 1 - np.sum(inverse_root**2, axis=0), len(scales))
        ends = np.cumsum([len(each.errors) for each in self._forecasts])
        for each, end in zip(self._forecasts, ends, strict=True):
            own = slice(end - len(each.errors), end)
            effects = each.by_noise * self._weights[own]
            left = np.eye(len(each.errors)) - explained[:, own].T @ explained[:, own]
            squares += np.bincount(each.noise_scales, (effects @ errors[own]) ** 2, len(scales))
            counts += np.bincount(each.noise_scales, np.vecdot(effects @ left, effects), len(scales))
        slopes = squares - counts - layout.scale_precision @ np.log(scales / layout.prior_scales)
        changes = np.linalg.solve(np.diag(squares + counts) + layout.scale_precision, slopes)
        changes = (layout.widths > 0) * np.clip(changes, -0.7, 0.7)
        largest = layout.prior_scales * np.exp(_FURTHEST_SCALE * layout.widths)
        return np.clip(scales * np.exp(changes), layout.least_scales, largest)
