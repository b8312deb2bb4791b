"""Finding and building environments in Gymnasium's registry, a user's own among them."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium

from rl_pareto.envs.adapter import GymBatch
from rl_pareto.user_code.imports import registered_by
from rl_pareto.user_code.secrets import reveal
from rl_pareto.user_code.sources import is_within, locate


def registration(env_id: str) -> gymnasium.envs.registration.EnvSpec:
    """The entry for `Name-v0`, or for `module:Name-v0` whichever other module has the same id."""
    module, _, name = env_id.rpartition(":")
    if name in (own := registered_by(module) if module else {}):
        return own[name]
    if name not in gymnasium.registry:
        where = f"Importing {locate(module)} did not register" if module else "Nothing registered"
        hint = f"It registers {', '.join(own)}." if own else _HOW_TO_REGISTER.format(name)
        raise ValueError(f"{where} {name}. {hint}")
    spec = gymnasium.registry[name]  # Its module was imported by someone else, unobserved.
    home = getattr(spec.entry_point, "__module__", module)
    if module and not is_within(home, module):
        raise ValueError(f"{name} is now registered by {home}, not {module}. Give each its own id.")
    return spec


_HOW_TO_REGISTER = 'Add gymnasium.register("{}", entry_point=YourClass) at the top level.'


def make_registered(
    env_id: str, kwargs: Mapping[str, Any], num_envs: int, auto_reset: bool
) -> GymBatch:
    spec, kwargs = registration(env_id), reveal(dict(kwargs))
    limit = kwargs.pop("max_episode_steps", spec.max_episode_steps)
    # The batch counts the steps, as Gymnasium's TimeLimit cannot pass a six-value step on. Only
    # wrappers registered above the TimeLimit, which may skip frames, need it to stay in place.
    options = {"disable_env_checker": True, **kwargs}
    options["max_episode_steps"] = limit if spec.additional_wrappers else -1
    envs = [gymnasium.make(spec, **copy.deepcopy(options)) for _ in range(num_envs)]
    return GymBatch(env_id, envs, limit, auto_reset)
