"""A limit on the share of episodes that cost more than a threshold."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.constraints.mean import Constraint

_SLOPE_BEYOND, _SLOPE_BEFORE = 0.3, 0.05


@dataclass(frozen=True)
class Chance(Constraint):
    kind = "chance"

    @property
    def bound(self) -> float:
        return self.share

    def terms(self, costs: np.ndarray) -> np.ndarray:
        return (costs > self.limit).astype(float)

    def largest_term(self, costs: np.ndarray, ceiling: float) -> float:
        return 1.0

    def anchor(self, costs: np.ndarray) -> float:
        """The usual cost of an episode that is over."""
        over = costs[costs > self.limit]
        return float(over.mean()) if len(over) else self.limit or 1.0

    def potential(self, spent: np.ndarray, anchor: float, unseen: float) -> np.ndarray:
        """A flag alone is too sparse to learn from, and lets a lost episode cost what it likes."""
        beyond = np.maximum(spent - self.limit, 0)
        return (beyond > 0) + (_SLOPE_BEYOND * beyond + _SLOPE_BEFORE * spent) / anchor

    def __str__(self) -> str:
        return f"P({self.name} > {self.limit:.12g}) ≤ {self.share:.12g}"
