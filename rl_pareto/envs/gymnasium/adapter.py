"""Any Gymnasium environment with a cost, as an `EnvBatch`.

The reference engine's worker runs this file too, on Python 3.10 with Gymnasium 0.28.
"""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from rl_pareto.envs.actions import (
    MASK,
    FlatActions,
    flat_actions,
    mask_beside,
    mask_place,
    own_actions,
)
from rl_pareto.envs.batch import Step
from rl_pareto.envs.costs import costs_in
from rl_pareto.envs.spaces import flat_size
from rl_pareto.seeds import child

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


class GymBatch:
    """Steps its environments in turn, and refuses any value that is missing or not finite."""

    def __init__(
        self,
        name: str,
        envs: list[gymnasium.Env],
        max_episode_steps: int | None,
        auto_reset: bool,
        costs: Sequence[str] = ("cost",),
        masked: bool = False,
    ) -> None:
        self.costs, self._is_plain = costs, tuple(costs) == ("cost",)
        self.given: dict[str, None] = {}
        """The names met so far, where costs are looked up by name."""
        self.name, self.envs, self.num_envs = name, envs, len(envs)
        self.max_episode_steps, self.auto_reset = max_episode_steps, auto_reset
        self._own_action_space, obs_space = envs[0].action_space, envs[0].observation_space
        self.obs_size = flat_size(obs_space)
        is_box = isinstance(obs_space, gymnasium.spaces.Box)
        self.obs_shape = (obs_space.shape if is_box else None) or (self.obs_size,)
        self.action_space = flat_actions(self._own_action_space)
        self._own_size = self.obs_size
        if masked and isinstance(self.action_space, gymnasium.spaces.Discrete | FlatActions):
            self._find_mask()
        self._flatten: Callable[[Any], Any] = partial(gymnasium.spaces.flatten, obs_space)
        if isinstance(obs_space, gymnasium.spaces.Box):
            self._flatten = np.asarray if len(obs_space.shape) == 1 else np.ravel
        self.infos: list[Any] = [{}] * self.num_envs
        self._lengths = [0] * self.num_envs
        self._step, self.memory = blank_step(self.num_envs, self.obs_size, len(costs))

    def _find_mask(self) -> None:
        """One that comes beside the observation is put after it."""
        env, space = self.envs[0], flat_actions(self._own_action_space, masked=True)
        assert isinstance(space, FlatActions)
        if (start := mask_place(env.observation_space)) is not None:
            size = gymnasium.spaces.flatdim(env.observation_space[MASK])  # type: ignore[index]
        elif (mask := mask_beside(env, self._reset(0, 0)[1])) is not None:
            start, size, space.mask_is_added = self.obs_size, len(mask), True
            self.obs_size += size
        else:
            return
        if size != sum(space.choices):
            raise ValueError(
                f"{self.name}'s action mask needs a flag for each of {sum(space.choices)} options, "
                f"not {size}."
            )
        space.mask_start, self.action_space = start, space

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        # Many environments draw from the global generators.
        shared = int(seed.generate_state(1)[0])
        np.random.seed(shared)  # noqa: NPY002
        random.seed(shared)
        for index in range(self.num_envs):
            self._begin(index, int(child(seed, index).generate_state(1)[0]))
        return self._finite("observation", self._step.obs)

    def restart(self, which: np.ndarray) -> np.ndarray:
        for index in np.flatnonzero(which):
            self._begin(int(index))
        return self._finite("observation", self._step.obs)

    def step(self, actions: np.ndarray) -> Step:
        obs, outcomes, terminated, truncated, final_obs = self._step
        lengths, limit = self._lengths, self.max_episode_steps or LONGEST_EPISODE
        terminated.fill(False)
        truncated.fill(False)
        scalars: list[float] = []
        for index, action in enumerate(own_actions(self._own_action_space, actions)):
            result: Any = self.envs[index].step(action)
            try:
                if len(result) == 6:
                    seen, reward, cost, ended, cut, _ = result
                else:
                    seen, reward, ended, cut, info = result
                    cost = info["cost"] if self._is_plain else None
                scalars += (
                    (float(reward), float(cost)) if self._is_plain else self._outcomes(result)
                )
            except (KeyError, TypeError, ValueError):
                scalars += self._outcomes(result)
            self._observe(index, seen, result[-1])
            self.infos[index] = result[-1]
            lengths[index] += 1
            if ended or cut or lengths[index] >= limit:
                if not (ended or cut or self.max_episode_steps):
                    raise ValueError(
                        f"An episode of {self.name} has not ended after {limit:,} steps. The cost "
                        "limit is per episode: give the environment a `max_episode_steps`, where "
                        "it is registered or among its keyword arguments."
                    )
                terminated[index], truncated[index] = bool(ended), not ended
                final_obs[index] = self._finite("observation", obs[index])
                if self.auto_reset:
                    self._begin(index)
        outcomes.flat[:] = scalars
        if not math.isfinite(sum(scalars) + np.vdot(obs, obs)):  # The quickest way to look at all.
            self._finite("reward", outcomes[:, 0])
            self._finite("cost", outcomes[:, 1:])
            self._finite("observation", obs)
        return self._step

    def get_state(self) -> None:
        """Gymnasium has no way to save an environment."""

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        raise NotImplementedError(f"{self.name} has no state to restore.")

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _reset(self, index: int, seed: int | None) -> tuple[Any, Any]:
        result = self.envs[index].reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise ValueError(f"{self.name}: reset() must return (observation, info).")
        return result

    def _begin(self, index: int, seed: int | None = None) -> None:
        self._observe(index, *self._reset(index, seed))
        self._lengths[index] = 0

    def _observe(self, index: int, seen: Any, info: Any) -> None:
        if self.obs_size > self._own_size:  # A step that gives none forbids nothing.
            mask = mask_beside(self.envs[index], info)
            self._step.obs[index, self._own_size :] = 1 if mask is None else mask
        try:
            flat = self._flatten(seen)
            if flat.size != self._own_size:  # Assignment would spread one number over the row.
                raise ValueError(f"{flat.size} numbers in place of {self._own_size}")
            self._step.obs[index, : self._own_size] = flat
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"{self.name} gave an observation that does not fit its observation_space, "
                f"{self.envs[0].observation_space}: {error}"
            ) from error

    def _outcomes(self, result: Any) -> list[float]:
        """The reward and costs of a step, in any form, or what is wrong with it."""
        if not isinstance(result, tuple | list) or len(result) not in (5, 6):
            raise ValueError(
                f"{self.name}: step() must return (observation, reward, terminated, truncated, "
                "info), or those with the cost after the reward."
            )
        named = costs_in(result[-1], result[2] if len(result) == 6 else None)
        self.given.update(dict.fromkeys(named))
        if "cost" in self.costs and "cost" not in named:
            raise ValueError(
                f'{self.name} gave no cost. Every step must set info["cost"] to one number, or '
                f"the limits must name the costs; this step gives {list(named)}."
            )
        values = [result[1], *(named.get(name, 0.0) for name in self.costs)]
        try:
            return [float(np.asarray(value).item()) for value in values]
        except (TypeError, ValueError):
            raise ValueError(
                f"{self.name} gave the reward {values[0]!r} and the cost "
                f"{', '.join(map(repr, values[1:]))}: each must be one number."
            ) from None

    def _finite(self, what: str, values: np.ndarray) -> np.ndarray:
        finite = np.isfinite(values)
        if not finite.all():
            raise ValueError(f"{self.name} gave a non-finite {what}: {values[~finite][0]}.")
        return values
