"""Finding and building environments in Gymnasium's registry, a user's own among them."""

import copy
import hashlib
import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium

from rl_pareto.envs.adapter import GymBatch


def import_user_module(name: str) -> ModuleType:
    """Import a module that is installed or in the current folder, where scripts do not look."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise ValueError(
                f"The module {name} needs a package that is missing: {error}"
            ) from None
        raise ValueError(
            f"There is no module {name} in {folder} or among the installed packages. "
            "Run the command from the folder that holds it, or install it."
        ) from None


def registration(env_id: str) -> gymnasium.envs.registration.EnvSpec:
    """The registry's entry for `Name-v0` or `module:Name-v0`."""
    module_name, _, name = env_id.rpartition(":")
    module = import_user_module(module_name) if module_name else None
    if name not in gymnasium.registry:
        where = f"Importing {module.__file__} did not register" if module else "Nothing registered"
        own = [
            spec.id
            for spec in gymnasium.registry.values()
            if module and str(getattr(spec.entry_point, "__module__", spec.entry_point))
            .startswith(module_name)
        ]  # fmt: skip
        raise ValueError(
            f"{where} {name}. "
            + (f"It registers {', '.join(own)}." if own else _HOW_TO_REGISTER.format(name))
        )
    return gymnasium.registry[name]


_HOW_TO_REGISTER = 'Add gymnasium.register("{}", entry_point=YourClass) at the top level.'


def make_registered(
    env_id: str, kwargs: Mapping[str, Any], num_envs: int, auto_reset: bool
) -> GymBatch:
    spec, kwargs = registration(env_id), dict(kwargs)
    limit = kwargs.pop("max_episode_steps", spec.max_episode_steps)
    # The batch counts the steps, as Gymnasium's TimeLimit cannot pass a six-value step on. Only
    # wrappers registered above the TimeLimit, which may skip frames, need it to stay in place.
    options = {"disable_env_checker": True, **kwargs}
    options["max_episode_steps"] = limit if spec.additional_wrappers else -1
    envs = [gymnasium.make(spec, **copy.deepcopy(options)) for _ in range(num_envs)]
    return GymBatch(env_id, envs, limit, auto_reset)


def source_digest(env_id: str) -> dict[str, str]:
    """A user's module has no version to record, so record the hash of its file."""
    name = env_id.rpartition(":")[0]
    file = import_user_module(name).__file__ if name else None
    return {name: f"sha256:{hashlib.sha256(Path(file).read_bytes()).hexdigest()}"} if file else {}
