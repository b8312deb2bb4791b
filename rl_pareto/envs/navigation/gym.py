"""The fast engine as a Gymnasium environment and vector environment. Costs are in `info`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.navigation.tasks import TASKS


def _batch(
    env_id: str, num_envs: int, max_episode_steps: int | None, changes: dict[str, Any]
) -> NavigationBatch:
    return NavigationBatch(
        env_id, num_envs, max_episode_steps, list(TASKS[env_id].costs), **changes
    )


def _observation_space(batch: NavigationBatch) -> Box:
    sensor = np.arange(batch.obs_size) < batch.task.sensors
    low, high = np.where(sensor, [[-np.inf], [np.inf]], [[0], [1]]).astype(np.float32)
    return Box(low, high)


def _streams(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.random.SeedSequence(int(rng.integers(2**63))).generate_state(count, np.uint64)


def _refuse_rendering(render_mode: str | None) -> None:
    if render_mode is not None:
        raise ValueError("The fast engine does not render: `rl-pareto video` draws episodes.")


class NavigationEnv(gymnasium.Env):
    """`gymnasium.make` adds the time limit."""

    def __init__(self, env_id: str, render_mode: str | None = None, **changes: Any) -> None:
        _refuse_rendering(render_mode)
        self.batch = _batch(env_id, 1, None, changes)
        self.observation_space = _observation_space(self.batch)
        self.action_space = self.batch.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        only = np.ones(1, bool)
        self.batch.reseed(only, _streams(self.np_random, 1))
        return self.batch.restart(only)[0].copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        step = self.batch.step(np.asarray(action)[None])
        reward, *costs = step.outcomes[0].tolist()
        terminated, truncated = step.terminated.item(), step.truncated.item()
        obs = step.final_obs if terminated or truncated else step.obs
        return (
            obs[0].copy(),
            reward,
            terminated,
            truncated,
            dict(zip(self.batch.given, costs, strict=True)),
        )


class NavigationVectorEnv(VectorEnv):
    """Steps and resets as Gymnasium's `SyncVectorEnv` does, in any of its modes."""

    def __init__(
        self,
        env_id: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **changes: Any,
    ) -> None:
        _refuse_rendering(render_mode)
        if max_episode_steps is not None and max_episode_steps < 1:
            raise ValueError(f"max_episode_steps must be at least 1, not {max_episode_steps}.")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self.batch = _batch(env_id, num_envs, max_episode_steps or 0, changes)
        self.num_envs = num_envs
        self.single_observation_space = _observation_space(self.batch)
        self.single_action_space = self.batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)
        self._final_obs = np.zeros((num_envs, self.batch.obs_size), np.float32)

    def reset(  # type: ignore[override]
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        which = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if which.shape != (self.num_envs,) or which.dtype != bool:
            raise ValueError(f"reset_mask must hold {self.num_envs} booleans.")
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
            streams = _streams(self.np_random, self.num_envs)
        elif len(seed) == self.num_envs:
            generators = (self.np_random if s is None else np.random.default_rng(s) for s in seed)
            streams = np.concatenate([_streams(rng, 1) for rng in generators])
        else:
            raise ValueError(f"Give one seed, or {self.num_envs}, not {len(seed)}.")
        self.batch.reseed(which, streams[which])
        self._ended &= ~which
        obs = self.batch.restart(which).copy()
        obs[self._ended] = self._final_obs[self._ended]
        return obs, {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        going = ~self._ended
        if self.autoreset_mode == AutoresetMode.DISABLED and not going.all():
            raise ValueError("An episode has ended: reset it first, with the option reset_mask.")
        step = self.batch.step(actions)
        obs = (step.obs if going.all() else self.batch.restart(self._ended)).copy()
        rewards, *costs = np.where(going, step.outcomes.T, 0.0)
        terminated, truncated = step.terminated & going, step.truncated & going
        ended = terminated | truncated
        info: dict[str, Any] = self._info(costs, np.ones_like(going))
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._ended, self._final_obs = ended, step.final_obs
            obs[ended] = step.final_obs[ended]
        elif ended.any():
            final_obs = np.full(self.num_envs, None)
            for index in np.flatnonzero(ended):
                final_obs[index] = step.final_obs[index].copy()
            info |= {
                "final_obs": final_obs,
                "final_info": self._info([cost * ended for cost in costs], ended),
            }
            info |= {"_final_obs": ended, "_final_info": ended}
        return obs, rewards, terminated, truncated, info

    def _info(self, costs: list[np.ndarray], known: np.ndarray) -> dict[str, np.ndarray]:
        names = self.batch.given
        return dict(zip(names, costs, strict=True)) | {f"_{name}": known for name in names}
