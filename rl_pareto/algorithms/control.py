"""CONTROL and its ablations: Pareto weights, re-balanced or not, perturbed or not."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.algorithms.thresholds import THRESHOLDS, Threshold
from rl_pareto.learning.combiner import Combiner, EpisodeStats, Floored
from rl_pareto.learning.joint import Joint, shares_from_odds
from rl_pareto.maths.pareto import min_norm_share, min_norm_shares, pareto_weights, rebalanced_share
from rl_pareto.settings import setting


@dataclass
class Pareto(Combiner):
    """Improve both objectives, by the shortest mix of their gradients."""

    def share(self, gram: np.ndarray) -> float:
        """The reward's part of the mix."""
        return min_norm_share(gram)

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return pareto_weights(gram, self.share(gram), normalised=False)


@dataclass
class Rebalanced(Pareto):
    rebalance_on: Literal["normalised", "raw"] = setting(
        "normalised", "Which gradients the re-balanced weights multiply."
    )

    def share(self, gram: np.ndarray) -> float:
        return rebalanced_share(gram)

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return pareto_weights(gram, self.share(gram), normalised=self.rebalance_on == "normalised")


@dataclass
class Perturbed(Pareto, Floored):
    """A threshold tips the balance to one objective, as the cost requires."""

    threshold_rule: Literal["band", "stepped", "printed"] = setting(
        "band", "How the perturbation's threshold follows the cost."
    )
    initial_threshold: float = setting(0.55, "The threshold at the start.", ge=0, le=1)
    band_width: float = setting(0.05, "The reward's share stays within this of it.", ge=0, le=1)
    band_kp: float = setting(0.35, "The band's proportional gain on the relative excess.", ge=0)
    band_ki: float = setting(0.03, "The band's integral gain, per iteration.", ge=0)
    threshold_interval: int = setting(100_000, "Steps between a stepped threshold's moves.", ge=1)
    threshold: Threshold = field(init=False)

    def __post_init__(self) -> None:
        self.threshold = THRESHOLDS[self.threshold_rule](self.settings)

    def observe(self, episodes: EpisodeStats) -> None:
        self.threshold.observe(episodes)

    def share(self, gram: np.ndarray) -> float:
        return self.threshold.clamp(super().share(gram))

    def saturated(self) -> bool:
        return self.threshold.value <= 0

    def diagnostics(self) -> dict[str, float]:
        return {"threshold": self.threshold.value}


@dataclass
class Control(Perturbed, Rebalanced):
    pass


@dataclass
class JointPareto(Joint):
    """Pareto weights over all the objectives. Each threshold then bounds its own cost's odds."""

    def weights(self, gram: np.ndarray) -> np.ndarray:
        first: Any = self.parts[0]
        squares = gram.diagonal()
        is_live = squares > 0  # A flat objective has nothing to trade.
        if not is_live.any():
            return np.zeros(len(gram))
        inverse = is_live / np.where(is_live, squares, 1)
        scales = inverse if isinstance(first, Rebalanced) else is_live
        shares = np.zeros(len(gram))
        shares[is_live] = min_norm_shares((gram * np.outer(scales, scales))[is_live][:, is_live])
        if isinstance(first, Perturbed) and is_live[0]:
            sums = shares[0] + shares[1:]
            own = np.divide(shares[0], sums, out=np.ones_like(sums), where=sums > 0)
            parts: Any = self.parts
            held = np.array([part.threshold.clamp(s) for part, s in zip(parts, own, strict=True)])
            shares = shares_from_odds(held, (1 - held) * is_live[1:])
        is_normalised = getattr(first, "rebalance_on", None) == "normalised"
        weights = shares * inverse if is_normalised else shares
        return weights / weights.sum()


CONTROL = Method(
    "Pareto weights, re-balanced, and perturbed to hold the limit", Control, joint=JointPareto
)
CONTROL_R = Method("CONTROL without re-balancing", Perturbed, joint=JointPareto)
CONTROL_P = Method("CONTROL without perturbation", Rebalanced, constrained=False, joint=JointPareto)
MGDA = Method("The shortest mix of the gradients", Pareto, constrained=False, joint=JointPareto)
