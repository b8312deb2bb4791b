"""Action distributions over a batch. `torch.distributions` would cost more than the network."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

_LOG_ROOT_TAU = math.log(math.tau) / 2


class Gaussian(NamedTuple):
    """In units where the action bounds are ±1."""

    mean: Tensor
    """[B, A]"""
    log_std: Tensor
    """[A]"""

    def log_prob(self, actions: Tensor) -> Tensor:
        """[B]"""
        errors = actions - self.mean
        constant = self.log_std.sum() + len(self.log_std) * _LOG_ROOT_TAU
        return constant.addmv(errors * errors, (-2 * self.log_std).exp(), beta=-1, alpha=-0.5)

    def entropy(self) -> Tensor:
        """[B]"""
        return (self.log_std + 0.5 + _LOG_ROOT_TAU).sum().expand(len(self.mean))

    def kl(self, other: Any) -> Tensor:
        """[B] KL(self ‖ other)."""
        shrink, shift = self.log_std - other.log_std, self.mean - other.mean
        spread = ((2 * shrink).expm1() / 2 - shrink).sum()
        return spread.addmv(shift * shift, (-2 * other.log_std).exp(), alpha=0.5)


class Categorical(NamedTuple):
    logits: Tensor
    """[B, A]"""

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.logits.log_softmax(1).gather(1, actions[:, None])[:, 0]

    def entropy(self) -> Tensor:
        log_probs = self.logits.log_softmax(1)
        return -(log_probs.exp() * log_probs).sum(1)

    def kl(self, other: Any) -> Tensor:
        log_probs = self.logits.log_softmax(1)
        return (log_probs.exp() * (log_probs - other.logits.log_softmax(1))).sum(1)


Distribution = Gaussian | Categorical


def distribution(outputs: Tensor, log_std: Tensor) -> Distribution:
    """Discrete actions have no noise to learn."""
    return Gaussian(outputs, log_std) if len(log_std) else Categorical(outputs)
