"""State values of reward and cost, learned on a common scale whatever their units."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.envs.priors import Mirror
from rl_pareto.learning.adam import Adam
from rl_pareto.learning.batch import Team
from rl_pareto.learning.network import Network
from rl_pareto.settings import Settings

OBJECTIVES = 2
_MEMORY = 20  # Updates over which the targets' mean and spread are averaged.


@dataclass(init=False, eq=False)
class Critics:
    networks: tuple[Network, ...]
    optimisers: tuple[Adam, ...]
    mean: np.ndarray
    std: np.ndarray
    updates: int

    def __init__(
        self, obs_size: int, settings: Settings, rng: np.random.Generator, mirror: Mirror | None
    ) -> None:
        self.settings = settings
        heads = OBJECTIVES if settings.shared_critic else 1
        self._columns = [slice(first, first + heads) for first in range(0, OBJECTIVES, heads)]
        mirrors = mirror and (mirror, Mirror(np.arange(heads), np.ones(heads, np.float32)))
        sizes = obs_size, *settings.critic_hidden, heads
        self.networks = tuple(
            Network(sizes, settings.activation, rng, mirrors=mirrors) for _ in self._columns
        )
        self.optimisers = tuple(Adam() for _ in self.networks)
        self.mean, self.std, self.updates = np.zeros(OBJECTIVES), np.zeros(OBJECTIVES), 0

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """[B, 2] values, in the environment's units."""
        return np.hstack([network(obs) for network in self.networks]) * self.std + self.mean

    def fit(
        self,
        obs: np.ndarray,
        targets: np.ndarray,
        decay: float,
        team: Team,
        rng: np.random.Generator,
    ) -> None:
        """Lower the squared error on [B, 2] targets."""
        s = self.settings
        scaled = self._rescale(targets)
        for network, adam, columns in zip(
            self.networks, self.optimisers, self._columns, strict=True
        ):
            own = np.ascontiguousarray(scaled[:, columns], np.float32)
            for rows, count in team.minibatches(len(obs), s.minibatch_size, s.critic_epochs, rng):
                trace = network.forward(obs.take(rows, axis=0))
                error = (own.take(rows, axis=0) - trace[-1]) / np.float32(count)
                gradient = team.total(network.backward(trace, error))
                if s.critic_l2:
                    gradient -= s.critic_l2 * network.params
                adam.ascend(network.params, gradient, s.critic_lr * decay, s.grad_clip)

    def _rescale(self, targets: np.ndarray) -> np.ndarray:
        """Standardise the targets, leaving predictions as they are (van Hasselt et al., 2016)."""
        self.updates += 1
        share, by_objective = 1 / min(self.updates, _MEMORY), np.ascontiguousarray(targets.T)
        shift = by_objective.mean(1) - self.mean
        variance = (1 - share) * (self.std**2 + share * shift**2) + share * by_objective.var(1)
        mean, std = self.mean + share * shift, np.sqrt(variance)
        divisor = np.where(std > 0, std, 1)
        for network, columns in zip(self.networks, self._columns, strict=True):
            weights, bias = network.layers[-1]
            weights *= (self.std / divisor)[columns]
            bias[:] = (bias * self.std[columns] + (self.mean - mean)[columns]) / divisor[columns]
        self.mean[:], self.std[:] = mean, std
        return (targets - mean) / divisor
