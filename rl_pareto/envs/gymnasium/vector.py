"""A Gymnasium vector environment, in any of its autoreset modes, as an `EnvBatch`."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rl_pareto.envs.actions import MASK, batched_actions, flat_mask
from rl_pareto.envs.batch import Step
from rl_pareto.envs.costs import costs_in
from rl_pareto.envs.gymnasium.base import LONGEST_EPISODE, Adapter
from rl_pareto.envs.spaces import flat_rows


class VectorBatch(Adapter):
    max_episode_steps: int | None = None
    """It keeps its own time, and its episodes cannot be abandoned one by one."""

    def __init__(self, name: str, env: VectorEnv, costs: Sequence[str], masked: bool) -> None:
        self.env = env
        try:
            self.mode = AutoresetMode(env.metadata["autoreset_mode"])
        except KeyError, ValueError:
            raise ValueError(
                f'{name} must say when it resets, in metadata["autoreset_mode"]: one of '
                "gymnasium.vector.AutoresetMode's NEXT_STEP, SAME_STEP and DISABLED."
            ) from None
        own = env.single_observation_space, env.single_action_space
        super().__init__(name, env.num_envs, own, costs, self._first_mask if masked else None)
        self.idle = np.zeros(self.num_envs, bool)
        """Those whose next step ignores its action, earns nothing, and begins an episode."""
        self._lengths = np.zeros(self.num_envs, int)

    def _first_mask(self) -> np.ndarray | None:
        return self._masks(self._require_pair(self.env.reset(seed=0))[1])

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        self.seed_globals(seed)
        self.idle[:], self._lengths[:] = False, 0
        # Gymnasium's own vector environments count up from the seed, so leave them room.
        first = int(seed.generate_state(1)[0]) >> 1
        self._observe(*self._require_pair(self.env.reset(seed=first)))
        return self._finite("observation", self._step.obs)

    def restart(self, which: np.ndarray) -> np.ndarray:
        raise NotImplementedError(f"{self.name} cannot abandon an episode.")

    def step(self, actions: np.ndarray) -> Step:
        obs, _, terminated, truncated, final_obs = self._step
        own = batched_actions(self.own_spaces[1], actions)
        self._require_step(result := self.env.step(own))
        terminated[:] = result[-3]
        truncated[:] = np.logical_and(result[-2], ~terminated)
        ended = terminated | truncated
        self._observe(result[0], result[-1])
        self._read_outcomes(result, ended)
        if self.idle.any():
            self._require_reset(result, self.idle)
            self._step.outcomes[self.idle], self.idle[:] = 0, False
        self._lengths += 1
        if ended.any():
            self._lengths[ended], final_obs[ended] = 0, self._finite("observation", obs[ended])
            self._begin_next(ended, own, result[-1])
        elif self._lengths.max() >= LONGEST_EPISODE:
            self._refuse_endless()
        return self._finite_step()

    def close(self) -> None:
        self.env.close()

    def _begin_next(self, ended: np.ndarray, actions: Any, info: Any) -> None:
        obs, final_obs = self._step.obs, self._step.final_obs
        if self.mode == AutoresetMode.SAME_STEP:
            final_obs[ended, : self._own_size] = self._last_seen(info.get("final_obs"), ended)
        elif self.mode == AutoresetMode.DISABLED:
            before = obs[~ended]
            self._observe(*self.env.reset(options={"reset_mask": ended.copy()}))
            if not np.array_equal(obs[~ended, : self._own_size], before[:, : self._own_size]):
                raise ValueError(f'{self.name} must reset only those in options["reset_mask"].')
            obs[~ended] = before
        elif ended.all():  # Nobody would move, so the step that resets can be taken now.
            self._require_reset(result := self.env.step(actions), ended)
            self._observe(result[0], result[-1])
        else:
            self.idle[:] = ended
            if (start := getattr(self.action_space, "mask_start", None)) is not None:
                obs[ended, start : start + sum(self.action_space.choices)] = 1  # type: ignore[union-attr]

    def _last_seen(self, final: Any, ended: np.ndarray) -> Any:
        """Only `bootstrap_truncation` reads these, so an environment need not give them."""
        if isinstance(final, np.ndarray) and final.dtype == object:
            return [gymnasium.spaces.flatten(self.own_spaces[0], seen) for seen in final[ended]]
        return np.nan if final is None else flat_rows(self.own_spaces[0], final)[ended]

    def _require_reset(self, result: Any, which: np.ndarray) -> None:
        if any(np.asarray(column)[which].any() for column in (result[1], *result[-3:-1])):
            raise ValueError(
                f"{self.name}'s autoreset_mode is NEXT_STEP, but the step after an episode's end "
                "gave a reward or an end. If it resets within the last step, say SAME_STEP."
            )

    def _read_outcomes(self, result: Any, ended: np.ndarray) -> None:
        named = costs_in(result, axes=1)
        if self.mode == AutoresetMode.SAME_STEP and "final_info" in named:
            if not isinstance(named["final_info"], Mapping):
                raise ValueError(f'{self.name}: info["final_info"] must be a dict of arrays.')
            last = costs_in([named["final_info"]], axes=1)
            for name in last.keys() & self.costs:
                named[name] = np.where(ended, last[name], named.get(name, 0.0))
        values = result[1], *self._wanted(named)
        for column, name, value in zip(
            self._step.outcomes.T, ("reward", *self.costs), values, strict=True
        ):
            if (name == "reward" or name in named) and np.size(value) != self.num_envs:
                raise ValueError(f"{self.name} must give one {name} for each of its environments.")
            column[:] = np.ravel(value)

    def _observe(self, seen: Any, info: Any) -> None:
        obs = self._step.obs
        if self.obs_size > self._own_size:  # A step that gives none forbids nothing.
            masks = self._masks(info)
            obs[:, self._own_size :] = 1 if masks is None else masks
        try:
            rows = flat_rows(self.own_spaces[0], seen)
            obs[:, : self._own_size] = rows.reshape(self.num_envs, self._own_size)
        except (LookupError, TypeError, ValueError) as error:
            self._refuse_observation(error)

    def _masks(self, info: Any) -> np.ndarray | None:
        """[N, options] those that come beside the observations."""
        if MASK in info:
            masks, given = info[MASK], info.get(f"_{MASK}", True)
        elif hasattr(self.env.unwrapped, "action_masks"):
            masks, given = self.env.unwrapped.action_masks(), True
        else:
            return None
        if np.asarray(masks).dtype == object:  # A tuple of arrays from each, or None.
            rows = (1 if own is None else flat_mask(own) for own in masks)
            masks = np.broadcast_arrays(*rows)
        return np.where(np.reshape(given, (-1, 1)), np.reshape(masks, (len(masks), -1)), 1)
