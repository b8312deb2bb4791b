"""Which settings a method has in an environment, and their values."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from rl_pareto import networks
from rl_pareto.algorithms import is_rule, method
from rl_pareto.envs.registry import FAMILIES, EnvSpec
from rl_pareto.envs.settings import BY_ENGINE
from rl_pareto.learning.actor import NoiseSettings
from rl_pareto.learning.advantages import DiscountSettings
from rl_pareto.learning.batch import SamplingSettings, check_sizes
from rl_pareto.learning.critics import CriticSettings
from rl_pareto.learning.model import InputSettings, SequenceSettings
from rl_pareto.learning.monitor import LimitSettings, TestSettings
from rl_pareto.learning.state import flatten
from rl_pareto.names import METHOD_NAMES, did_you_mean
from rl_pareto.settings import Declaration, Settings, declare

_ENDLESS_GAMMA = 0.99  # An episode that is valued as endless needs a discount.
_SHARED = (
    SamplingSettings,
    InputSettings,
    NoiseSettings,
    DiscountSettings,
    CriticSettings,
    TestSettings,
)


def declared_for(
    name: str, spec: EnvSpec | None, overrides: Mapping[str, Any]
) -> dict[str, Declaration]:
    """The settings that a method uses, given the networks that the overrides choose."""
    if is_rule(name):
        return declare(
            ("shared", p) for p in (TestSettings, *BY_ENGINE[spec.engine if spec else "fast"])
        )
    chosen = method(name)
    actor, critic = (
        {**chosen.defaults, **overrides}.get(k, "mlp") for k in ("network", "critic_network")
    )
    if not (isinstance(actor, str) and isinstance(critic, str)):
        raise ValueError("A network is named by text: mlp, gru or my_module:Net.")
    shared: list[Any] = [*_SHARED, *chosen.rule.needs, *[LimitSettings] * chosen.constrained]
    if spec and spec.is_standard:
        shared += [
            spec.family.input_settings,
            *[spec.family.perceptron_settings] * (actor == "mlp"),
        ]
    shared += BY_ENGINE[spec.engine] if spec else ()
    shared += [SequenceSettings] * any(map(networks.is_recurrent, (actor, critic)))
    built_in, own = networks.parts(actor, critic)
    return declare(
        [*(("shared", part) for part in (*built_in, *shared)), *chosen.parts.items(), *own]
    )


@cache
def built_in_settings() -> dict[str, Declaration]:
    """Those of any built-in method on perceptrons, in any environment."""
    families = {p: None for f in FAMILIES for p in (f.input_settings, f.perceptron_settings)}
    found = declare(
        ("shared", part) for part in (*families, SequenceSettings, *BY_ENGINE["gymnasium"])
    )
    for name in METHOD_NAMES:
        found |= declared_for(name, None, {})
    return found


def defaults_for(
    name: str, spec: EnvSpec, steps: int, declared: Mapping[str, Declaration]
) -> dict[str, Any]:
    changes = spec.family.engines[spec.engine](steps)
    if is_rule(name):
        return {key: changes.get(key, own.default) for key, own in declared.items()}
    chosen = method(name)
    changes |= chosen.rule.defaults(spec.engine, steps)
    ours = built_in_settings()  # A user's part may have a setting of the same name as one of ours.
    changes = {
        k: v for k, v in changes.items() if k in declared and declared[k].meaning == ours[k].meaning
    }
    changes |= chosen.defaults
    return {key: changes.get(key, declaration.default) for key, declaration in declared.items()}


def settings_for(name: str, spec: EnvSpec, steps: int, overrides: Mapping[str, Any]) -> Settings:
    """The defaults for a method, an environment and a budget, with the user's changes."""
    declared = declared_for(name, spec, overrides)
    for key in [key for key in overrides if key not in declared]:
        raise ValueError(unused(key, f"{name} on {spec.id}", declared))
    values = defaults_for(name, spec, steps, declared)
    if overrides.get("bootstrap_truncation") and values["gamma"] == 1:
        values["gamma"] = _ENDLESS_GAMMA
    values |= overrides
    settings = Settings(**{key: declared[key].check(key, value) for key, value in values.items()})
    if is_rule(name):
        return settings
    chosen = method(name)
    for key in chosen.defaults.keys() - declared.keys() - built_in_settings().keys():
        raise ValueError(unused(key, name, declared))
    check_sizes(settings)
    for part in chosen.build(settings):  # It may refuse them, or hold what cannot be saved.
        flatten(part)
    return settings


def unused(key: str, user: str, declared: Mapping[str, Declaration]) -> str:
    if key in built_in_settings():
        return f"The setting {key!r} has no effect on {user}: leave it out."
    return f"Unknown setting {key!r}.{did_you_mean(key, [*declared, *built_in_settings()])}"
