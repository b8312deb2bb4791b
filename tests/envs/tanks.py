"""A user's simulator, singly and as Gymnasium's own vector environment."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv


class Tank(gymnasium.Env):
    """Episodes end at random. Each costs 1 at its last step, and earns 1 at every step."""

    observation_space = spaces.Dict({"age": spaces.Box(0, 99), "valve": spaces.Discrete(3)})
    action_space = spaces.Dict({"flow": spaces.Box(0, 2), "valve": spaces.Discrete(3, start=1)})

    def __init__(self, wait=0.0, global_noise=False):
        self.wait, self.global_noise = wait, global_noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return {"age": np.float32([0]), "valve": 0}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        time.sleep(self.wait)
        self.age += 1
        over = (np.random if self.global_noise else self.np_random).random() < 0.3
        obs = {"age": np.float32([self.age]), "valve": action["valve"] - 1}
        return obs, 1.0, over, False, {"cost": float(over)}


def tanks(num_envs, mode="NEXT_STEP", claimed=None):
    env = SyncVectorEnv([Tank] * num_envs, autoreset_mode=AutoresetMode[mode])
    env.metadata = {"autoreset_mode": AutoresetMode[claimed or mode]}
    return env


def next_valve(obs):
    return {"flow": obs["age"] / 10, "valve": (obs["valve"] + 1) % 3 + 1}


gymnasium.register("Tank-v0", Tank)
gymnasium.register("Tanks-v0", vector_entry_point=tanks)
