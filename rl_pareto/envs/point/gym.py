"""The fast engine as a Gymnasium environment and vector environment. The cost is `info["cost"]`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rl_pareto.envs.point.batch import PointBatch
from rl_pareto.envs.point.tasks import SENSORS


def _observation_space(batch: PointBatch) -> Box:
    sensor = np.arange(batch.obs_size) < SENSORS
    low, high = np.where(sensor, [[-np.inf], [np.inf]], [[0], [1]]).astype(np.float32)
    return Box(low, high)


def _reset(batch: PointBatch, rng: np.random.Generator) -> np.ndarray:
    return batch.reset(np.random.SeedSequence(int(rng.integers(2**63)))).copy()


class PointEnv(gymnasium.Env):
    def __init__(self, env_id: str) -> None:
        self.batch = PointBatch(env_id, 1)
        self.observation_space = _observation_space(self.batch)
        self.action_space = self.batch.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return _reset(self.batch, self.np_random)[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        step = self.batch.step(np.asarray(action)[None])
        reward, cost = step.outcomes[0].tolist()
        terminated, truncated = step.terminated.item(), step.truncated.item()
        obs = step.final_obs if terminated or truncated else step.obs
        return obs[0].copy(), reward, terminated, truncated, {"cost": cost}


class PointVectorEnv(VectorEnv):
    """As is Gymnasium's default, the step after an episode's last ignores its action and resets."""

    def __init__(self, env_id: str, num_envs: int = 1) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.batch = PointBatch(env_id, num_envs)
        self.num_envs = num_envs
        self.single_observation_space = _observation_space(self.batch)
        self.single_action_space = self.batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._ended[:] = False
        return _reset(self.batch, self.np_random), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        step, going = self.batch.step(actions), ~self._ended
        obs = (step.obs if going.all() else self.batch.restart(self._ended)).copy()
        rewards, costs = np.where(going, step.outcomes.T, 0.0)
        terminated, truncated = step.terminated & going, step.truncated & going
        self._ended = terminated | truncated
        obs[self._ended] = step.final_obs[self._ended]
        return obs, rewards, terminated, truncated, {"cost": costs, "_cost": np.ones_like(going)}
