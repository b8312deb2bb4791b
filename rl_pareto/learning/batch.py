"""The plain batches that learning works on, and their split between learners."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Rollout(NamedTuple):
    """T steps of N environments, as sampled."""

    obs: np.ndarray
    """[T + 1, N, D] raw."""
    actions: np.ndarray
    """[T, N, A] before clipping, where the bounds are ±1; or [T, N] integers."""
    outcomes: np.ndarray
    """[T, N, 2] reward and cost."""
    elapsed: np.ndarray
    """[T, N] the steps that each episode had taken before this one."""
    terminated: np.ndarray
    """[T, N] whether the episode ended, with nothing more to count."""
    cut: np.ndarray
    """[T, N] whether the episode was stopped, but is valued as if it went on."""
    cut_obs: np.ndarray
    """[T, N] rows of `cut`, in order: [M, D] the observations they were stopped at."""

    @staticmethod
    def join(parts: "list[Rollout]") -> "Rollout":
        """Set rollouts of equal length side by side."""
        if len(parts) == 1:
            return parts[0]
        *columns, cut_obs = zip(*parts, strict=True)
        order = np.concatenate([part.cut.nonzero()[0] for part in parts]).argsort(kind="stable")
        joined = [np.concatenate(column, axis=1) for column in columns]
        return Rollout._make([*joined, np.concatenate(cut_obs)[order]])


class Batch(NamedTuple):
    """B steps, ready for the actor."""

    obs: np.ndarray
    """[B, D] normalised."""
    actions: np.ndarray
    log_prob: np.ndarray
    """[B] under the policy before the update."""
    advantages: np.ndarray
    """[B, K]; larger is better for every objective."""

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch._make(column.take(rows, axis=0) for column in self)


@dataclass(frozen=True)
class Team:
    """Learners that hold the same weights and draw the same rows, and each work on a share."""

    rank: int = 0
    size: int = 1
    total: Callable[[np.ndarray], np.ndarray] = lambda values: values
    """Sum an array over the learners."""

    def share(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.rank :: self.size]

    def minibatches(
        self, steps: int, size: int, epochs: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, int]]:
        """This learner's rows of each shuffled minibatch, and the whole minibatch's size."""
        for _ in range(epochs):
            for rows in np.array_split(rng.permutation(steps), -(-steps // size)):
                yield self.share(rows), len(rows)
