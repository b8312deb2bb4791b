"""Constrained Update Projection (Yang et al., 2022).

Each update first improves the return as PPO does. It then projects that policy back towards the
limit: it stays near it in KL divergence while lowering the cost, weighted by a multiplier ν.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rl_pareto import AdamPasses, Batch, ClippedSurrogate, Distribution, Lagrange, Method, Update

if TYPE_CHECKING:
    from torch import Tensor

IMPROVE, PROJECT = 0, 1


@dataclass
class Multiplier(Lagrange):
    needs_gradients = True  # The two phases need the advantages apart.


@dataclass
class TwoPhases(AdamPasses):
    def step(self, update: Update) -> None:
        batch = update.batch
        reward, safety = batch.columns["advantages"].T[:, :, None]
        self.passes(update, batch.changed(advantages=reward))
        # The paper's factor (1 − γλ) / (1 − γ) is constant, so the multiplier takes it in.
        weight = update.combiner.diagnostics()["multiplier"]
        halfway = update.actor.policy(batch)[0].numpy()
        projection = batch.changed(advantages=weight * safety, old_outputs=halfway)
        self.passes(
            update, replace(projection, phase=PROJECT, old_log_std=update.actor.log_std.copy())
        )


@dataclass
class PhaseLoss(ClippedSurrogate):
    def objectives(self, policy: Distribution, batch: Batch) -> Tensor:
        if batch.phase == IMPROVE:
            return super().objectives(policy, batch)
        distance = batch.old_policy.kl(policy).mean()
        return distance - batch.ratio(policy) @ batch.advantages / len(batch)


# One Adam serves both phases, so the lengths of their gradients set the balance between them.
CUP = Method(
    "Constrained update projection",
    Multiplier,
    TwoPhases,
    defaults={"unit_step": False},
    loss=PhaseLoss,
)
