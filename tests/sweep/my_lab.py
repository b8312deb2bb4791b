"""A user's own module, which the tests copy into the folder that they run `rl-pareto` in."""

import os
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np

import rl_pareto


class Dial(gymnasium.Env):
    """Turning the dial up pays and costs. While the file `trap` exists, workers trip over it."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, gain=1.0, trap=None):
        self.gain, self.trap = gain, trap

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        if self.trap and "RAY_JOB_ID" in os.environ and Path(self.trap).exists():
            raise RuntimeError("the dial came off")
        turn = float(action[0])
        return self._observe(), self.gain * turn, False, False, {"cost": max(turn, 0)}

    def _observe(self):
        return self.np_random.uniform(-1, 1, 2).astype(np.float32)


@dataclass
class Seesaw(rl_pareto.Combiner):
    """Follows reward under the limit, and safety over it."""

    over: bool = False

    def observe(self, episodes):
        self.over = episodes.excess > 0

    def weights(self, gram):
        return np.array([not self.over, self.over], float)

    def diagnostics(self):
        return {"over [0@1]": float(self.over)}  # A name that MLflow would refuse.


gymnasium.register("Dial-v0", Dial, max_episode_steps=10)


def half_way(obs):
    return [0.5]


def flat_out(obs):
    return [1.0]
