"""The policy network, and the multi-objective loss that gives one gradient per objective."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Discrete
from numba import njit

from rl_pareto.envs.priors import Mirror
from rl_pareto.learning.batch import Batch
from rl_pareto.learning.distributions import Categorical, Gaussian
from rl_pareto.learning.network import Network
from rl_pareto.settings import Settings


@dataclass(init=False, eq=False)
class Actor:
    network: Network

    def __init__(
        self,
        obs_size: int,
        actions: Box | Discrete,
        settings: Settings,
        rng: np.random.Generator,
        mirrors: tuple[Mirror, Mirror] | None = None,
    ) -> None:
        noises = actions.shape[0] if isinstance(actions, Box) else 0
        outputs = int(actions.n) if isinstance(actions, Discrete) else noises
        self.distribution = Gaussian() if noises else Categorical()
        self.learn_std = settings.learn_std
        sizes = obs_size, *settings.hidden, outputs
        self.network = Network(sizes, settings.activation, rng, spare=noises, mirrors=mirrors)
        self.log_std = self.network.spare
        self.log_std[:] = np.log(settings.initial_std)

    def log_prob(self, outputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.distribution.scores(outputs, self.log_std, actions).log_prob

    def gradients(self, batch: Batch, clip: float) -> tuple[np.ndarray, np.ndarray]:
        """Each objective's own clipped surrogate, differentiated (the CONTROL paper, Eq. 8).

        Returns:
            [K, P] ascent gradients, and [2] the KL estimate and the share of ratios past the clip;
            all summed, not averaged, over the batch.
        """
        trace = self.network.forward(batch.obs)
        scores = self.distribution.scores(trace[-1], self.log_std, batch.actions)
        weights, slopes, drift = _surrogate_slopes(
            scores.log_prob - batch.log_prob, batch.advantages, scores.by_output, clip
        )
        gradients = np.array([self.network.backward(trace, slope) for slope in slopes])
        if self.learn_std:
            self.network.spare_of(gradients)[:] = weights @ scores.by_log_std
        return gradients, drift

    def fisher_product(self, trace: list[np.ndarray], direction: np.ndarray) -> np.ndarray:
        """The Fisher matrix, summed over the rows of a forward pass, times a [P] direction."""
        direction = direction.astype(np.float32)
        change = self.network.tangent(trace, direction)
        slope = self.distribution.curvature(trace[-1], self.log_std, change)
        product = self.network.backward(trace, slope)
        self.network.spare_of(product)[:] = 2 * len(change) * self.network.spare_of(direction)
        return product


@njit(cache=True)
def _surrogate_slopes(
    log_ratios: np.ndarray, advantages: np.ndarray, by_output: np.ndarray, clip: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Derivatives of min(ρA, clip(ρ)A): [K, B] by the log-probability, [K, B, A] by the outputs."""
    steps, objectives = advantages.shape
    weights = np.empty((objectives, steps), np.float32)
    slopes = np.empty((objectives, steps, by_output.shape[1]), np.float32)
    drift = np.zeros(2)
    for row in range(steps):
        # A new extreme in an observation can put an action so far out that its ratio overflows.
        ratio = np.exp(np.minimum(log_ratios[row], np.float32(10)))
        drift[0] += ratio - 1 - log_ratios[row]
        drift[1] += abs(ratio - 1) > clip
        for k in range(objectives):
            advantage = advantages[row, k]
            clipped = (ratio - 1) * np.sign(advantage) > clip
            weight = weights[k, row] = np.float32(0) if clipped else ratio * advantage
            for a in range(by_output.shape[1]):
                slopes[k, row, a] = weight * by_output[row, a]
    return weights, slopes, drift
