"""State values of reward and cost, learned on a common scale whatever their units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rl_pareto.learning.adam import Adam
from rl_pareto.learning.batch import Groups, Shard
from rl_pareto.networks.compiled.perceptron import Perceptron
from rl_pareto.networks.protocol import Network
from rl_pareto.settings import Settings, setting

_MEMORY = 20  # Updates over which the targets' mean and spread are averaged.


@dataclass
class CriticSettings:
    shared_critic: bool = setting(True, "The reward and cost critics share their hidden layers.")
    critic_recalls_start: bool = setting(
        False, "They also see the episode's first observation, if flat and of up to 200 numbers."
    )
    critic_lr: float = setting(3e-3, "The critics' Adam step size.", gt=0)
    critic_epochs: int = setting(2, "The critics' passes over each rollout.", ge=1, le=1000)
    critic_l2: float = setting(0.0, "Weight penalty on the critics.", ge=0)


class Critics:
    def __init__(self, make: Callable[[int], Network], settings: Settings, objectives: int) -> None:
        """`make` builds a network with so many outputs."""
        self.settings = settings
        heads = objectives if settings.shared_critic else 1
        self._columns = [slice(first, first + heads) for first in range(0, objectives, heads)]
        self.networks = [make(heads) for _ in self._columns]
        self.adams = [Adam() for _ in self.networks]
        self.mean, self.std, self.updates = np.zeros(objectives), np.zeros(objectives), 0

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """[B, 1 + K] values, in the environment's units."""
        return np.hstack([network(obs) for network in self.networks]) * self.std + self.mean

    def fit(
        self,
        obs: np.ndarray,
        targets: np.ndarray,
        groups: Groups,
        decay: float,
        shard: Shard,
        rng: np.random.Generator,
    ) -> None:
        """Lower the squared error on [B, 1 + K] targets."""
        s = self.settings
        scaled = self._rescale(targets)
        for network, adam, columns in zip(self.networks, self.adams, self._columns, strict=True):
            own = np.ascontiguousarray(scaled[:, columns], np.float32)
            for rows, count in shard.minibatches(groups, s.minibatch_size, s.critic_epochs, rng):
                error = network.forward(obs.take(rows, axis=0)) - own.take(rows, axis=0)
                gradient = shard.total(network.backward(error / np.float32(count)))
                if s.critic_l2:
                    gradient += s.critic_l2 * network.params
                adam.descend(network.params, gradient, s.critic_lr * decay, s.grad_clip)

    def _rescale(self, targets: np.ndarray) -> np.ndarray:
        """Standardise the targets, leaving predictions as they are (van Hasselt et al., 2016)."""
        self.updates += 1
        share, by_objective = 1 / min(self.updates, _MEMORY), np.ascontiguousarray(targets.T)
        shift = by_objective.mean(1) - self.mean
        variance = (1 - share) * (self.std**2 + share * shift**2) + share * by_objective.var(1)
        mean, std = self.mean + share * shift, np.sqrt(variance)
        divisor = np.where(std > 0, std, 1)
        for network, columns in zip(self.networks, self._columns, strict=True):
            if not isinstance(network, Perceptron):
                continue  # Its last layer is unknown, so it must follow the slow drift by learning.
            weights, bias = network.layers[-1]
            weights *= (self.std / divisor)[columns]
            bias[:] = (bias * self.std[columns] + (self.mean - mean)[columns]) / divisor[columns]
        self.mean[:], self.std[:] = mean, std
        return (targets - mean) / divisor
