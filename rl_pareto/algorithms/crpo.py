"""Constraint-Rectified Policy Optimization (Xu, Liang and Lan, 2021).

No multiplier: each update raises the return if the cost is within its target, and
lowers the cost if it is not (Algorithm 1).
"""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto import EpisodeStats, Floored, Joint, Method, setting


@dataclass
class Rectifier(Floored):
    crpo_tolerance: float = setting(0.0, "CRPO's η, as a share of the target.", ge=-1, le=1)
    is_over: bool = field(default=False, init=False)
    floor: float = field(default=0.0, init=False)

    needs_gradients = False

    def observe(self, episodes: EpisodeStats) -> None:
        self.is_over, self.floor = episodes.excess > self.crpo_tolerance, episodes.floor

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([self.floor, 1 - self.floor] if self.is_over else [1.0, 0.0])

    def saturated(self) -> bool:
        return self.is_over


CRPO = Method(
    "Constraint-rectified policy optimisation",
    Rectifier,
    defaults={"rollouts_per_iteration": 1},
    joint=Joint,
)
