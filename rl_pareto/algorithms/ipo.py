"""Interior-point Policy Optimization (Liu, Ding and Liu, 2020).

PPO's objective plus a barrier, log(slack) / t. Its gradient is the cost's, weighted by
1 / (t · slack). The barrier is undefined past the limit, where a policy usually starts, so from a
small slack onwards it goes on as a straight line.
"""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto import EpisodeStats, Floored, Joint, Method, setting


@dataclass
class Barrier(Floored):
    ipo_t: float = setting(20.0, "IPO's t, for a slack that is a share of the target.", gt=0)
    ipo_max_weight: float = setting(5.0, "The slope of IPO's barrier at and past the limit.", gt=0)
    weight: float = field(default=1.0, init=False)

    needs_gradients = False

    def observe(self, episodes: EpisodeStats) -> None:
        self.weight = 1 / max(-episodes.excess * self.ipo_t, 1 / self.ipo_max_weight)
        self.weight = min(self.weight, episodes.most_odds)

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([1, self.weight]) / (1 + self.weight)

    def saturated(self) -> bool:
        return self.weight >= self.ipo_max_weight

    def diagnostics(self) -> dict[str, float]:
        return {"multiplier": self.weight}


IPO = Method(
    "Interior-point policy optimisation",
    Barrier,
    defaults={"rollouts_per_iteration": 1},
    joint=Joint,
)
