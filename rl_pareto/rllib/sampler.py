"""Columnar sampling: whole [time, env] arrays, with no per-episode objects."""

from typing import NamedTuple

import numpy as np

from rl_pareto.constraints import Limits
from rl_pareto.envs.batch import EnvBatch
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.state import Arrays, Slots, load, nest, save, unnest
from rl_pareto.maths.totals import totals_type
from rl_pareto.maths.trajectories import episode_totals, totals_before
from rl_pareto.policy.policy import Policy
from rl_pareto.rllib.callbacks import EpisodeCallbacks
from rl_pareto.settings import Settings


class Sample(NamedTuple):
    rollout: Rollout
    episodes: np.ndarray
    """The `episode_totals` of the episodes that ran to their end."""
    largest_costs: np.ndarray
    """Of those, and of the episodes abandoned or under way."""
    running: np.ndarray
    """The totals so far of those under way."""
    cost_spent: float
    """The sum of the first cost."""


class Sampler:
    def __init__(
        self, envs: EnvBatch, seed: np.random.SeedSequence, settings: Settings, limits: Limits
    ) -> None:
        self.limits = limits
        self.callbacks: EpisodeCallbacks | None = None
        self.envs, self.settings = envs, settings
        self.rng = np.random.default_rng(seed)
        self._forget_episodes()

    def _forget_episodes(self) -> None:
        count = self.envs.num_envs
        self.obs, self.running, self.steps = (
            np.empty(0),
            np.zeros(count, totals_type(len(self.limits))),
            0,
        )
        # The step at which each first episode is abandoned, or 0. Episodes of one length would
        # otherwise all end together, and a rollout would see one phase of them.
        self.stagger = np.arange(count) * (self.envs.max_episode_steps or 0) // count

    def sample(self, policy: Policy, anchors: list[float]) -> Sample:
        """`anchors` shape the constraints' signals."""
        rollout, abandoned = self._play(policy)
        outcomes, ended = rollout.outcomes, rollout.terminated | rollout.cut
        before, spent = self.running["cost"].copy(), float(outcomes[..., 1].sum())
        episodes = episode_totals(outcomes, ended, self.running, self.settings.gamma)
        unseen = 1 - self.settings.gamma ** float(rollout.elapsed.max())
        for k, (own, anchor) in enumerate(zip(self.limits, anchors, strict=True)):
            if own.kind != "mean":
                costs = outcomes[..., 1 + k].copy()
                totals = totals_before(costs, ended, before[:, k].copy())
                after = own.potential(totals + costs, anchor, unseen)
                outcomes[..., 1 + k] = after - own.potential(totals, anchor, unseen)
        largest = np.concatenate([episodes["cost"], self.running["cost"]]).max(0)
        finished = episodes[~(abandoned | rollout.idle)[ended]]
        return Sample(rollout, finished, largest, self.running.copy(), spent)

    def _play(self, policy: Policy) -> tuple[Rollout, np.ndarray]:
        """A rollout with the costs themselves, and [T, N] where an episode was abandoned."""
        length, bootstrap = (
            self.settings.rollout_fragment_length,
            self.settings.bootstrap_truncation,
        )
        envs, shape = self.envs, (length, self.envs.num_envs)
        size, remembers, callbacks = envs.obs_size, bool(policy.state_size), self.callbacks
        if not self.obs.size:
            first = envs.reset(np.random.SeedSequence(self.rng.integers(2**32, size=4)))
            self.obs = np.pad(first, ((0, 0), (0, policy.state_size)))
        if callbacks and not callbacks.episodes:
            callbacks.begin(self.obs[:, :size], np.ones(envs.num_envs, bool))
        rows = np.empty((length + 1, *self.obs.shape), np.float32)
        obs, states = rows[..., :size], rows[..., size:]
        outcomes = np.empty((*shape, 1 + len(self.limits)))
        terminated, cut, abandoned, idle = np.zeros((4, *shape), bool)
        waiting = getattr(envs, "idle", None)
        actions, cut_obs = [], [rows[0, :0]]
        staggering = self.stagger.max() > self.steps
        rows[0] = self.obs
        for t in range(length):
            drawn, state = policy.sample(obs[t], states[t], self.rng)
            actions.append(drawn)
            if waiting is not None:
                idle[t] = waiting
            step = envs.step(clipped := policy.clip(drawn))
            obs[t + 1], outcomes[t], terminated[t], cut[t], final_obs = step
            if callbacks:
                callbacks.step(clipped, step, idle[t])
            if waiting is not None:
                terminated[t] |= idle[t]  # An episode of its own, which nothing counts.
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
                    if callbacks:
                        callbacks.begin(obs[t + 1], abandoned[t])
            if remembers:
                states[t + 1] = state * ~(terminated[t] | cut[t])[:, None]
            if np.count_nonzero(cut[t]):
                cut_obs.append(np.hstack([final_obs[cut[t]], state[cut[t]]]))
        self.obs, self.steps = rows[-1].copy(), self.steps + length
        if callbacks:
            callbacks.end_sample()

        taken = policy.standardised(np.array(actions))
        lengths = self.running["length"].copy()
        elapsed = totals_before(np.ones(shape), terminated | cut, lengths).astype(np.float32)
        flags = terminated, cut, idle
        return Rollout(rows, taken, outcomes, elapsed, *flags, np.concatenate(cut_obs)), abandoned

    def _slots(self) -> Slots:
        names = {
            "random": "rng",
            "obs": "obs",
            "running": "running",
            "stagger": "stagger",
            "steps": "steps",
        }
        return {key: (self, name) for key, name in names.items()}

    def get_state(self) -> Arrays:
        return save(self._slots()) | nest("envs", (self.obs.size and self.envs.get_state()) or {})

    def set_state(self, state: Arrays) -> None:
        load(self._slots(), state)
        if self.callbacks:
            self.callbacks.episodes.clear()
        if envs := unnest("envs", state):
            self.envs.set_state(envs)
        else:
            self._forget_episodes()  # The engine cannot go on from the middle of one.
