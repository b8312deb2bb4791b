"""A limit on a cost's mean, and what every kind of constraint must say for itself."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rl_pareto.maths.betting import ODDS, tail_ceiling, upper_bound


@dataclass(frozen=True)
class Constraint:
    """`costs` are always [E] totals of episodes."""

    name: str
    limit: float
    share: float = 1.0
    """The share of episodes that it is about."""

    kind: ClassVar[str] = "mean"

    @property
    def bound(self) -> float:
        """The most that its value may be."""
        return self.limit

    def terms(self, costs: np.ndarray) -> np.ndarray:
        """[E] what each episode adds: their mean is the constraint's value."""
        return costs

    def largest_term(self, costs: np.ndarray, ceiling: float) -> float:
        """That of an episode that cost `ceiling`."""
        return ceiling

    def lower_bound(self, costs: np.ndarray, odds: float = ODDS) -> float:
        terms = self.terms(costs)
        return 0.0 - upper_bound(-terms, tail_ceiling(-terms), odds)

    def anchor(self, costs: np.ndarray) -> float:
        """What `potential` needs to know of the recent episodes."""
        return 0.0

    def potential(self, spent: np.ndarray, anchor: float, unseen: float) -> np.ndarray:
        """A step's signal for learning is the rise in this, as the episode's total rises.

        `unseen` is the share of an episode's last step that the discount hides from its first.
        """
        return spent

    def to_json(self) -> float | dict[str, Any]:
        return self.limit if self.kind == "mean" else {"limit": self.limit, self.kind: self.share}

    def __str__(self) -> str:
        return f"{self.name} ≤ {self.limit:.12g}"
