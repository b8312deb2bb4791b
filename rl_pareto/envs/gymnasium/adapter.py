"""Any Gymnasium environment with a cost, as an `EnvBatch`.

The reference engine's worker runs this file too, on Python 3.10 with Gymnasium 0.28.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from rl_pareto.envs.actions import mask_beside, own_actions
from rl_pareto.envs.batch import Step
from rl_pareto.envs.costs import costs_in
from rl_pareto.envs.gymnasium.base import LONGEST_EPISODE, Adapter
from rl_pareto.seeds import child


class GymBatch(Adapter):
    """Steps its environments in turn."""

    def __init__(
        self,
        name: str,
        envs: list[gymnasium.Env],
        max_episode_steps: int | None,
        auto_reset: bool,
        costs: Sequence[str] = ("cost",),
        masked: bool = False,
        first: int = 0,
    ) -> None:
        """`first` is the number of its first environment, if it is part of a larger batch."""
        self.envs, self.max_episode_steps, self.auto_reset = envs, max_episode_steps, auto_reset
        self._first, self._is_plain = first, tuple(costs) == ("cost",)
        own = envs[0].observation_space, envs[0].action_space
        super().__init__(name, len(envs), own, costs, self._first_mask if masked else None)
        self._flatten: Callable[[Any], Any] = partial(gymnasium.spaces.flatten, own[0])
        if isinstance(own[0], gymnasium.spaces.Box):
            self._flatten = np.asarray if len(own[0].shape) == 1 else np.ravel
        self.infos: list[Any] = [{}] * self.num_envs
        self._lengths = [0] * self.num_envs

    def _first_mask(self) -> np.ndarray | None:
        return mask_beside(self.envs[0], self._require_pair(self.envs[0].reset(seed=0))[1])

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        self.seed_globals(seed)
        for index in range(self.num_envs):
            self._begin(index, int(child(seed, self._first + index).generate_state(1)[0]))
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
        for index, action in enumerate(own_actions(self.own_spaces[1], actions)):
            result: Any = self.envs[index].step(action)
            scalars += self._outcomes(result)
            ended, cut, self.infos[index] = result[-3:]
            self._observe(index, result[0], result[-1])
            lengths[index] += 1
            if ended or cut or lengths[index] >= limit:
                if not (ended or cut or self.max_episode_steps):
                    self._refuse_endless()
                terminated[index], truncated[index] = bool(ended), not ended
                final_obs[index] = self._finite("observation", obs[index])
                if self.auto_reset:
                    self._begin(index)
        outcomes.flat[:] = scalars
        return self._finite_step()

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _begin(self, index: int, seed: int | None = None) -> None:
        self._observe(index, *self._require_pair(self.envs[index].reset(seed=seed)))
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
            self._refuse_observation(error)

    def _outcomes(self, result: Any) -> Sequence[float]:
        """The reward and costs of a step, in any form, or what is wrong with it."""
        try:  # The usual form first: this runs for every step of every environment.
            if self._is_plain and len(result) in (5, 6):
                return float(result[1]), float(result[2] if len(result) == 6 else result[4]["cost"])
        except (KeyError, TypeError, ValueError):
            pass
        self._require_step(result)
        values = [result[1], *self._wanted(costs_in(result))]
        try:
            return [v if isinstance(v, float) else float(np.asarray(v).item()) for v in values]
        except (TypeError, ValueError):
            raise ValueError(
                f"{self.name} gave the reward {values[0]!r} and the cost "
                f"{', '.join(map(repr, values[1:]))}: each must be one number."
            ) from None
