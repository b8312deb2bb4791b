"""Penalized Proximal Policy Optimization (Zhang et al., 2022).

An exact penalty: PPO's loss on the return, plus κ times the positive part of the constraint, which
is the cost's clipped surrogate added to the measured excess (Eq. 7).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rl_pareto import Batch, ClippedSurrogate, Distribution, Floored, Joint, Method, setting

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class ExactPenalty(ClippedSurrogate):
    p3o_penalty: float = setting(20.0, "P3O's κ: the weight of a broken constraint.", gt=0)

    def objectives(self, policy: Distribution, batch: Batch) -> Tensor:
        losses = super().objectives(policy, batch)
        penalty = min(self.p3o_penalty, batch.most_odds)
        return losses[:1] + penalty * (losses[1:] + batch.violation).relu().sum()


# Its loss has one objective, so the combiner has nothing to weigh.
P3O = Method(
    "Penalised proximal policy optimisation",
    Floored,
    defaults={"rollouts_per_iteration": 1},
    loss=ExactPenalty,
    joint=Joint,
)
