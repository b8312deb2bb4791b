"""The table of methods, and the settings each starts from."""

import difflib
import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_pareto.algorithms import control, cpo, fixed, lagrangian
from rl_pareto.algorithms.base import Method
from rl_pareto.algorithms.defaults import ENGINE_DEFAULTS, NO_PRIORS, TRUST_REGION_DEFAULTS
from rl_pareto.envs.catalogue import EnvSpec
from rl_pareto.envs.point.tasks import TASKS
from rl_pareto.learning.combiner import Combiner
from rl_pareto.learning.state import flatten
from rl_pareto.settings import Settings
from rl_pareto.user_code.imports import import_user_module

METHODS: dict[str, Method] = {
    "control": control.CONTROL,
    "control-r": control.CONTROL_R,
    "control-p": control.CONTROL_P,
    "mgda": control.MGDA,
    "linear": fixed.LINEAR,
    "ppo": fixed.PPO,
    "trpo": fixed.TRPO,
    "ppo-lag": lagrangian.PPO_LAG,
    "trpo-lag": lagrangian.TRPO_LAG,
    "cpo": cpo.CPO,
}


def method(name: str) -> Method:
    """One of `METHODS`, or a user's `my_module:Name`, which is a Combiner class or a Method."""
    if name in METHODS:
        return METHODS[name]
    if ":" not in name:
        nearest = difflib.get_close_matches(name.lower(), METHODS, n=1, cutoff=0)[0]
        raise ValueError(f"There is no algorithm {name!r}. Did you mean {nearest!r}?")
    try:
        import_user_module(name.partition(":")[0])
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"The algorithm {name!r} cannot be loaded: {error}") from error
    if isinstance(found, type) and issubclass(found, Combiner):
        return Method(name, found)
    if not isinstance(found, Method):
        raise ValueError(f"{name!r} is neither a subclass of rl_pareto.Combiner nor a Method.")
    return found


def settings_for(name: str, spec: EnvSpec, overrides: Mapping[str, Any]) -> Settings:
    """The defaults for a method in an environment, with the user's changes."""
    chosen, engine = method(name), spec.engine
    values = dict(ENGINE_DEFAULTS[engine])
    if chosen.step_rule == "trust-region":
        values |= TRUST_REGION_DEFAULTS[engine]
    if not spec.point_task and spec.id in TASKS:
        values |= NO_PRIORS
        if given := [
            key
            for key in NO_PRIORS
            if np.any(overrides.get(key, values[key]) != np.array(values[key]))
        ]:
            raise ValueError(f"{given[0]} is only for the Point tasks as published.")
    settings = Settings(**{**values, **chosen.defaults, **overrides})
    flatten(chosen.combiner(settings))  # It may refuse them, or hold what cannot be saved.
    return settings
