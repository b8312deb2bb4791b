"""Action distributions over a batch. `torch.distributions` would cost more than the network."""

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


class Compound(NamedTuple):
    """Independent parts: any continuous values, then each choice."""

    outputs: Tensor
    """[B, A + options] the means, then each choice's logits."""
    log_std: Tensor
    choices: tuple[int, ...]

    @property
    def parts(self) -> list[Gaussian | Categorical]:
        means, *logits = self.outputs.split([len(self.log_std), *self.choices], 1)
        continuous = [Gaussian(means, self.log_std)] if len(self.log_std) else []
        return [*continuous, *map(Categorical, logits)]

    def log_prob(self, actions: Tensor) -> Tensor:
        count = len(self.log_std)
        taken = [actions[:, :count].float()] if count else []
        taken.extend(actions[:, count:].long().T)
        first, *rest = (part.log_prob(own) for part, own in zip(self.parts, taken, strict=True))
        return sum(rest, first)

    def entropy(self) -> Tensor:
        first, *rest = (part.entropy() for part in self.parts)
        return sum(rest, first)

    def kl(self, other: Any) -> Tensor:
        first, *rest = (a.kl(b) for a, b in zip(self.parts, other.parts, strict=True))
        return sum(rest, first)


Distribution = Gaussian | Categorical | Compound


def distribution(outputs: Tensor, log_std: Tensor, choices: tuple[int, ...]) -> Distribution:
    """`choices` may be empty if there is just one."""
    if not len(log_std) and len(choices) <= 1:
        return Categorical(outputs)
    return Compound(outputs, log_std, choices) if choices else Gaussian(outputs, log_std)
