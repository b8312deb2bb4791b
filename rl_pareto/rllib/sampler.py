"""Columnar sampling: whole [time, env] arrays, with no per-episode objects."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rl_pareto.envs.batch import EnvBatch
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.state import Arrays, flatten, nest, restore, unnest
from rl_pareto.maths.trajectories import elapsed_steps, episode_totals
from rl_pareto.results.policy import Policy, action_scale
from rl_pareto.settings import Settings


class Sample(NamedTuple):
    rollout: Rollout
    episodes: np.ndarray
    """The `episode_totals` of the episodes that ran to their end."""
    largest_cost: float
    """Of those, and of the episodes abandoned or under way."""


@dataclass(init=False, eq=False)
class Sampler:
    rng: np.random.Generator
    obs: np.ndarray
    running: np.ndarray
    stagger: np.ndarray
    """[N] the step at which each first episode is abandoned, or 0. Episodes of one length would
    otherwise all end together, and a rollout would see one phase of them."""
    steps: int

    def __init__(self, envs: EnvBatch, seed: np.random.SeedSequence, settings: Settings) -> None:
        self.envs, self.settings = envs, settings
        self.rng = np.random.default_rng(seed)
        self._forget_episodes()

    def _forget_episodes(self) -> None:
        count = self.envs.num_envs
        self.obs, self.running, self.steps = np.empty(0), np.zeros((count, 4)), 0
        self.stagger = np.arange(count) * (self.envs.max_episode_steps or 0) // count

    def sample(self, policy: Policy) -> Sample:
        length, bootstrap = (
            self.settings.rollout_fragment_length,
            self.settings.bootstrap_truncation,
        )
        envs, shape = self.envs, (length, self.envs.num_envs)
        if not self.obs.size:
            self.obs = envs.reset(np.random.SeedSequence(self.rng.integers(2**32, size=4)))
        obs = np.empty((length + 1, *self.obs.shape), np.float32)
        outcomes = np.empty((*shape, 2))
        terminated, cut, abandoned = np.zeros((3, *shape), bool)
        actions, cut_obs = [], [obs[0, :0]]
        staggering = self.stagger.max() > self.steps
        obs[0] = self.obs
        for t in range(length):
            actions.append(policy.sample(obs[t], self.rng))
            step = envs.step(policy.clip(actions[-1]))
            obs[t + 1], outcomes[t], terminated[t], cut[t], final_obs = step
            if not bootstrap:
                terminated[t] |= cut[t]
                cut[t] = False
            if staggering:
                self.stagger[terminated[t] | cut[t]] = 0
                abandoned[t] = self.stagger == self.steps + t + 1
                if abandoned[t].any():
                    final_obs = np.where(abandoned[t, :, None], obs[t + 1], final_obs)
                    obs[t + 1] = envs.restart(abandoned[t])
                    cut[t] |= abandoned[t]
            if np.count_nonzero(cut[t]):
                cut_obs.append(final_obs[cut[t]])
        self.obs, self.steps = obs[-1].copy(), self.steps + length

        taken = np.array(actions)
        if policy.low is not None and policy.high is not None:
            centre, half_width = action_scale(policy.low, policy.high)
            taken = ((taken - centre) / half_width).astype(np.float32)
        ended = terminated | cut
        elapsed = elapsed_steps(ended, self.running[:, 2].copy())
        episodes = episode_totals(outcomes, ended, self.running, self.settings.gamma)
        largest = episodes[:, 1].max(initial=self.running[:, 1].max())
        rollout = Rollout(obs, taken, outcomes, elapsed, terminated, cut, np.concatenate(cut_obs))
        return Sample(rollout, episodes[~abandoned[ended]], float(largest))

    def get_state(self) -> Arrays:
        return flatten(self) | nest("envs", (self.obs.size and self.envs.get_state()) or {})

    def set_state(self, state: Arrays) -> None:
        restore(self, state)
        if envs := unnest("envs", state):
            self.envs.set_state(envs)
        else:
            self._forget_episodes()  # The engine cannot go on from the middle of one.
