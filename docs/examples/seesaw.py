from dataclasses import dataclass

import numpy as np

from rl_pareto import Combiner, EpisodeStats


@dataclass
class Seesaw(Combiner):
    """Mix the two gradients at unit length, leaning away from an excess of cost."""

    lean: float = 0.5  # Fields are saved in checkpoints.
    share: float = 0.5

    def observe(self, episodes: EpisodeStats) -> None:
        self.lean = float(np.clip(self.lean - 0.01 * episodes.excess, 0, 1))
        self.share = float(np.clip(self.lean - 0.3 * episodes.excess, 0, 1))

    def weights(self, gram: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(gram.diagonal())
        return np.array([self.share, 1 - self.share]) / np.where(lengths > 0, lengths, 1)

    def diagnostics(self) -> dict[str, float]:
        return {"share": self.share}
