"""The one interface through which training and evaluation drive every engine."""

from typing import NamedTuple, Protocol

import numpy as np
from gymnasium.spaces import Box, Discrete


class Step(NamedTuple):
    """One step of N environments. The arrays may be reused by the next call: copy to keep."""

    obs: np.ndarray
    """[N, D] float32. Where an episode ended, the first observation of the next one."""
    outcomes: np.ndarray
    """[N, 1 + K] float64: the reward, then each cost that was asked for."""
    terminated: np.ndarray
    """[N] bool."""
    truncated: np.ndarray
    """[N] bool."""
    final_obs: np.ndarray
    """[N, D] float32: the last observation of each episode that ended; other rows are stale."""


class EnvBatch(Protocol):
    """N copies of one environment, with flat observations, that reset themselves."""

    num_envs: int
    obs_size: int
    action_space: Box | Discrete
    """Of one environment: a flat Box in its own units, a Discrete from 0, or `FlatActions`."""
    max_episode_steps: int | None

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        """Start afresh and return [N, D]. Environment i's stream depends on seed and i alone."""

    def restart(self, which: np.ndarray) -> np.ndarray:
        """Abandon the episodes marked in [N] bool `which`; return every observation, [N, D]."""

    def step(self, actions: np.ndarray) -> Step:
        """Take [N, A] float32 actions within the bounds, or [N] int64."""

    def get_state(self) -> dict[str, np.ndarray] | None:
        """A copy of everything that decides the future; None if the engine cannot give one."""

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        """Go on from what `get_state` returned."""

    def close(self) -> None: ...


def shape_of(batch: EnvBatch) -> tuple[int, ...]:
    """That of an observation before it is flattened: an image's, or else just its size."""
    return getattr(batch, "obs_shape", (batch.obs_size,))
