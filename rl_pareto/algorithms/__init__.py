"""The methods: one file for each idea, with its parts and their settings."""

from dataclasses import replace
from importlib import import_module

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.combiner import Combiner
from rl_pareto.learning.losses import Loss
from rl_pareto.names import ALIASES, METHOD_NAMES, did_you_mean
from rl_pareto.user_code.imports import load_object


def is_rule(name: str) -> bool:
    """Whether it names a user's function from observation to action."""
    found = ":" in name and load_object(name)
    return callable(found) and not isinstance(found, type)


def method(name: str) -> Method:
    """A built-in one, or a user's `my_module:Name`: a Method, a Combiner, or a Loss for CONTROL."""
    if entry := METHOD_NAMES.get(ALIASES.get(name, name)):
        module = import_module(f"{__name__}.{entry.module}")
        return getattr(module, entry.title.upper().replace("-", "_"))
    if ":" not in name:
        hint = did_you_mean(name, [*METHOD_NAMES, *ALIASES]) or " `rl-pareto list` shows them."
        raise ValueError(f"There is no algorithm {name!r}.{hint}")
    found = load_object(name)
    if isinstance(found, type) and issubclass(found, Combiner):
        return Method(name, found)
    if isinstance(found, type) and issubclass(found, Loss):
        return replace(method("control"), summary=name, loss=found)
    if not isinstance(found, Method):
        raise ValueError(
            f"{name!r} is neither a subclass of rl_pareto.Combiner or Loss, nor a Method. "
            "A sweep also takes a function from observation to action."
        )
    return found
