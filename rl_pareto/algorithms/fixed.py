"""Fixed weights: PPO and TRPO, which ignore cost, and linear scalarisation."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.combiner import Combiner


@dataclass
class Fixed(Combiner):
    cost_weight: float = 0.0

    needs_gradients = False

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([1 - self.cost_weight, self.cost_weight])


PPO = Method("Proximal policy optimisation; ignores cost", Fixed, constrained=False)
TRPO = Method(
    "Trust region policy optimisation; ignores cost", Fixed, "trust-region", constrained=False
)
LINEAR = Method(
    "PPO on a fixed mix of reward and cost", lambda s: Fixed(s, s.cost_weight), constrained=False
)
