"""Several costs: a method's own combiner follows each, and a `Joint` weighs them together."""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.learning.combiner import Combiner, EpisodeStats
from rl_pareto.settings import TRANSIENT

_TINY = 1e-9


@dataclass
class Joint(Combiner):
    """By default each cost gets the odds against the return that it would get if it were alone."""

    parts: tuple[Combiner, ...] = field(kw_only=True)
    names: tuple[str, ...] = field(kw_only=True, metadata=TRANSIENT)

    @property
    def needs_gradients(self) -> bool:  # type: ignore[override]
        return self.parts[0].needs_gradients

    def observe(self, episodes: EpisodeStats) -> None:
        for part, own in zip(self.parts, episodes.each, strict=True):
            part.observe(own)

    def weights(self, gram: np.ndarray) -> np.ndarray:
        pairs = (gram[np.ix_([0, k], [0, k])] for k in range(1, len(gram)))
        own = np.array([part.weights(pair) for part, pair in zip(self.parts, pairs, strict=True)])
        return shares_from_odds(own[:, 0], own[:, 1])

    def saturated(self) -> bool:
        return any(part.saturated() for part in self.parts)

    def diagnostics(self) -> dict[str, float]:
        return {
            f"{key}/{name}": value
            for name, part in zip(self.names, self.parts, strict=True)
            for key, value in part.diagnostics().items()
        }


def shares_from_odds(reward: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """[1 + K] shares that sum to 1, in which cost k stands to the reward as given."""
    odds = np.r_[1.0, cost / np.maximum(reward, _TINY)]
    return odds / odds.sum()
