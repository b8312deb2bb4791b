"""What an episode has left to earn and spend, on average, at each of its steps.

In an episode of limited length that is nearly all of a state's value. A critic that must learn it
too misprices what the actions change, and so biases the gradient. Ours learn only the rest.
"""

from dataclasses import dataclass, field

import numpy as np
from numba import njit

from rl_pareto.learning.batch import Rollout

_MEMORY = 200  # Episodes over which each step's means are taken.


@dataclass(eq=False)
class TimeBaseline:
    means: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """[H, 2 + K] at each step: the share of episodes that go on, the reward, and each cost."""
    counts: np.ndarray = field(default_factory=lambda: np.empty(0))

    def beyond(self, rollout: Rollout, gamma: float) -> np.ndarray:
        """Its outcomes, shaped so that a state's value is what it has beyond the usual."""
        usual, gone = self.values(rollout, gamma), rollout.elapsed.astype(np.int64)
        later = usual[gone + 1] * ~rollout.terminated[..., None]
        return rollout.outcomes + gamma * later - usual[gone]

    def values(self, rollout: Rollout, gamma: float) -> np.ndarray:
        """[H + 1, 1 + K] by the steps gone, once this rollout has been taken in."""
        live = ~rollout.idle
        steps = rollout.elapsed[live].astype(np.int64)
        seen = np.column_stack([~rollout.terminated[live], rollout.outcomes[live]])
        if (more := int(rollout.elapsed.max()) + 1 - len(self.counts)) > 0:
            self.counts = np.pad(self.counts, (0, more))
            self.means = np.pad(self.means.reshape(-1, seen.shape[1]), ((0, more), (0, 0)))
        return _take_in(self.means, self.counts, steps, seen, gamma)


@njit(cache=True)
def _take_in(
    means: np.ndarray, counts: np.ndarray, steps: np.ndarray, seen: np.ndarray, gamma: float
) -> np.ndarray:
    for row, step in enumerate(steps):
        counts[step] = min(counts[step] + 1, _MEMORY)
        for column in range(seen.shape[1]):
            means[step, column] += (seen[row, column] - means[step, column]) / counts[step]
    values = np.zeros((len(means) + 1, seen.shape[1] - 1))
    for step in range(len(means) - 1, -1, -1):
        for k in range(values.shape[1]):
            values[step, k] = means[step, 1 + k] + gamma * means[step, 0] * values[step + 1, k]
    return values
