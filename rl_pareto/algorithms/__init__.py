"""The table of methods, and the settings each starts from."""

import difflib
import pkgutil
from collections.abc import Mapping
from typing import Any

from rl_pareto.algorithms import control, cpo, fixed, lagrangian
from rl_pareto.algorithms.base import Method
from rl_pareto.algorithms.defaults import ENGINE_DEFAULTS, TRUST_REGION_DEFAULTS
from rl_pareto.learning.combiner import Combiner
from rl_pareto.settings import Settings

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
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"The algorithm {name!r} cannot be loaded: {error}") from error
    if isinstance(found, type) and issubclass(found, Combiner):
        return Method(name, found)
    if not isinstance(found, Method):
        raise ValueError(f"{name!r} is neither a subclass of rl_pareto.Combiner nor a Method.")
    return found


def settings_for(name: str, engine: str, overrides: Mapping[str, Any]) -> Settings:
    """The defaults for a method on an engine, with the user's changes."""
    chosen = method(name)
    values = dict(ENGINE_DEFAULTS[engine])
    if chosen.step_rule == "trust-region":
        values |= TRUST_REGION_DEFAULTS[engine]
    settings = Settings(**{**values, **chosen.defaults, **overrides})
    chosen.combiner(settings)  # It may refuse them.
    return settings
