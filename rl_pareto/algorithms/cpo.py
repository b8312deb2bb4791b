"""Constrained Policy Optimization (Achiam et al., 2017)."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.combiner import EpisodeStats, Floored
from rl_pareto.learning.joint import Joint
from rl_pareto.maths.cpo import Case, cpo_weights, joint_cpo_weights
from rl_pareto.settings import setting


@dataclass
class ConstrainedOptimum(Floored):
    """The best step within the trust region and the linearised cost constraint."""

    cpo_violation: Literal["per-step", "per-episode"] = setting(
        "per-step", "Whether the excess cost is divided by the episode's length."
    )
    cpo_margin_gain: float = setting(
        0.1, "How fast the constraint tightens while the cost stays over; 0 as published.", ge=0
    )
    violation: float | None = field(default=None, init=False)
    """None until an episode has ended: the step then only keeps the cost from rising."""
    margin: float = field(default=0.0, init=False)
    """A step fitted to one batch lowers cost less than it promises; this makes up for it."""
    case: int = field(default=Case.SLACK, init=False)

    most_odds: float = field(default=np.inf, init=False)
    is_floored: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if self.settings.standardise == "both":
            raise ValueError("It needs the cost in its own units: `standardise` cannot be both.")

    def observe(self, episodes: EpisodeStats) -> None:
        self.most_odds = episodes.most_odds
        if episodes.excess < 0 or not (self.saturated() or self.is_floored):
            change = self.cpo_margin_gain * episodes.excess * episodes.target
            self.margin = max(self.margin + change * episodes.fresh, 0.0)
        self.violation = episodes.cost - episodes.target + self.margin
        if self.cpo_violation == "per-step":
            self.violation /= episodes.length  # The surrogate is a mean over steps.

    def trust_weights(self, gram: np.ndarray, max_kl: float) -> np.ndarray:
        weights, self.case = cpo_weights(gram, self.violation or 0.0, max_kl)
        return self.floored(weights, gram, max_kl)

    def floored(self, weights: np.ndarray, gram: np.ndarray, max_kl: float) -> np.ndarray:
        """With the reward's natural gradient given at least its floor's share of the step."""
        pulls = weights * np.sqrt(gram.diagonal())
        least = pulls[1:].sum() / self.most_odds
        self.is_floored = bool(gram[0, 0] > 0 and least > max(pulls[0], 0))
        if not self.is_floored:
            return weights
        weights = np.r_[least / np.sqrt(gram[0, 0]), weights[1:]]
        return weights * min(np.sqrt(2 * max_kl / (weights @ gram @ weights or 1)), 1)

    def accepts(self, gains: np.ndarray, weights: np.ndarray) -> bool:
        if self.is_floored:
            return super().accepts(gains, weights)
        slack = -(self.violation or 0.0)
        return bool(-gains[1] <= max(slack, 0) and (slack <= 0 or gains[0] >= 0))

    def saturated(self) -> bool:
        return self.case == Case.RECOVERY

    def diagnostics(self) -> dict[str, float]:
        return {"cpo_case": float(self.case)}


@dataclass
class JointOptimum(Joint):
    """The same within every linearised constraint at once."""

    @property
    def _violations(self) -> np.ndarray:
        return np.array([part.violation or 0.0 for part in self._parts])

    @property
    def _parts(self) -> Any:
        return self.parts

    def trust_weights(self, gram: np.ndarray, max_kl: float) -> np.ndarray:
        weights, case = joint_cpo_weights(gram, self._violations, max_kl)
        for part, weight in zip(self._parts, weights[1:], strict=True):
            part.case = case if weight > 0 else Case.SLACK
        weights = self._parts[0].floored(weights, gram, max_kl)
        for part in self._parts:
            part.is_floored = self._parts[0].is_floored
        return weights

    def accepts(self, gains: np.ndarray, weights: np.ndarray) -> bool:
        if self._parts[0].is_floored:
            return super().accepts(gains, weights)
        slacks = -self._violations
        is_held = -gains[1:] <= np.maximum(slacks, 0)
        return bool(is_held.all() and ((slacks <= 0).any() or gains[0] >= 0))


CPO = Method(
    "Constrained policy optimisation",
    ConstrainedOptimum,
    "trust-region",
    defaults={"standardise": "reward"},
    joint=JointOptimum,
)
