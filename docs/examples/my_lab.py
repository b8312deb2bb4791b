from dataclasses import dataclass, replace

from torch import nn

import rl_pareto


@dataclass
class Anchored(rl_pareto.ClippedSurrogate):
    """PPO's objectives, and a pull back towards the policy that gathered the data."""

    pull: float = 1.0

    def regulariser(self, policy, batch):
        drift = batch.old_policy.kl(policy).mean()
        return super().regulariser(policy, batch) + self.pull * drift


class Residual(nn.Module):
    def __init__(self, inputs, outputs, width=32):
        super().__init__()
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, x):
        x = self.first(x)
        return self.last(x + self.block(x))


IDEA = replace(rl_pareto.method("ppo-lag"), loss=Anchored)
