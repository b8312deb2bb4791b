"""The actor, the critics, and what turns observations into their inputs."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.family import Priors
from rl_pareto.learning.actor import Actor
from rl_pareto.learning.baseline import TimeBaseline
from rl_pareto.learning.critics import ActionCritics, Critics
from rl_pareto.learning.debiasing import Debiasing
from rl_pareto.learning.normaliser import Normaliser
from rl_pareto.maths.powers import column_powers
from rl_pareto.maths.reflection import Reflection
from rl_pareto.networks import make_network
from rl_pareto.networks.protocol import Network
from rl_pareto.settings import Settings, setting

_CLOCKS = 2
_SAMPLE = 1000  # Rows of each rollout that the normaliser measures.
_LARGEST_START = 200
_ROWS = 256  # Prepared at a time: larger temporaries would be paged in anew.


@dataclass
class InputSettings:
    normalise_observations: bool = setting(True, "Standardise them by their running statistics.")
    normaliser_share: float = setting(
        1.0,
        "Those are fixed after this share of training, as drift moves the policy.",
        gt=0,
        le=1,
    )


@dataclass
class SequenceSettings:
    sequence_length: int = setting(16, "Steps through which a memory's gradient goes back.", ge=1)


class Inputs(NamedTuple):
    actor: np.ndarray
    critics: np.ndarray


class Model:
    def __init__(
        self,
        obs_shape: tuple[int, ...],
        actions: Box | Discrete,
        settings: Settings,
        rng: np.random.Generator,
        priors: Priors,
        device: Any = "cpu",
        costs: int = 1,
        budgets: int = 0,
    ) -> None:
        self.choices: tuple[int, ...] = getattr(actions, "choices", ())
        self.mask_start: int | None = getattr(actions, "mask_start", None)
        more = budgets + sum(self.choices) * getattr(actions, "mask_is_added", False)
        priors = priors.extended(math.prod(obs_shape), more)
        s, self.terms, self.obs_shape = settings, priors.terms, obs_shape
        self.settings, self.obs_size = s, math.prod(obs_shape) + more
        self.horizon = 1.0
        """The longest episode so far."""
        width = self.obs_size if self.terms is None else self.terms.shape[1]
        noises = actions.shape[0] - len(self.choices) if isinstance(actions, Box) else 0
        outputs = int(actions.n) if isinstance(actions, Discrete) else noises + sum(self.choices)
        options: dict[str, Any] = {"extra": noises, "reflections": priors.reflections}
        network: Any = make_network(
            "network", s, obs_shape, width, outputs, rng, device=device, **options
        )
        if priors.initial_action:
            network.layers[-1][1][:] = priors.initial_action
        self.actor = Actor(network, s)

        seen = priors.reflections[0] if priors.reflections else None
        is_small = len(obs_shape) == 1 and width <= _LARGEST_START
        self.starts = np.empty((0, self.obs_size), np.float32)
        """The first observation of each episode under way."""
        self.recalls_start = s.get("critic_recalls_start", False) and is_small
        more = network.state_size + (0 if s.bootstrap_truncation else _CLOCKS)
        more += width * self.recalls_start
        self._valued_actions = noises if (values_actions := "target_rate" in s) else 0
        valued, mirror = width + more + self._valued_actions, seen and seen.padded(more)
        if mirror and priors.reflections and values_actions:
            mirror = mirror.then(priors.reflections[1])

        def critic(heads: int) -> Network:
            tied = (mirror, Reflection.identity(heads)) if mirror else None
            sizes = obs_shape, valued, heads
            return make_network("critic_network", s, *sizes, rng, reflections=tied, device=device)

        self.critics = (
            ActionCritics(critic, s, 1 + costs, valued, noises)
            if values_actions
            else Critics(critic, s, 1 + costs)
        )
        self.baseline, self.debiasing = TimeBaseline(), Debiasing()
        is_image = len(obs_shape) > 1 and s.network not in ("mlp", "gru")
        self.normaliser = Normaliser(width, seen, priors.least_std, pooled=is_image)
        self.is_recurrent = bool(network.state_size or self.critics.networks[0].state_size)

    def measure(self, obs: np.ndarray, rng: np.random.Generator) -> None:
        """Update the normaliser from [..., D] raw observations."""
        if not self.settings.normalise_observations or self.normaliser.held:
            return
        obs = obs.reshape(-1, obs.shape[-1])
        if len(obs) > _SAMPLE:
            obs = obs[rng.integers(len(obs), size=_SAMPLE)]
        self.normaliser.update(self._features(obs))

    def first_seen(self, obs: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        """[T, N, D] how each row's episode began; or no columns, unless the critics recall it."""
        if not self.recalls_start:
            return obs[..., :0]
        seen, count = obs[..., : self.obs_size], obs.shape[1]
        earlier = self.starts if len(self.starts) == count else seen[0]
        begun = np.maximum.accumulate((elapsed == 0) * np.arange(1, len(obs) + 1)[:, None])
        firsts = np.concatenate([earlier[None], seen])[begun, np.arange(count)]
        self.starts = firsts[-1].copy()
        return firsts

    def inputs(
        self, obs: np.ndarray, elapsed: np.ndarray, places: Any = None, firsts: Any = None
    ) -> Inputs:
        """What the networks take.

        Args:
            obs: [B, D + H] raw, each followed by the actor's memory, which the critics read too.
            elapsed: [B] steps of the episode.
            places: [B, 2] for recurrent networks, each row's sequence and its place in it.
            firsts: [B, D] rows of `first_seen`.
        """
        actor, critic = self.actor.network, self.critics.networks[0]
        memory = obs[:, self.obs_size :]
        clocks = [] if self.settings.bootstrap_truncation else [self._clocks(elapsed)]
        own = [memory, places] if actor.state_size else []
        valued = [*[memory] * bool(actor.state_size), *clocks]
        valued += [self.normaliser(self._features(firsts))] if self.recalls_start else []
        if critic.state_size:  # Its own memory starts empty in each sequence.
            valued += [np.zeros((len(obs), critic.state_size), np.float32), places]
        if self._valued_actions:
            valued += [np.zeros((len(obs), self._valued_actions), np.float32)]
        inputs = self._encoded(actor, obs, own)
        is_same = not (own or valued) and type(actor) is type(critic)
        return Inputs(inputs, inputs if is_same else self._encoded(critic, obs, valued))

    def _encoded(self, network: Network, obs: np.ndarray, more: list[Any]) -> np.ndarray:
        def encode(rows: slice) -> np.ndarray:
            values = self.normaliser(self._features(obs[rows]))
            return network.encode(np.hstack([values, *(m[rows] for m in more)]) if more else values)

        inputs = np.empty((len(obs), encode(slice(0)).shape[1]), np.float32)
        for start in range(0, len(obs), _ROWS):
            inputs[start : start + _ROWS] = encode(slice(start, start + _ROWS))
        return inputs

    def _clocks(self, elapsed: np.ndarray) -> np.ndarray:
        """[B, 2] the share of the episode gone, and the discount on its end; both about ±1.5.

        What is still to come depends on the time left, whether or not the policy can see it.
        """
        self.horizon = float(elapsed.max(initial=self.horizon))
        gone, discount = elapsed / self.horizon, self.settings.gamma ** (self.horizon - elapsed)
        return 3 * np.stack([gone, discount], axis=1, dtype=np.float32) - 1.5

    def _features(self, obs: np.ndarray) -> np.ndarray:
        obs = np.ascontiguousarray(obs[:, : self.obs_size])
        return obs if self.terms is None else column_powers(obs, self.terms)
