"""A village's water tower, hour by hour for two days. Power is cheap at night."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Tower(gymnasium.Env):
    observation_space = spaces.Box(0, np.float32([24, 600, 2]))  # hour, m³ held, pumps running
    action_space = spaces.Discrete(3)  # pumps to run

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour, self.water, self.pumps = 0, self.np_random.uniform(150, 300), 0
        return np.float32([self.hour, self.water, self.pumps]), {}

    def step(self, pumps):
        is_day = 7 <= self.hour < 22
        demand = self.np_random.gamma(4, (45 if is_day else 15) / 4)
        water = self.water + 40 * pumps - demand
        info = {"dry": float(water < 0), "starts": max(pumps - self.pumps, 0)}
        bill = pumps * (3.0 if is_day else 1.0)
        self.hour, self.water, self.pumps = (self.hour + 1) % 24, min(max(water, 0), 600), pumps
        return np.float32([self.hour, self.water, self.pumps]), -bill, False, False, info


def float_switch(obs):
    """Today's rule: start a pump when the tower is low, and stop it when it is high."""
    _, water, pumps = obs
    return 2 if water < 110 else 1 if water < 200 or (pumps and water < 400) else 0


gymnasium.register("Tower-v0", entry_point=Tower, max_episode_steps=48)
