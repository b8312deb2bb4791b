"""Constrained reinforcement learning experiments on Ray.

Importing the package registers its environments with Gymnasium. Everything else loads on first
use, so that the simulator and saved policies work without Ray or PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rl_pareto.envs.registry import register
from rl_pareto.names import METHOD_NAMES

if TYPE_CHECKING:
    from rl_pareto.algorithms.base import Method as Method
    from rl_pareto.algorithms.cpo import ConstrainedOptimum as ConstrainedOptimum
    from rl_pareto.algorithms.lagrangian import Lagrange as Lagrange
    from rl_pareto.learning.batch import Batch as Batch
    from rl_pareto.learning.combiner import Combiner as Combiner
    from rl_pareto.learning.combiner import EpisodeStats as EpisodeStats
    from rl_pareto.learning.combiner import Floored as Floored
    from rl_pareto.learning.distributions import Distribution as Distribution
    from rl_pareto.learning.joint import Joint as Joint
    from rl_pareto.learning.losses import ClippedSurrogate as ClippedSurrogate
    from rl_pareto.learning.losses import Loss as Loss
    from rl_pareto.learning.step_rules import AdamPasses as AdamPasses
    from rl_pareto.learning.step_rules import Update as Update
    from rl_pareto.settings import setting as setting

_CONTENTS = {
    "algorithms": "method",
    "algorithms.base": "Method",
    "algorithms.cpo": "ConstrainedOptimum",
    "algorithms.lagrangian": "Lagrange",
    "learning.batch": "Batch",
    "learning.combiner": "Combiner EpisodeStats Floored",
    "learning.distributions": "Distribution",
    "learning.joint": "Joint",
    "learning.losses": "Loss ClippedSurrogate Losses",
    "learning.replay": "Replay Reparameterised",
    "learning.step_rules": "StepRule AdamPasses TrustRegion Update",
    "policy.policy": "Policy",
    "policy.pretrained": "pretrained",
    "rllib.methods": "config_for "
    + " ".join(
        f"{n.class_name}{kind}" for n in METHOD_NAMES.values() for kind in ("", "Config", "Learner")
    ),
    "settings": "setting",
    "store.trials": "load_policy",
}
_HOMES = {name: home for home, names in _CONTENTS.items() for name in names.split()}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


register()
