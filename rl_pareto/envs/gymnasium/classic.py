"""CartPole and LunarLander, with a cost on each step."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np


class Costly(gymnasium.Wrapper):
    """Sets `info["cost"]` to 1 on steps whose observation is unsafe, and to 0 on the others."""

    def __init__(self, env: gymnasium.Env, unsafe: Callable[[np.ndarray], bool]) -> None:
        super().__init__(env)
        self.unsafe = unsafe

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        info["cost"] = 1.0 if self.unsafe(obs) else 0.0
        return obs, reward, terminated, truncated, info


def cart_pole(**kwargs: Any) -> gymnasium.Env:
    """CartPole-v1, where the cart must stay within 2 of the centre."""
    from gymnasium.envs.classic_control import CartPoleEnv

    return Costly(CartPoleEnv(**kwargs), lambda obs: abs(obs[0]) > 2)


def lunar_lander(**kwargs: Any) -> gymnasium.Env:
    """LunarLander-v3, where the horizontal and vertical speeds must not sum to more than 1.5."""
    try:
        from gymnasium.envs.box2d import LunarLander
    except gymnasium.error.DependencyNotInstalled:
        raise ValueError(
            "LunarLander needs the `classic` extra, built with SWIG and C++."
        ) from None

    return Costly(LunarLander(**kwargs), lambda obs: abs(obs[2]) + abs(obs[3]) > 1.5)
