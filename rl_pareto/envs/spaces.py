"""Between an environment's own spaces and the flat arrays that policies use."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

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


def flat_actions(space: gymnasium.Space) -> spaces.Box | spaces.Discrete:
    """The action space as a policy sees it: a flat float32 Box, or a Discrete from 0."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(int(space.n))
    if not isinstance(space, spaces.Box):
        raise ValueError(f"Actions must be a Box or a Discrete, not {space}.")
    # The largest float is a common way to write "unbounded"; scaling by it would overflow.
    low, high = (
        np.where(np.abs(bound) < 1e30, bound, np.copysign(np.inf, bound)).astype(np.float32)
        for bound in (space.low.ravel().astype(float), space.high.ravel().astype(float))
    )
    return spaces.Box(low, high)


def own_actions(space: gymnasium.Space, actions: np.ndarray) -> Any:
    """[N, A] or [N] flat actions, as a sequence of N new members of `space`."""
    if isinstance(space, spaces.Discrete):
        return (actions + space.start).tolist()
    assert isinstance(space, spaces.Box)
    actions = actions.reshape(len(actions), *space.shape)
    if space.dtype != np.float32:  # Bounds rounded to float32 may lie just outside the real ones.
        whole = not np.issubdtype(space.low.dtype, np.floating)
        actions = np.clip(np.rint(actions) if whole else actions, space.low, space.high)
    return actions.astype(space.dtype)


def adapt(act: Callable[..., np.ndarray], env: gymnasium.Env) -> Callable[[Any], Any]:
    """Turn a policy's `act` into a function from `env`'s own observations to its own actions.

    A recurrent policy's memory is then cleared whenever `env` is reset, and a policy with a
    budget is told the costs that `env.step` returns.
    """
    policy: Any = getattr(act, "__self__", None)
    budgets = getattr(policy, "budget_names", ())
    spent = np.zeros(len(budgets))
    if getattr(policy, "state_size", 0) or budgets:
        reset, step = env.reset, env.step

        def step_and_count(action: Any) -> Any:
            result: Any = step(action)
            named = costs_in(result[-1], result[2] if len(result) == 6 else None)
            spent[:] += [np.asarray(named.get(name, 0)).item() for name in budgets]
            return result

        def reset_both(**options: Any) -> Any:
            policy.reset()
            spent[:] = 0
            return reset(**options)

        env.reset, env.step = reset_both, step_and_count  # type: ignore[method-assign]

    def act_in_env(obs: Any) -> Any:
        flat = np.asarray(spaces.flatten(env.observation_space, obs))
        told = {"spent": spent[None]} if budgets else {}
        return own_actions(env.action_space, act(flat[None], **told))[0]

    return act_in_env
