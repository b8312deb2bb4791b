"""The policy's network and noise, and the joint between autograd and the network's derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rl_pareto.learning.batch import Batch, as_tensor
from rl_pareto.learning.distributions import Distribution, distribution
from rl_pareto.networks.protocol import Network
from rl_pareto.settings import Settings, setting

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class NoiseSettings:
    initial_std: float = setting(0.6, "Action noise at the start, where the bounds are ±1.", gt=0)
    learn_std: bool = setting(True, "Learn the action noise.")


class Actor:
    def __init__(self, network: Network, settings: Settings) -> None:
        import torch

        self.network, self.learn_std, self.log_std = network, settings.learn_std, network.extra
        self.log_std[:] = np.log(settings.initial_std)
        self.parameter = torch.nn.Parameter(as_tensor(network.params))
        """All of `network.params`, for a loss on the weights themselves."""
        self._log_std = as_tensor(self.log_std).requires_grad_()
        self._grad = torch.autograd.grad
        self._seen: tuple[Batch, np.ndarray, Distribution] | None = None

    def policy(self, batch: Batch) -> Distribution:
        """As it stands, with nothing to differentiate. A line search asks for each twice."""
        params = self.network.params
        if not (self._seen and self._seen[0] is batch and np.array_equal(self._seen[1], params)):
            outputs = as_tensor(self.network(batch.inputs))
            self._seen = batch, params.copy(), distribution(outputs, as_tensor(self.log_std.copy()))
        return self._seen[2]

    def forward(self, batch: Batch) -> Distribution:
        """The same, for `gradient`."""
        self._outputs = as_tensor(self.network.forward(batch.inputs)).requires_grad_()
        return distribution(self._outputs, self._log_std)

    def gradient(self, losses: Tensor, weights: Tensor | None = None) -> np.ndarray:
        """[P] the gradient of a loss on the last `forward`, or of a weighted sum of several."""
        leaves = self._outputs, self._log_std, self.parameter
        slope, by_log_std, direct = self._grad(losses, leaves, weights, True, allow_unused=True)
        gradient = self._through_network(slope, by_log_std)
        if direct is not None:
            gradient += direct.numpy()
        if not self.learn_std:
            gradient[len(gradient) - len(self.log_std) :] = 0
        return gradient

    def fisher(self, batch: Batch) -> Callable[[np.ndarray], np.ndarray]:
        """The product of a [P] direction with the Fisher matrix, summed over the batch."""
        policy = self.forward(batch)
        leaves = [self._outputs, self._log_std][: len(policy)]
        kl = distribution(self._outputs.detach(), self._log_std.detach()).kl(policy).sum()
        slopes = self._grad(kl, leaves, create_graph=True)

        def product(direction: np.ndarray) -> np.ndarray:
            direction = direction.astype(np.float32)
            changes = (
                self.network.tangent(direction),
                direction[len(direction) - len(self.log_std) :],
            )
            along = [as_tensor(change) for change in changes[: len(leaves)]]
            return self._through_network(*self._grad(slopes, leaves, along, retain_graph=True))

        return product

    def _through_network(
        self, slope: Tensor | None, by_log_std: Tensor | None = None
    ) -> np.ndarray:
        if slope is None:
            gradient = np.zeros_like(self.network.params)
        else:
            gradient = self.network.backward(np.ascontiguousarray(slope.numpy()))
        if by_log_std is not None:
            gradient[len(gradient) - len(self.log_std) :] = by_log_std.numpy()
        return gradient
