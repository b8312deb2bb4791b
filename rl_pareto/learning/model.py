"""The actor, the critics and the normaliser that feeds them."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.priors import Mirror, lidar_terms, mirrors
from rl_pareto.learning.actor import Actor
from rl_pareto.learning.critics import Critics
from rl_pareto.learning.normaliser import Normaliser
from rl_pareto.maths.powers import column_powers
from rl_pareto.settings import Settings

_LEAST_STD = 1e-3  # A high power of a lidar may stay near 0 for long, and then reach 1.
_CLOCKS = 2
_SAMPLE = 1000  # Rows of each rollout that the normaliser measures.
_ROWS = 256  # Prepared at a time: larger temporaries would be paged in anew.


@dataclass(init=False, eq=False)
class Model:
    actor: Actor
    critics: Critics
    normaliser: Normaliser
    horizon: float
    """The longest episode so far."""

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
        self.settings, self.horizon = s, 1.0
        clocks = 0 if s.bootstrap_truncation else _CLOCKS
        critic_mirror = input_mirror and Mirror(
            np.r_[input_mirror.order, inputs : inputs + clocks],
            np.r_[input_mirror.sign, np.ones(clocks, np.float32)],
        )
        self.critics = Critics(inputs + clocks, s, rng, critic_mirror)
        self.normaliser = Normaliser(inputs, input_mirror, _LEAST_STD if point_task else 0)

    def measure(self, obs: np.ndarray, rng: np.random.Generator) -> None:
        """Update the normaliser from [B, D] raw observations."""
        if len(obs) > _SAMPLE:
            obs = obs[rng.integers(len(obs), size=_SAMPLE)]
        self.normaliser.update(self._powers(obs))

    def inputs(self, obs: np.ndarray, elapsed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the actor and the critics take, for [B, D] raw observations at [B] times."""
        actor, critic = self.actor.network, self.critics.networks[0]
        inputs = valued = np.empty((len(obs), actor.widths[0]), np.float32)
        if timed := not self.settings.bootstrap_truncation:
            valued, clocks = (
                np.empty((len(obs), critic.widths[0]), np.float32),
                self._clocks(elapsed),
            )
        for start in range(0, len(obs), _ROWS):
            rows = slice(start, start + _ROWS)
            normalised = self.normaliser(self._powers(obs[rows]))
            inputs[rows] = actor.encode(normalised)
            if timed:
                valued[rows] = critic.encode(np.hstack([normalised, clocks[rows]]))
        return inputs, valued

    def _clocks(self, elapsed: np.ndarray) -> np.ndarray:
        """[B, 2] the share of the episode gone, and the discount on its end; both about ±1.5.

        What is still to come depends on the time left, whether or not the policy can see it.
        """
        self.horizon = float(elapsed.max(initial=self.horizon))
        gone, discount = elapsed / self.horizon, self.settings.gamma ** (self.horizon - elapsed)
        return 3 * np.stack([gone, discount], axis=1, dtype=np.float32) - 1.5

    def _powers(self, obs: np.ndarray) -> np.ndarray:
        return obs if self.terms is None else column_powers(obs, self.terms)
