"""What the suite's NumPy simulators share: many copies, whose episodes all have one length."""

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


class Plant(VectorEnv):
    """A subclass gives its `steps`, its single spaces, `begin`, `advance` and `observe`."""

    def __init__(self, num_envs=1):
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.begin(self.np_random, self.num_envs)
        return self._observation(), {}

    def step(self, actions):
        nothing = np.zeros(self.num_envs)
        if self.t == self.steps:
            return self.reset()[0], nothing, nothing > 0, nothing > 0, {}
        reward, info = self.advance(actions, self.np_random, self.num_envs)
        self.t += 1
        return self._observation(), reward, nothing + self.t == self.steps, nothing > 0, info

    def _observation(self):
        obs = np.empty(self.observation_space.shape, np.float32)
        for column, values in zip(obs.T, self.observe(), strict=True):
            column[:] = values
        return obs


def unbounded(size):
    return gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)
