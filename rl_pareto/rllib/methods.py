"""Each method's own RLlib Algorithm, AlgorithmConfig and Learner."""

from typing import Any

from rl_pareto.algorithms import method
from rl_pareto.rllib.algorithm import ConstrainedAlgorithm
from rl_pareto.rllib.config import ConstrainedConfig
from rl_pareto.rllib.learner import ConstrainedLearner

_CONFIGS: dict[str, type[ConstrainedConfig]] = {}


def _classes(title: str, name: str) -> tuple[Any, Any, Any]:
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
    return algorithm, config, learner


Control, ControlConfig, ControlLearner = _classes("Control", "control")
ControlR, ControlRConfig, ControlRLearner = _classes("ControlR", "control-r")
ControlP, ControlPConfig, ControlPLearner = _classes("ControlP", "control-p")
MGDA, MGDAConfig, MGDALearner = _classes("MGDA", "mgda")
Linear, LinearConfig, LinearLearner = _classes("Linear", "linear")
PPO, PPOConfig, PPOLearner = _classes("PPO", "ppo")
TRPO, TRPOConfig, TRPOLearner = _classes("TRPO", "trpo")
PPOLag, PPOLagConfig, PPOLagLearner = _classes("PPOLag", "ppo-lag")
TRPOLag, TRPOLagConfig, TRPOLagLearner = _classes("TRPOLag", "trpo-lag")
CPO, CPOConfig, CPOLearner = _classes("CPO", "cpo")
OwnMethod, OwnMethodConfig, OwnMethodLearner = _classes("OwnMethod", "")


def config_for(name: str) -> Any:
    """A fresh config for a method's name, or for a user's `my_module:MyCombiner`."""
    method(name)
    return _CONFIGS.get(name, OwnMethodConfig)().training(method=name)
