"""The actor, the critics and the normaliser that feeds them."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.priors import lidar_terms, mirrors
from rl_pareto.learning.actor import Actor
from rl_pareto.learning.critics import Critics
from rl_pareto.learning.normaliser import Normaliser
from rl_pareto.maths.powers import column_powers
from rl_pareto.settings import Settings

_LEAST_STD = 1e-3  # A high power of a lidar may stay near 0 for long, and then reach 1.
_SAMPLE = 1000  # Rows of each rollout that the normaliser measures.
_ROWS = 256  # Prepared at a time: larger temporaries would be paged in anew.


@dataclass(init=False, eq=False)
class Model:
    actor: Actor
    critics: Critics
    normaliser: Normaliser

    def __init__(
        self,
        obs_size: int,
        actions: Box | Discrete,
        settings: Settings,
        rng: np.random.Generator,
        point_task: str | None = None,
    ) -> None:
        s, inputs, self.terms, symmetry = settings, obs_size, None, None
        if point_task:
            self.terms = lidar_terms(point_task, s.obstacle_powers, s.box_powers)
            inputs = self.terms.shape[1]
            symmetry = mirrors(inputs) if s.symmetry else None
        input_mirror = symmetry[0] if symmetry else None
        self.actor = Actor(inputs, actions, s, rng, symmetry)
        if point_task:
            self.actor.network.layers[-1][1][0] = s.initial_drive
        self.critics = Critics(inputs, s, rng, input_mirror)
        self.normaliser = Normaliser(inputs, input_mirror, _LEAST_STD if point_task else 0)

    def measure(self, obs: np.ndarray, rng: np.random.Generator) -> None:
        """Update the normaliser from [B, D] raw observations."""
        if len(obs) > _SAMPLE:
            obs = obs[rng.integers(len(obs), size=_SAMPLE)]
        self.normaliser.update(self._powers(obs))

    def inputs(self, obs: np.ndarray) -> np.ndarray:
        """[B, F] what the networks take, for [B, D] raw observations."""
        network = self.actor.network
        inputs = np.empty((len(obs), network.widths[0]), np.float32)
        for start in range(0, len(obs), _ROWS):
            rows = slice(start, start + _ROWS)
            inputs[rows] = network.encode(self.normaliser(self._powers(obs[rows])))
        return inputs

    def _powers(self, obs: np.ndarray) -> np.ndarray:
        return obs if self.terms is None else column_powers(obs, self.terms)
