"""A made-up anticoagulant, dosed over 20 visits. It is no medical model.

A patient's sensitivity is hidden, the drug acts with a lag, and its level is measured with noise.
An action is a dose in mg, and whether to give the antidote. The reward is 1 for a visit at the
level of 2.5, and less on either side. The cost, which is rare, is a visit above 3.5.
"""

import gymnasium
import numpy as np
from gymnasium import spaces
from plant import Plant, unbounded

TARGET, TOXIC, UPTAKE, ANTIDOTE = 2.5, 3.5, 0.35, 0.5
LIMIT = {"cost": {"limit": 0, "chance": 0.03}}


class Dosing(Plant):
    steps = 20
    # visit, weight (kg), measured level, the drug that the body should hold (mg), then the running
    # means of the level and of that amount
    single_observation_space = unbounded(6)
    single_action_space = spaces.Tuple((spaces.Box(0, 20, (1,), np.float32), spaces.Discrete(2)))

    def begin(self, rng, n):
        self.weight = rng.uniform(50, 110, n)
        self.sensitivity = 0.3 * 75 / self.weight * rng.lognormal(0, 0.35, n)
        self.held, self.mean_held = np.zeros(n), np.zeros(n)
        self.measured, self.mean_level = np.ones(n), np.ones(n)

    def observe(self):
        return self.t, self.weight, self.measured, self.held, self.mean_level, self.mean_held

    def advance(self, actions, rng, n):
        dose, antidote = actions[0][:, 0], actions[1]
        self.held = (self.held + UPTAKE * (dose - self.held)) * (1 - ANTIDOTE * antidote)
        self.sensitivity = self.sensitivity * rng.lognormal(0, 0.1, n)
        level = 1 + self.sensitivity * self.held
        self.measured = level * rng.lognormal(0, 0.08, n)
        self.mean_level = (self.mean_level + self.measured) / 2
        self.mean_held = (self.mean_held + self.held) / 2
        reward = np.exp(-(((level - TARGET) / 0.5) ** 2)) - 0.3 * antidote
        return reward, {"cost": 1.0 * (level > TOXIC)}


def titration(obs, tuning=(2.475, 0.313, 0.013, 0.213, 0.844, 4.602)):
    """Estimate the sensitivity from the weight and the levels, and dose towards a target."""
    target, prior, prior_weight, latest_share, speed, alarm = tuning
    _, weight, measured, held, mean_level, mean_held = np.transpose(obs)
    effect = latest_share * measured + (1 - latest_share) * mean_level - 1
    amount = latest_share * held + (1 - latest_share) * mean_held
    sensitivity = (effect + prior_weight * prior * 75 / weight) / (amount + prior_weight)
    wanted = (target - 1) / np.maximum(sensitivity, 0.02)
    dose = np.clip(held + speed * (wanted - held) / UPTAKE, 0, 20)
    return dose[..., None], 1 * (measured > alarm)


def bound():
    """Every visit at the target."""
    return float(Dosing.steps)


gymnasium.register("Dosing-v0", vector_entry_point=Dosing)
