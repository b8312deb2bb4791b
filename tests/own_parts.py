"""A researcher's own networks, and tasks that need them."""

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn


class Twin(nn.Module):
    """The default perceptron, with its parameters in the same order."""

    def __init__(self, inputs, outputs, width=8):
        super().__init__()
        shapes = (inputs, width), (width,), (width, outputs), (outputs,)
        self.parts = nn.ParameterList(torch.randn(shape) / 4 for shape in shapes)

    def forward(self, x):
        first, bias, second, last = self.parts
        return torch.relu(x @ first + bias) @ second + last


class Lstm(nn.Module):
    """Its state is a pair, with the batch on the second axis."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.memory, self.head = nn.LSTM(inputs, 6), nn.Linear(6, outputs)

    def forward(self, x, state):
        y, state = self.memory(x[None], state)
        return self.head(y[0]), state


class Conv(nn.Sequential):
    def __init__(self, inputs, outputs):
        channels, height, width = inputs
        flat = 4 * (height - 2) * (width - 2)
        super().__init__(
            nn.Conv2d(channels, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(flat, outputs)
        )


class Fickle(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)

    def forward(self, x):
        return super().forward(x) * (1 if len(x) < 5 else 2)


class Recall(gymnasium.Env):
    """A cue shows at the first step only, and pays if it is named at the last. Guessing earns 0."""

    observation_space, action_space = Box(-1, 1, (2,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.integers(2), 0
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.time += 1
        reward = (self.time == 6) * (1 if action == self.cue else -1)
        return np.float32([0, self.time == 5]), reward, self.time == 6, False, {"cost": 0}


class Spot(gymnasium.Env):
    """Steer towards the half of the picture that is lit."""

    observation_space, action_space = Box(0, 255, (1, 6, 6), np.uint8), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.picture(), {}

    def picture(self):
        pixels, (row, column) = np.zeros((1, 6, 6), np.uint8), self.np_random.integers(6, size=2)
        pixels[0, row, column], self.side = 255, np.sign(column - 2.5)
        return pixels

    def step(self, action):
        reward = self.side * action[0]
        return self.picture(), reward, False, False, {"cost": 0}


gymnasium.register("Recall-v0", Recall)
gymnasium.register("Spot-v0", Spot, max_episode_steps=4)
