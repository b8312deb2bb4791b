"""The loss: one objective for the return, one for each constraint, and a shared regulariser."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from rl_pareto.learning.batch import Batch
from rl_pareto.learning.distributions import Distribution
from rl_pareto.settings import TRANSIENT, Settings, setting

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class Losses:
    """All are minimised. Adding a term to the whole adds it to `shared`."""

    objectives: Tensor
    """[K] of the return, then of each cost. Nothing sums these before the combiner."""
    shared: Tensor | float = 0.0
    """Followed whichever way the combiner leans."""

    def __add__(self, term: Any) -> Losses:
        return Losses(self.objectives, self.shared + term)

    def __sub__(self, term: Any) -> Losses:
        return self + -term

    def __mul__(self, factor: Any) -> Losses:
        return Losses(self.objectives * factor, self.shared * factor)

    def __neg__(self) -> Losses:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__


@dataclass
class Loss:
    """The policy gradient's surrogate. Subclass this as a dataclass, and override either method."""

    settings: Settings = field(metadata=TRANSIENT, repr=False)
    entropy_coeff: float = setting(0.0, "The weight of a bonus for the policy's entropy.", ge=0)

    saves_attributes: ClassVar[bool] = True

    def objectives(self, policy: Distribution, batch: Batch) -> Tensor:
        """[K] losses, one for each column of `batch.advantages`."""
        return -(batch.ratio(policy) @ batch.advantages) / len(batch)

    def regulariser(self, policy: Distribution, batch: Batch) -> Tensor | float:
        return -self.entropy_coeff * policy.entropy().mean() if self.entropy_coeff else 0.0

    def __call__(self, policy: Distribution, batch: Batch) -> Losses:
        return Losses(self.objectives(policy, batch), self.regulariser(policy, batch))


@dataclass
class ClippedSurrogate(Loss):
    """PPO's, clipped for each objective by itself (the CONTROL paper, Eq. 8)."""

    clip_param: float = setting(0.2, "The probability ratio is clipped to 1 ± this.", gt=0)

    def objectives(self, policy: Distribution, batch: Batch) -> Tensor:
        """min(ρA, clip(ρ)A), written so that autograd meets one product and no clipped step."""
        ratio, advantages = batch.ratio(policy), batch.advantages.T.contiguous()
        fixed = ratio.detach()
        clipped = fixed.clamp(1 - self.clip_param, 1 + self.clip_param)
        past = ((fixed - clipped) * advantages).sign_().clamp_(min=0) * advantages
        mean = -1 / len(batch)
        return (past @ clipped).addmv(advantages - past, ratio, beta=mean, alpha=mean)
