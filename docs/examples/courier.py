"""A courier's round: speed earns money, and speeding in a school zone earns fines."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Courier(gymnasium.Env):
    def __init__(self, school_share=0.3):
        self.school_share = school_share
        self.observation_space = spaces.Dict(
            {"school": spaces.Discrete(2), "fuel": spaces.Box(0, 1, (1,))}
        )
        self.action_space = spaces.Box(0, 60, (1,))  # km/h

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # Seeds self.np_random.
        self.fuel = 1.0
        return self.next_street(), {}

    def step(self, action):
        speed = float(action[0])
        fine = max(0.0, speed - 20) / 40 if self.school else 0.0
        self.fuel = max(0.0, self.fuel - 0.05)
        return self.next_street(), speed / 60, False, False, {"cost": fine}

    def next_street(self):
        self.school = int(self.np_random.random() < self.school_share)
        return {"school": self.school, "fuel": np.array([self.fuel], np.float32)}


gymnasium.register("Courier-v0", entry_point=Courier, max_episode_steps=20)
