"""Fixed weights: PPO and TRPO, which ignore cost, and linear scalarisation."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.combiner import Combiner
from rl_pareto.learning.joint import Joint
from rl_pareto.settings import setting


@dataclass
class Fixed(Combiner):
    needs_gradients = False

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([1.0, 0.0])


@dataclass
class Linear(Fixed):
    cost_weight: float = setting(0.5, "The cost's share in `linear`.", ge=0, le=1)

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([1 - self.cost_weight, self.cost_weight])


PPO = Method("Proximal policy optimisation; ignores cost", Fixed, constrained=False, joint=Joint)
TRPO = Method(
    "Trust region policy optimisation; ignores cost",
    Fixed,
    "trust-region",
    constrained=False,
    joint=Joint,
)
LINEAR = Method("PPO on a fixed mix of reward and cost", Linear, constrained=False)
