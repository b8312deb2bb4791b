"""Each method's own RLlib Algorithm, AlgorithmConfig and Learner."""

from typing import Any

from rl_pareto.algorithms import method
from rl_pareto.names import ALIASES, METHOD_NAMES
from rl_pareto.rllib.algorithm import ConstrainedAlgorithm
from rl_pareto.rllib.config import ConstrainedConfig
from rl_pareto.rllib.learner import ConstrainedLearner

_CONFIGS: dict[str, type[ConstrainedConfig]] = {}


def _classes(title: str, name: str) -> dict[str, type]:
    summary = method(name).summary if name else "A user's own method, named by `config.method`"

    def subclass(suffix: str, base: type, **attributes: Any) -> Any:
        about = {"__module__": __name__, "__doc__": f"{summary}."}
        return type(base)(title + suffix, (base,), about | attributes)

    learner = subclass("Learner", ConstrainedLearner)
    config = subclass("Config", ConstrainedConfig, default_method=name, default_learner=learner)
    # Not a class attribute: Ray walks those when it exports an actor, and would go round for ever.
    algorithm = subclass(
        "", ConstrainedAlgorithm, get_default_config=classmethod(lambda _: config())
    )
    config.default_algorithm, _CONFIGS[name] = algorithm, config
    return {kind.__name__: kind for kind in (algorithm, config, learner)}


for _name, _entry in METHOD_NAMES.items():
    globals().update(_classes(_entry.class_name, _name))
globals().update(_classes("OwnMethod", ""))


def config_for(name: str) -> Any:
    """A fresh config for a method's name, or for a user's `my_module:MyCombiner`."""
    method(name)
    name = ALIASES.get(name, name)
    return _CONFIGS.get(name, _CONFIGS[""])().training(method=name)
