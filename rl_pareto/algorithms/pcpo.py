"""Projection-Based Constrained Policy Optimization (Yang et al., 2020), with the KL projection.

TRPO's step on the return, then the nearest point, in the Fisher metric, that meets the linearised
constraint (Eq. 6). Far from the limit that point lies outside the trust region, where the
linearisation means nothing, so the step is cut back to its edge.
"""

from dataclasses import dataclass

import numpy as np

from rl_pareto import ConstrainedOptimum, Method


@dataclass
class Projected(ConstrainedOptimum):
    """It measures the violation, and judges a line search, as CPO does."""

    def trust_weights(self, gram: np.ndarray, max_kl: float) -> np.ndarray:
        (rr, rc), (_, cc) = gram
        reward = np.sqrt(2 * max_kl / rr) if rr > 0 else 0.0
        shortfall = (self.violation or 0.0) - reward * rc
        weights = np.array([reward, max(shortfall / cc, 0.0) if cc > 0 else 0.0])
        reach = np.sqrt(weights @ gram @ weights / (2 * max_kl))
        self.is_cut_back = bool(reach > 2)
        return self.floored(weights / max(reach, 1.0), gram, max_kl)

    def saturated(self) -> bool:
        return getattr(self, "is_cut_back", False)

    def diagnostics(self) -> dict[str, float]:
        return {}


PCPO = Method(
    "Projection-based constrained policy optimisation",
    Projected,
    "trust-region",
    defaults={"standardise": "reward"},
)
