"""How much of the critics' bias to undo, at the price of a noisier gradient.

Advantages that lean on a critic (λ < 1) are steady, and wrong where it is. Those that do not
are right on average. The difference between their gradients is the bias plus noise, and the bias
is the part that lasts from one rollout to the next. Taking the share n·bias² / (n·bias² + noise²)
of the difference gives the least squared error in a mean of n updates.
"""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.learning.actor import Actor
from rl_pareto.learning.batch import Batch, as_tensor

_MEMORY = 30  # Rollouts.
_ROWS = 2048


@dataclass(eq=False)
class Debiasing:
    direction: np.ndarray = field(default_factory=lambda: np.empty(0))
    """[P] the recent differences' mean."""
    lasting: float = 0.0
    whole: float = 0.0
    """Means of a difference's product with that, and with itself."""

    def share(self, horizon: float) -> float:
        bias = horizon * max(self.lasting, 0.0)
        return bias / (bias + self.whole) if bias else 0.0

    def measure(self, actor: Actor, batch: Batch, corrections: np.ndarray) -> None:
        """`corrections` are [B] the advantages at λ = 1, less the batch's own."""
        corrections = ((corrections - corrections.mean()) / (corrections.std() or 1)).astype("f4")
        difference = np.zeros_like(actor.network.params)
        groups = batch.groups
        parts = min(-(-len(batch) // _ROWS), groups.number)
        for rows in map(groups.rows, np.array_split(np.arange(groups.number), parts)):
            part = batch.take(rows, len(rows))
            gain = part.ratio(actor.forward(part)) @ as_tensor(corrections[rows])
            difference += actor.gradient(gain / len(batch))
        if not self.direction.size:
            self.direction = np.zeros_like(difference)
        self.lasting += (float(difference @ self.direction) - self.lasting) / _MEMORY
        self.whole += (float(difference @ difference) - self.whole) / _MEMORY
        self.direction += (difference - self.direction) / _MEMORY
