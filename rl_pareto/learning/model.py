"""The actor, the critics and the normaliser that feeds them."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.symmetry import Mirror
from rl_pareto.learning.actor import Actor
from rl_pareto.learning.critics import Critics
from rl_pareto.learning.normaliser import Normaliser
from rl_pareto.settings import Settings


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
        mirrors: tuple[Mirror, Mirror] | None = None,
    ) -> None:
        obs_mirror = mirrors[0] if mirrors else None
        self.actor = Actor(obs_size, actions, settings, rng, mirrors)
        self.critics = Critics(obs_size, settings, rng, obs_mirror)
        self.normaliser = Normaliser(obs_size, obs_mirror)
