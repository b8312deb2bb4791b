"""Constrained Policy Optimization (Achiam et al., 2017)."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.combiner import Combiner, EpisodeStats
from rl_pareto.maths.cpo import Case, cpo_weights


@dataclass
class ConstrainedOptimum(Combiner):
    """The best step within the trust region and the linearised cost constraint."""

    violation: float | None = None
    """None until an episode has ended: the step then only keeps the cost from rising."""
    margin: float = 0.0
    """A step fitted to one batch lowers cost less than it promises; this makes up for it."""
    case: int = Case.SLACK

    def __post_init__(self) -> None:
        if self.settings.standardise == "both":
            raise ValueError("cpo needs the cost in its own units: `standardise` cannot be both.")

    def observe(self, episodes: EpisodeStats) -> None:
        if episodes.excess < 0 or not self.saturated():
            change = self.settings.cpo_margin_gain * episodes.excess * episodes.target
            self.margin = max(self.margin + change * episodes.fresh, 0.0)
        self.violation = episodes.cost - episodes.target + self.margin
        if self.settings.cpo_violation == "per-step":
            self.violation /= episodes.length  # The surrogate is a mean over steps.

    def trust_weights(self, gram: np.ndarray, max_kl: float) -> np.ndarray:
        weights, self.case = cpo_weights(gram, self.violation or 0.0, max_kl)
        return weights

    def accepts(self, gains: np.ndarray, weights: np.ndarray) -> bool:
        slack = -(self.violation or 0.0)
        return bool(-gains[1] <= max(slack, 0) and (slack <= 0 or gains[0] >= 0))

    def saturated(self) -> bool:
        return self.case == Case.RECOVERY

    def diagnostics(self) -> dict[str, float]:
        return {"cpo_case": float(self.case)}


CPO = Method(
    "Constrained policy optimisation",
    ConstrainedOptimum,
    "trust-region",
    defaults={"standardise": "reward"},
)
