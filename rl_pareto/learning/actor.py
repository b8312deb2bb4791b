"""The policy's network and noise, and the joint between autograd and the network's derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rl_pareto.learning.batch import Batch, as_tensor
from rl_pareto.learning.distributions import Distribution, Gaussian, distribution
from rl_pareto.learning.ratios import gaussian_log_ratios, gaussian_slopes
from rl_pareto.networks.protocol import Network
from rl_pareto.settings import Settings, setting

if TYPE_CHECKING:
    from torch import Tensor

_NOISE_ROOM = 1.5


@dataclass
class NoiseSettings:
    initial_std: float = setting(0.6, "Action noise at the start, where the bounds are ±1.", gt=0)
    learn_std: bool = setting(True, "Learn the action noise.")
    final_std: float = setting(
        0.0, "Learnt noise keeps near a path from `initial_std` to this; 0 leaves it free.", ge=0
    )


class Actor:
    def __init__(self, network: Network, settings: Settings) -> None:
        import torch

        self.network, self.learn_std, self.log_std = network, settings.learn_std, network.extra
        self.log_std[:] = np.log(settings.initial_std)
        self._initial_std = settings.initial_std
        self._final_std = min(settings.final_std, settings.initial_std)
        self.parameter = torch.nn.Parameter(as_tensor(network.params))
        """All of `network.params`, for a loss on the weights themselves."""
        self._log_std = as_tensor(self.log_std).requires_grad_()
        self._grad = torch.autograd.grad
        self._seen: tuple[Batch, np.ndarray, Distribution] | None = None

    def schedule_noise(self, progress: float, log_std_before: np.ndarray) -> None:
        """Left to its gradient, noise either collapses before it has paid, or never falls.

        The lower bound only stops a fall, which leaves a warm start its small noise.
        """
        if self.learn_std and self._final_std:
            path = np.log(self._initial_std ** (1 - progress) * self._final_std**progress)
            low = np.minimum(path, log_std_before)
            self.log_std[:] = self.log_std.clip(low, path + np.log(_NOISE_ROOM))

    def policy(self, batch: Batch) -> Distribution:
        """As it stands, with nothing to differentiate. A line search asks for each twice."""
        params = self.network.params
        if not (self._seen and self._seen[0] is batch and np.array_equal(self._seen[1], params)):
            outputs, noise = _masked(self.network(batch.inputs), batch), self.log_std.copy()
            policy = distribution(as_tensor(outputs), as_tensor(noise), batch.choices)
            self._seen = batch, params.copy(), policy
        return self._seen[2]

    def forward(self, batch: Batch) -> Distribution:
        """The same, for `gradient`."""
        outputs = _masked(self.network.forward(batch.inputs), batch)
        self._outputs = as_tensor(outputs).requires_grad_()
        policy = distribution(self._outputs, self._log_std, batch.choices)
        self._leaves = [self._outputs, self._log_std, self.parameter]
        if isinstance(policy, Gaussian) and "log_prob" in batch.columns:
            taken = batch.column("actions"), batch.column("log_prob")
            log_ratios, self._errors = gaussian_log_ratios(outputs, self.log_std, *taken)
            self._ratios = np.exp(log_ratios)
            self._leaves.append(as_tensor(self._ratios).requires_grad_())
            batch.known_ratio = policy, self._leaves[-1], log_ratios
        return policy

    def gradient(self, losses: Tensor, weights: Tensor | None = None) -> np.ndarray:
        """[P] the gradient of a loss on the last `forward`, or of a weighted sum of several."""
        found = self._grad(losses, self._leaves, weights, True, allow_unused=True)
        slope, by_log_std, direct, *by_ratio = (0 if g is None else g.numpy() for g in found)
        if by_ratio and found[-1] is not None:
            more = gaussian_slopes(by_ratio[0] * self._ratios, self._errors, self.log_std)
            slope, by_log_std = more[0] + slope, more[1] + by_log_std
        gradient = self._through_network(slope, by_log_std)
        if found[2] is not None:
            gradient += direct
        if not self.learn_std:
            gradient[len(gradient) - len(self.log_std) :] = 0
        return gradient

    def fisher(self, batch: Batch) -> Callable[[np.ndarray], np.ndarray]:
        """The product of a [P] direction with the Fisher matrix, summed over the batch."""
        policy = self.forward(batch)
        leaves = [self._outputs, self._log_std][: 1 + bool(self.log_std.size)]
        kl = (
            distribution(self._outputs.detach(), self._log_std.detach(), batch.choices)
            .kl(policy)
            .sum()
        )
        slopes = self._grad(kl, leaves, create_graph=True)

        def product(direction: np.ndarray) -> np.ndarray:
            direction = direction.astype(np.float32)
            changes = (
                self.network.tangent(direction),
                direction[len(direction) - len(self.log_std) :],
            )
            along = [as_tensor(change) for change in changes[: len(leaves)]]
            curvatures = self._grad(slopes, leaves, along, retain_graph=True)
            return self._through_network(*(part.numpy() for part in curvatures))

        return product

    def _through_network(self, slope: Any, by_log_std: Any = 0) -> np.ndarray:
        """Either is 0 if the loss does not depend on it."""
        if np.ndim(slope):
            gradient = self.network.backward(np.ascontiguousarray(slope))
        else:
            gradient = np.zeros_like(self.network.params)
        gradient[len(gradient) - len(self.log_std) :] = by_log_std
        return gradient


def _masked(outputs: np.ndarray, batch: Batch) -> np.ndarray:
    return outputs + batch.column("mask_bias") if "mask_bias" in batch.columns else outputs
