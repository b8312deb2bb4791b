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
        self.critics = Critics(inputs, s, rng, input_mirror)
        self.normaliser = Normaliser(inputs, input_mirror, _LEAST_STD if point_task else 0)

    def inputs(self, obs: np.ndarray) -> np.ndarray:
        """[B, F] what the normaliser takes, for [B, D] raw observations."""
        return obs if self.terms is None else column_powers(obs, self.terms)
