"""Values of reward and cost, learned on a common scale whatever their units."""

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
    critic_lr: float = setting(3e-3, "The critics' Adam step size.", gt=0)
    critic_l2: float = setting(0.0, "Weight penalty on the critics.", ge=0)


@dataclass
class StateValueSettings:
    critic_recalls_start: bool = setting(
        False, "They also see the episode's first observation, if flat and of up to 200 numbers."
    )
    critic_epochs: int = setting(2, "The critics' passes over each rollout.", ge=1, le=1000)


@dataclass
class TwinSettings:
    target_rate: float = setting(
        0.01, "The share by which the targets' critics catch up, at each update.", gt=0, le=1
    )
    pessimism: float = setting(
        0.5, "Of twin critics, 1 takes the less reward and the more cost; 0 the mean.", ge=0, le=1
    )


class Critics:
    """Of states."""

    copies = 1

    def __init__(self, make: Callable[[int], Network], settings: Settings, objectives: int) -> None:
        """`make` builds a network with so many outputs."""
        self.settings, self.objectives = settings, objectives
        heads = objectives if settings.shared_critic else 1
        self._columns = [slice(first, first + heads) for first in range(0, objectives, heads)]
        self._columns *= self.copies
        self.networks = [make(heads) for _ in self._columns]
        self.adams = [Adam() for _ in self.networks]
        self.mean, self.std, self.updates = np.zeros(objectives), np.zeros(objectives), 0

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """[B, 1 + K] values, in the environment's units."""
        first = self.networks[: len(self.networks) // self.copies]
        return np.hstack([network(obs) for network in first]) * self.std + self.mean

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
        s, scaled = self.settings, self._rescale(targets)
        epochs = s.get("critic_epochs", 1)
        for network, adam, columns in zip(self.networks, self.adams, self._columns, strict=True):
            own = np.ascontiguousarray(scaled[:, columns], np.float32)
            for rows, count in shard.minibatches(groups, s.minibatch_size, epochs, rng):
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


class ActionCritics(Critics):
    """Twins that value a state and an action. Their inputs end with zeros in the action's place."""

    copies = 2

    def __init__(
        self,
        make: Callable[[int], Network],
        settings: Settings,
        objectives: int,
        width: int,
        actions: int,
    ) -> None:
        super().__init__(make, settings, objectives)
        places = np.eye(actions, width, width - actions, np.float32)
        self._by_action = self.networks[0].encode(places)
        self.lagged = np.concatenate(self._state())
        """A trailing average of their weights and units."""

    def _state(self) -> list[np.ndarray]:
        return [*(network.params for network in self.networks), self.mean, self.std]

    def _load(self, values: np.ndarray) -> None:
        for part in self._state():
            part[:], values = values[: len(part)], values[len(part) :]

    def joined(self, inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return inputs + actions @ self._by_action

    def lagging(self, inputs: np.ndarray, updates: int) -> np.ndarray:
        """[B, 1 + K] cautious values for the targets of so many updates, by the lagged weights."""
        now, kept = np.concatenate(self._state()), (1 - self.settings.target_rate) ** updates
        self.lagged[:] = now + kept * (self.lagged - now)
        self._load(self.lagged)
        first, second = np.hsplit(np.hstack([network(inputs) for network in self.networks]), 2)
        caution = self.settings.pessimism * np.r_[-1, np.ones(self.objectives - 1)]
        values = (first + second + caution * np.abs(first - second)) / 2 * self.std + self.mean
        self._load(now)
        return values

    def slopes(self, inputs: np.ndarray, actions: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """[M, B, A] derivatives, by the actions, of the first twin's values times a mix of M."""
        slopes = np.zeros((mix.shape[1], *actions.shape), np.float32)
        inputs, mix = self.joined(inputs, actions), (mix.T * self.std).astype(np.float32)
        for network, columns in zip(
            self.networks, self._columns[: len(self.networks) // 2], strict=False
        ):
            network.forward(inputs)
            for total, weights in zip(slopes, mix[:, columns], strict=True):
                if weights.any():
                    slope = np.tile(weights, (len(inputs), 1))
                    total += network.input_slopes(slope, self._by_action)
        return slopes
