"""Constrained reinforcement learning experiments on Ray.

Importing the package registers its environments with Gymnasium. Everything else loads on first
use, so that the simulator and saved policies work without Ray or PyTorch.
"""

from importlib import import_module
from typing import Any

from rl_pareto.envs.catalogue import register

_TITLES = "Control ControlR ControlP MGDA Linear PPO TRPO PPOLag TRPOLag CPO"
_HOMES = {
    "Combiner": "learning.combiner",
    "EpisodeStats": "learning.combiner",
    "Method": "algorithms.base",
    "Policy": "results.policy",
    "load_policy": "results.store",
    "pretrained": "results.pretrained",
    "config_for": "rllib.methods",
    **{t + kind: "rllib.methods" for t in _TITLES.split() for kind in ("", "Config", "Learner")},
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


register()
