"""Play whole episodes with a fixed policy."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import SeedSequence

from rl_pareto.envs import registry
from rl_pareto.envs.batch import EnvBatch
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.seeds import child
from rl_pareto.user_code.watchdog import HELPER


@dataclass(frozen=True, eq=False)
class Episodes:
    """Undiscounted totals, one entry an episode."""

    returns: np.ndarray
    costs: np.ndarray
    """[E], or [E, K] where there are several."""
    lengths: np.ndarray

    @property
    def by_cost(self) -> np.ndarray:
        """[K, E]"""
        return self.costs.reshape(len(self), -1).T

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, which: slice) -> Self:
        return type(self)(self.returns[which], self.costs[which], self.lengths[which])

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        columns = zip(*((part.returns, part.costs, part.lengths) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def to_json(self) -> dict[str, list[float]]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_json(cls, columns: dict[str, list[float]]) -> Self:
        return cls(**{name: np.array(values) for name, values in columns.items()})


def block_size(spec: registry.EnvSpec, is_vector: bool) -> int:
    """How many episodes are played as one batch. Single environments gain nothing from that."""
    return 50 if spec.engine == "fast" or is_vector else 1


class Player:
    """Plays episodes of one environment, which it keeps open between calls.

    Each environment of a block plays exactly one episode, to its end: taking the first to finish
    would favour short ones. Episode `i` depends on the policy, the seed and `i` alone, so a run
    can be split between processes, or extended, with the same result.
    """

    def __init__(self, spec: registry.EnvSpec) -> None:
        self.spec, self.is_vector = spec, registry.is_vector(spec)
        self.width = block_size(spec, self.is_vector)
        self._batches: dict[tuple[int, int], EnvBatch] = {}
        # Each thread waits on a process of its own.
        self._threads = ThreadPoolExecutor(spec.processes, HELPER) if spec.processes else None

    def play(
        self, policy: Policy | Rule, seed: SeedSequence, stop: int, start: int = 0
    ) -> Episodes:
        """Episodes `start` to `stop` of the sequence that `seed` defines."""
        if not 0 <= start < stop:
            raise ValueError("The number of episodes must be at least 1.")
        skipped = start % self.width

        def block(first: int) -> Episodes:
            # A vector environment of another size would draw other episodes.
            count = self.width if self.is_vector else min(self.width, stop - first)
            return self._block(policy, child(seed, first // self.width), count)

        firsts = range(start - skipped, stop, self.width)
        blocks = self._threads.map(block, firsts) if self._threads else map(block, firsts)
        return Episodes.join(blocks)[skipped : skipped + stop - start]

    def _block(self, policy: Policy | Rule, seed: SeedSequence, count: int) -> Episodes:
        if (key := (threading.get_ident(), count)) not in self._batches:
            # A lone environment is never stepped past its end, so it can skip a slow reset.
            self._batches[key] = registry.make_batch(self.spec, count, auto_reset=count > 1)
        batch = self._batches[key]
        if isinstance(policy, Rule):
            policy.within(batch)
        rng = np.random.default_rng(child(seed, 1))
        # The policy always sees a full block, so a short one draws the same noise for its rows.
        obs = np.zeros((self.width, batch.obs_size), np.float32)
        obs[:count] = batch.reset(child(seed, 0))
        totals, lengths = np.zeros((count, 1 + len(self.spec.costs))), np.zeros(count, np.int64)
        playing = np.ones(count, bool)
        state = None
        while playing.any():
            actions, state = policy.sample(obs, state, rng)
            step = batch.step(policy.clip(actions)[:count])
            np.add(totals, step.outcomes, out=totals, where=playing[:, None])
            lengths += playing
            playing &= ~(step.terminated | step.truncated)
            obs[:count] = step.obs
        return Episodes(
            totals[:, 0], totals[:, 1] if totals.shape[1] == 2 else totals[:, 1:], lengths
        )

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        while self._batches:
            self._batches.popitem()[1].close()


def run_episodes(
    policy: Policy, spec: registry.EnvSpec, episodes: int, seed: SeedSequence
) -> Episodes:
    """The first `episodes` episodes of `seed`, with the policy's own action noise."""
    with closing(Player(spec)) as player:
        return player.play(policy, seed, episodes)
