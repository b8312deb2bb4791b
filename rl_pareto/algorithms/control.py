"""CONTROL and its ablations: Pareto weights, re-balanced or not, perturbed or not."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.algorithms.thresholds import THRESHOLDS, Threshold
from rl_pareto.learning.combiner import Combiner, EpisodeStats
from rl_pareto.maths.pareto import min_norm_share, pareto_weights, rebalanced_share
from rl_pareto.settings import Settings


@dataclass
class Pareto(Combiner):
    """Improve both objectives, unless the threshold tips the balance to one."""

    rebalance: bool
    threshold: Threshold | None = None

    def observe(self, episodes: EpisodeStats) -> None:
        if self.threshold:
            self.threshold.observe(episodes)

    def weights(self, gram: np.ndarray) -> np.ndarray:
        share = rebalanced_share(gram) if self.rebalance else min_norm_share(gram)
        if self.threshold:
            share = self.threshold.clamp(share)
        normalised = self.rebalance and self.settings.rebalance_on == "normalised"
        return pareto_weights(gram, share, normalised=normalised)

    def saturated(self) -> bool:
        return self.threshold is not None and self.threshold.value <= 0

    def diagnostics(self) -> dict[str, float]:
        return {"threshold": self.threshold.value} if self.threshold else {}


def _threshold(settings: Settings) -> Threshold:
    return THRESHOLDS[settings.threshold_rule](settings)


CONTROL = Method(
    "Pareto weights, re-balanced, and perturbed to hold the limit",
    lambda s: Pareto(s, rebalance=True, threshold=_threshold(s)),
)
CONTROL_R = Method(
    "CONTROL without re-balancing", lambda s: Pareto(s, rebalance=False, threshold=_threshold(s))
)
CONTROL_P = Method(
    "CONTROL without perturbation", lambda s: Pareto(s, rebalance=True), constrained=False
)
MGDA = Method(
    "The shortest mix of the two gradients", lambda s: Pareto(s, rebalance=False), constrained=False
)
