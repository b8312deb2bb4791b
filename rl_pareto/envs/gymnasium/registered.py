"""Finding and building environments in Gymnasium's registry, a user's own among them."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from rl_pareto import settings
from rl_pareto.user_code.imports import import_user_module, registered_by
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


def _class_named(env_id: str) -> type | None:
    """For `my_module:MyEnv`, which needs no registration."""
    module, _, name = env_id.rpartition(":")
    is_id = not module or name in registered_by(module)
    found = None if is_id else getattr(import_user_module(module), name, None)
    return (
        found if isinstance(found, type) and issubclass(found, gymnasium.Env | VectorEnv) else None
    )


def _create(creator: Callable[..., Any], config: Any) -> gymnasium.Env:
    """RLlib hands a creator its config whole. A class that has no place for one gets its items."""
    parameters = settings.parameters(creator)
    first = next(iter(parameters.values()), None)
    is_named = first and first.name in ("config", "env_config", "cfg", "_")
    is_open = first and first.default is first.empty and first.kind < first.VAR_POSITIONAL
    if first and first.name not in config and (is_named or is_open):
        return creator(config)
    return creator(**config)


def is_vectorised(env_id: str) -> bool:
    """Whether it comes as a vector environment. Gymnasium cannot put wrappers round one."""
    if kind := _class_named(env_id):
        return issubclass(kind, VectorEnv)
    spec = registration(env_id)
    return bool(spec.vector_entry_point and not spec.additional_wrappers)


def make_vector(env_id: str, kwargs: Mapping[str, Any], num_envs: int) -> VectorEnv:
    options = copy.deepcopy(reveal(dict(kwargs)))
    if kind := _class_named(env_id):
        return kind(num_envs=num_envs, **options)
    return gymnasium.make_vec(registration(env_id), num_envs, "vector_entry_point", **options)


def make_singles(
    env_id: str, kwargs: Mapping[str, Any], numbers: range, creator: Callable[..., Any] | None
) -> tuple[list[gymnasium.Env], int | None]:
    """The environments with these numbers in their batch, and their time limit."""
    if creator := creator or _class_named(env_id):
        configs: list[Any] = [copy.copy(kwargs) for _ in numbers]
        for index, config in zip(numbers, configs, strict=True):
            config.update(copy.deepcopy(reveal(dict(kwargs))))
            limit = config.pop("max_episode_steps", None)
            if hasattr(config, "vector_index"):
                config.vector_index = index
        return [_create(creator, config) for config in configs], limit
    spec, kwargs = registration(env_id), reveal(dict(kwargs))
    if not spec.entry_point:
        raise ValueError(f"{env_id} is registered as a vector environment only.")
    limit = kwargs.pop("max_episode_steps", spec.max_episode_steps)
    # The batch counts the steps, as Gymnasium's TimeLimit cannot pass a six-value step on. Only
    # wrappers registered above the TimeLimit, which may skip frames, need it to stay in place.
    options = {"disable_env_checker": True, **kwargs}
    options["max_episode_steps"] = limit if spec.additional_wrappers else -1
    return [gymnasium.make(spec, **copy.deepcopy(options)) for _ in numbers], limit
