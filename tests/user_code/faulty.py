"""Environments that go wrong as users' own do."""

import ctypes
import os
import random
import re
import sys
import time

import gymnasium
import numpy as np

FAULTS = {
    "exit": lambda: sys.exit(0),
    "quit": lambda: os._exit(0),
    "segfault": lambda: ctypes.string_at(0),
    "sleep": lambda: time.sleep(1000),
    "spin": lambda: ctypes.PyDLL(None).sleep(1000) and re.match("(a*)*b", "a" * 99),
    "raise": lambda: 1 / 0,
}


class Valve(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(0, 1, (1,))
    open = 0

    def __init__(self, fault=None, in_training=False, source=None, alone=False, api_key=None):
        if alone and Valve.open:
            raise RuntimeError("the licence is in use")
        Valve.open += 1
        self.fault = fault if "RAY_JOB_ID" in os.environ or not in_training else None
        self.source, self.resets, self.api_key = source, 0, api_key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        return self.np_random.random(1), {}

    def step(self, action):
        if self.fault == "leak":
            raise ConnectionError(f"\x1b[2J{self.api_key} was refused")
        if self.fault:
            FAULTS[self.fault]()
        extra = {
            "season": lambda: self.resets > 100,
            "global": lambda: np.random.random() + random.random(),  # noqa: NPY002
        }.get(self.source, int)()
        return self.np_random.random(1), action[0], False, False, {"cost": action[0] + extra}

    def close(self):
        Valve.open -= 1


gymnasium.register("Valve-v0", Valve, max_episode_steps=5)
gymnasium.register(
    "Scaled-v0", lambda: gymnasium.wrappers.NormalizeObservation(Valve()), max_episode_steps=5
)
