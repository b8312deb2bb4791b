"""Between an environment's own spaces and the flat arrays that policies use."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_pareto.envs.actions import mask_beside, own_actions
from rl_pareto.envs.costs import costs_in

MAX_OBS_SIZE = 200_000
"""Room for a colour image of 256 by 256."""


def flat_size(space: gymnasium.Space) -> int:
    """The length of a flat observation: arrays are unrolled and discrete values become one-hot."""
    try:
        size = int(spaces.flatdim(space))
    except (ValueError, NotImplementedError):
        raise ValueError(
            f"Observations must have a fixed size (Box, Discrete, or a Dict of them), not {space}."
        ) from None
    if not 0 < size <= MAX_OBS_SIZE:
        raise ValueError(f"An observation must hold 1 to {MAX_OBS_SIZE:,} numbers, not {size:,}.")
    return size


def flat_rows(space: Any, batch: Any) -> np.ndarray:
    """[N, D] a vector environment's observations, each as `spaces.flatten` would give it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = list(space) if isinstance(space, spaces.Dict) else range(len(space))
        return np.hstack([flat_rows(space[key], batch[key]) for key in keys])
    rows = np.reshape(batch, (len(batch), -1))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return rows
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    chosen = (rows - np.ravel(space.start)).T
    return np.hstack([own[:, None] == np.arange(n) for own, n in zip(chosen, sizes, strict=True)])


def adapt(act: Callable[..., np.ndarray], env: gymnasium.Env) -> Callable[[Any], Any]:
    """Turn a policy's `act` into a function from `env`'s own observations to its own actions.

    If the policy has a memory, a budget or a mask, this follows `env`'s resets and steps for it.
    """
    policy: Any = getattr(act, "__self__", None)
    budgets, needs_mask = getattr(policy, "budget_names", ()), getattr(policy, "needs_mask", False)
    follower = (
        _Follower(env, policy)
        if budgets or needs_mask or getattr(policy, "state_size", 0)
        else None
    )

    def act_in_env(obs: Any) -> Any:
        told: dict[str, Any] = {"spent": follower.spent} if follower and budgets else {}
        told |= {"mask": mask_beside(env, follower.info)} if follower and needs_mask else {}
        flat = np.asarray(spaces.flatten(env.observation_space, obs))
        return own_actions(env.action_space, act(flat[None], **told))[0]

    return act_in_env


class _Follower:
    """Stands in for an environment's `reset` and `step`, to see what they return."""

    def __init__(self, env: Any, policy: Any) -> None:
        self.policy, self.spent, self.info = policy, np.zeros(len(policy.budget_names)), None
        self._reset, self._step = env.reset, env.step
        env.reset, env.step = self.reset, self.step

    def reset(self, **options: Any) -> Any:
        self.policy.reset()
        self.spent[:] = 0
        obs, self.info = self._reset(**options)
        return obs, self.info

    def step(self, action: Any) -> Any:
        result = self._step(action)
        self.info, named = result[-1], costs_in(result)
        self.spent += [np.asarray(named.get(name, 0)).item() for name in self.policy.budget_names]
        return result
