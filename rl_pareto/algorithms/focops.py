"""First Order Constrained Optimization in Policy Space (Zhang, Vuong and Ross, 2020).

The best update within a trust region is known in closed form, as a distribution. The loss is the
KL divergence to it (Eq. 10), over the states that are still inside the region. The cost's
multiplier ν is the Lagrangians'.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rl_pareto import Batch, Distribution, Lagrange, Loss, Method, setting

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class Projection(Loss):
    focops_temperature: float = setting(1.5, "FOCOPS's λ: how greedy its target policy is.", gt=0)
    focops_kl: float = setting(0.02, "FOCOPS leaves out states whose KL has passed this.", gt=0)

    def objectives(self, policy: Distribution, batch: Batch) -> Tensor:
        kl = policy.kl(batch.old_policy)
        gains = batch.ratio(policy)[:, None] * batch.advantages / self.focops_temperature
        return ((kl[:, None] - gains) * (kl.detach() <= self.focops_kl)[:, None]).mean(0)


FOCOPS = Method("First-order constrained optimisation in policy space", Lagrange, loss=Projection)
