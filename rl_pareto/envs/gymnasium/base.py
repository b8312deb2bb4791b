"""What it takes to make an `EnvBatch` of single Gymnasium environments, or of a vector one.

The reference engine's worker runs this file too, on Python 3.10 with Gymnasium 0.28.
"""

import random
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import gymnasium
import numpy as np

from rl_pareto.envs.actions import MASK, FlatActions, flat_actions, mask_place
from rl_pareto.envs.batch import Step
from rl_pareto.envs.spaces import flat_size

LONGEST_EPISODE = 100_000
"""Steps after which an episode with no `max_episode_steps` is taken never to end."""


def blank_step(num_envs: int, obs_size: int, costs: int = 1) -> tuple[Step, np.ndarray]:
    """A step whose arrays share one block of bytes, so that it crosses a pipe in one piece."""
    rows, flags = ("f4", (num_envs, obs_size)), ("?", (num_envs,))
    fields = zip(
        Step._fields, (rows, ("f8", (num_envs, 1 + costs)), flags, flags, rows), strict=True
    )
    block = np.zeros(1, np.dtype(list(fields), align=True))
    return Step(*(block[name][0] for name in Step._fields)), block.view(np.uint8)


class Adapter:
    """Settles the flat spaces, and refuses any value that is missing or not finite."""

    def __init__(
        self,
        name: str,
        num_envs: int,
        own_spaces: tuple[gymnasium.Space, gymnasium.Space],
        costs: Sequence[str],
        first_mask: Callable[[], np.ndarray | None] | None,
    ) -> None:
        """`first_mask`, if masks are heeded, resets and gives any beside the observation."""
        self.name, self.num_envs, self.own_spaces, self.costs = name, num_envs, own_spaces, costs
        self.given: dict[str, None] = {}
        """The names met so far, where costs are looked up by name."""
        obs_space, action_space = own_spaces
        self.obs_size = self._own_size = flat_size(obs_space)
        is_box = isinstance(obs_space, gymnasium.spaces.Box)
        self.obs_shape = (obs_space.shape if is_box else None) or (self.obs_size,)
        self.action_space = flat_actions(action_space)
        if first_mask and isinstance(space := flat_actions(action_space, True), FlatActions):
            self._find_mask(space, first_mask)
        self._step, self.memory = blank_step(num_envs, self.obs_size, len(costs))

    def _find_mask(self, space: FlatActions, first_mask: Callable[[], np.ndarray | None]) -> None:
        """One that comes beside the observation is put after it."""
        obs_space: Any = self.own_spaces[0]
        if (start := mask_place(obs_space)) is not None:
            size = gymnasium.spaces.flatdim(obs_space[MASK])
        elif (mask := first_mask()) is not None:
            start, size, space.mask_is_added = self.obs_size, mask.shape[-1], True
            self.obs_size += size
        else:
            return
        if size != sum(space.choices):
            raise ValueError(
                f"{self.name}'s action mask needs a flag for each of {sum(space.choices)} options, "
                f"not {size}."
            )
        space.mask_start, self.action_space = start, space

    def get_state(self) -> None:
        """Gymnasium has no way to save an environment."""

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        raise NotImplementedError(f"{self.name} has no state to restore.")

    @staticmethod
    def seed_globals(seed: np.random.SeedSequence) -> None:
        """Many environments draw from the global generators."""
        shared = int(seed.generate_state(1)[0])
        np.random.seed(shared)  # noqa: NPY002
        random.seed(shared)

    def _require_pair(self, result: Any) -> tuple[Any, Any]:
        if not (isinstance(result, tuple) and len(result) == 2):
            raise ValueError(f"{self.name}: reset() must return (observation, info).")
        return result

    def _require_step(self, result: Any) -> None:
        if not isinstance(result, tuple | list) or len(result) not in (5, 6):
            raise ValueError(
                f"{self.name}: step() must return (observation, reward, terminated, truncated, "
                "info), or those with the cost after the reward."
            )

    def _wanted(self, named: dict[str, Any]) -> list[Any]:
        """The costs that were asked for, of those that a step gives."""
        if not self.given.keys() >= named.keys():
            self.given.update(dict.fromkeys(named))
        if "cost" in self.costs and "cost" not in named:
            raise ValueError(
                f'{self.name} gave no cost. Every step must set info["cost"] to one number, or '
                f"the limits must name the costs; this step gives {list(named)}."
            )
        return [named.get(name, 0.0) for name in self.costs]

    def _refuse_observation(self, error: Exception) -> NoReturn:
        raise ValueError(
            f"{self.name} gave an observation that does not fit its observation_space, "
            f"{self.own_spaces[0]}: {error}"
        ) from error

    def _refuse_endless(self) -> NoReturn:
        raise ValueError(
            f"An episode of {self.name} has not ended after {LONGEST_EPISODE:,} steps. The cost "
            "limit is per episode: give the environment a `max_episode_steps`, where "
            "it is registered or among its keyword arguments."
        )

    def _finite_step(self) -> Step:
        obs, outcomes = self._step[:2]
        if not np.isfinite(np.vdot(outcomes, outcomes) + np.vdot(obs, obs)):  # The quickest look.
            self._finite("reward", outcomes[:, 0])
            self._finite("cost", outcomes[:, 1:])
            self._finite("observation", obs)
        return self._step

    def _finite(self, what: str, values: np.ndarray) -> np.ndarray:
        finite = np.isfinite(values)
        if not finite.all():
            raise ValueError(f"{self.name} gave a non-finite {what}: {values[~finite][0]}.")
        return values
