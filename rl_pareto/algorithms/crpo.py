"""Constraint-Rectified Policy Optimization (Xu, Liang and Lan, 2021).

No multiplier: each update raises the return if the cost is within its target, and
lowers the cost if it is not (Algorithm 1).
"""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto import Combiner, EpisodeStats, Joint, Method, setting


@dataclass
class Rectifier(Combiner):
    crpo_tolerance: float = setting(0.0, "CRPO's η, as a share of the target.", ge=-1, le=1)
    is_over: bool = field(default=False, init=False)

    needs_gradients = False

    def observe(self, episodes: EpisodeStats) -> None:
        self.is_over = episodes.excess > self.crpo_tolerance

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([not self.is_over, self.is_over], float)

    def saturated(self) -> bool:
        return self.is_over


CRPO = Method(
    "Constraint-rectified policy optimisation",
    Rectifier,
    defaults={"rollouts_per_iteration": 1},
    joint=Joint,
)
