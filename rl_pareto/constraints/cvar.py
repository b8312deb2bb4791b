"""A limit on the mean of the costliest share α of episodes: the conditional value at risk.

It is the least, over η, of η + E[(cost − η)⁺] / α, which the 1 − α quantile attains (Rockafellar
and Uryasev, 2000). At that η it is a mean like any other.
"""

from dataclasses import dataclass

import numpy as np

from rl_pareto.constraints.mean import Constraint
from rl_pareto.maths.betting import ODDS, upper_bound

_SLOPE_BEFORE, _SLOPE_UNSEEN = 0.05, 0.55


@dataclass(frozen=True)
class CVaR(Constraint):
    kind = "cvar"

    def anchor(self, costs: np.ndarray) -> float:
        """η."""
        return (
            float(np.quantile(costs, 1 - self.share, method="inverted_cdf")) if len(costs) else 0.0
        )

    def _terms_at(self, costs: np.ndarray, quantile: float) -> np.ndarray:
        return quantile + np.maximum(costs - quantile, 0) / self.share

    def terms(self, costs: np.ndarray) -> np.ndarray:
        return self._terms_at(costs, self.anchor(costs))

    def largest_term(self, costs: np.ndarray, ceiling: float) -> float:
        return float(self._terms_at(np.array(ceiling), self.anchor(costs)))

    def lower_bound(self, costs: np.ndarray, odds: float = ODDS) -> float:
        """Any η gives an upper bound, but a lower one must hold wherever the true η may be."""
        error = 3 * np.sqrt(self.share * (1 - self.share) / len(costs))
        levels = np.clip(1 - self.share + error * np.linspace(-1, 1, 5), 0, 1)
        quantiles = np.unique(np.quantile(costs, levels, method="inverted_cdf"))
        return min(-upper_bound(-self._terms_at(costs, q), -q, odds) for q in quantiles)

    def potential(self, spent: np.ndarray, anchor: float, unseen: float) -> np.ndarray:
        """Costs short of η count a little, which keeps the signal dense; and more where the
        discount hides what they will lead to."""
        beyond = np.maximum(spent - anchor, 0)
        return (beyond + (_SLOPE_BEFORE + _SLOPE_UNSEEN * unseen) * (spent - beyond)) / self.share

    def __str__(self) -> str:
        return f"CVaR{self.share:.12g}({self.name}) ≤ {self.limit:.12g}"
