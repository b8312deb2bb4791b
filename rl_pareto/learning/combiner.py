"""What a method must supply: how much of each objective's gradient to follow."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from rl_pareto.settings import TRANSIENT, Settings, setting


@dataclass(frozen=True)
class EpisodeStats:
    """Undiscounted means over the latest finished episodes."""

    mean_return: float
    cost: float
    """Or the value of whatever the limit is on: a share of episodes, or a tail's mean."""
    length: float
    target: float
    """The cost to aim for: the limit, less a margin for the final test's noise."""
    steps: int
    """Environment steps so far."""
    fresh: float = 1.0
    """The share of these episodes not seen before. An integral should count each one once."""
    gain: float = 1.0
    """For a tail: the more episodes fall in it, the harder its estimate can be acted on."""
    floor: float = 0.0
    """The least share to leave the reward: a policy that follows cost alone unlearns its task."""
    each: tuple[EpisodeStats, ...] = ()
    """With several constraints, one for each. `cost` and `target` are then the first one's."""

    @property
    def excess(self) -> float:
        """The cost above the target, as a share of it, at most 1."""
        if self.target > 0:
            return min(max(self.gain * (self.cost / self.target - 1), -1.0), 1.0)
        return float(self.cost > 0)

    @property
    def most_odds(self) -> float:
        """The same floor, as the cost's largest weight where the reward's is 1."""
        return 1 / self.floor - 1 if self.floor else np.inf


@dataclass
class Combiner:
    """Subclass this as a dataclass.

    Each field with a plain default is a setting. All attributes go in checkpoints.
    """

    settings: Settings = field(metadata=TRANSIENT, repr=False)

    saves_attributes: ClassVar[bool] = True
    needs_gradients: ClassVar[bool] = True
    """If not, `weights` gets the identity and mixes the advantages, which saves a backward pass."""

    def observe(self, episodes: EpisodeStats) -> None:
        """Called once an iteration, unless no episode has ended since the last call."""

    def weights(self, gram: np.ndarray) -> np.ndarray:
        """[2] weights for the (reward, safety) ascent gradients, given their [2, 2] products."""
        raise NotImplementedError

    def trust_weights(self, gram: np.ndarray, max_kl: float) -> np.ndarray:
        """Weights for the natural gradients; by default, a step to the trust region's edge."""
        weights = self.weights(gram)
        squared_length = weights @ gram @ weights
        return weights * np.sqrt(2 * max_kl / squared_length if squared_length > 0 else 0.0)

    def accepts(self, gains: np.ndarray, weights: np.ndarray) -> bool:
        """Whether a line search may stop at a step with these [2] gains in the surrogates."""
        return bool(weights @ gains >= 0)

    def saturated(self) -> bool:
        """Whether it is already pushing against cost as hard as it can."""
        return False

    def diagnostics(self) -> dict[str, float]:
        """Further columns for the curves; the same keys at every call."""
        return {}


@dataclass
class Floored(Combiner):
    """One that heeds `EpisodeStats.floor`, which is 0 for any other."""

    reward_floor: float = setting(
        0.4, "The reward's least share of an update, at first. It is 0 by 75%.", ge=0, le=0.5
    )
