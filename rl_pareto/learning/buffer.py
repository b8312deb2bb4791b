"""The replay buffer: a ring of observations, each with the step that followed it, if one did."""

from typing import NamedTuple

import numpy as np

from rl_pareto.learning.batch import Rollout

MOST_BYTES = 16 * 2**30
_BLOCK_BYTES, _LEAST_BLOCKS = 2**20, 8
_AHEAD, _DISCOUNT, _ELAPSED, _HEAD = range(4)  # A row: these, the outcomes, the action, the obs.


class Transitions(NamedTuple):
    """B steps, each with what followed for a few more."""

    obs: np.ndarray
    elapsed: np.ndarray
    actions: np.ndarray
    outcomes: np.ndarray
    """[B, 1 + K] discounted sums over those steps."""
    discounts: np.ndarray
    """[B] of the value of `next_obs`; 0 where the episode was over."""
    next_obs: np.ndarray
    next_elapsed: np.ndarray


def row_bytes(obs_size: int, actions: int, objectives: int) -> int:
    return 4 * (_HEAD + objectives + actions + obs_size)


class ReplayBuffer:
    """Rows are numbered for ever, in blocks. A full block never changes, so it is saved once."""

    def __init__(self, size: int, obs_size: int, actions: int, objectives: int) -> None:
        each = row_bytes(obs_size, actions, objectives)
        if size * each > MOST_BYTES:
            raise ValueError(
                f"A replay buffer may take {MOST_BYTES // 2**30} GiB: with these observations, "
                f"set replay_size to at most {MOST_BYTES // each:,}."
            )
        self.block_rows = max(min(_BLOCK_BYTES // each, size // _LEAST_BLOCKS), 1)
        blocks = size // self.block_rows
        self._rows = np.zeros((blocks * self.block_rows, each // 4), np.float32)
        self._blocks = self._rows.reshape(blocks, self.block_rows, -1)
        self._edges = _HEAD + np.cumsum([0, objectives, actions])
        self.count = 0

    def add(self, rollout: Rollout, gamma: float, n_steps: int) -> None:
        (length, envs), (outcomes, actions, obs) = rollout.cut.shape, self._edges
        steps, seen = length * envs, (length + 1) * envs
        rows = np.zeros((seen + len(rollout.cut_obs), self._rows.shape[1]), np.float32)
        rows[:seen, obs:], rows[seen:, obs:] = rollout.obs.reshape(seen, -1), rollout.cut_obs
        after = rollout.elapsed + 1
        rows[:, _ELAPSED] = np.r_[rollout.elapsed.ravel(), after[-1], after[rollout.cut]]
        rows[:steps, actions:obs] = rollout.actions.reshape(steps, -1).clip(-1, 1)

        own = np.arange(steps)
        follows = own + envs
        follows[rollout.cut.ravel()] = np.arange(seen, len(rows))
        goes_on = ~(rollout.terminated | rollout.cut).ravel() & (own + envs < steps)
        earned = rollout.outcomes.reshape(steps, -1)
        last, sums, discounts = own.copy(), earned.copy(), np.full(steps, gamma)
        for _ in range(n_steps - 1):
            more = goes_on[last]
            last[more] += envs
            sums[more] += discounts[more, None] * earned[last[more]]
            discounts[more] *= gamma
        rows[:steps, outcomes:actions] = sums
        rows[:steps, _DISCOUNT] = discounts * ~rollout.terminated.ravel()[last]
        rows[:steps, _AHEAD] = (follows[last] - own) * ~rollout.idle.ravel()
        self._rows[(self.count + np.arange(len(rows))) % len(self._rows)] = rows
        self.count += len(rows)

    def sample(self, size: int, rng: np.random.Generator) -> Transitions:
        first, chosen = self.full_blocks.start * self.block_rows, np.empty(0, int)
        while len(chosen) < size:
            drawn = rng.integers(first, self.count, size + size // 4) % len(self._rows)
            chosen = np.r_[chosen, drawn[self._rows[drawn, _AHEAD] > 0]][:size]
        now = self._rows.take(chosen, axis=0)
        then = self._rows.take(chosen + now[:, _AHEAD].astype(int), axis=0, mode="wrap")
        _, outcomes, actions, obs = np.split(now, self._edges, axis=1)
        ahead = then[:, self._edges[-1] :], then[:, _ELAPSED]
        return Transitions(obs, now[:, _ELAPSED], actions, outcomes, now[:, _DISCOUNT], *ahead)

    @property
    def full_blocks(self) -> range:
        """The numbers of those still held. One more is being filled."""
        filling = self.count // self.block_rows
        return range(max(filling + 1 - len(self._blocks), 0), filling)

    def block(self, number: int) -> np.ndarray:
        """A view, to read or to fill."""
        return self._blocks[number % len(self._blocks)]

    @property
    def newest(self) -> np.ndarray:
        """A view of the rows that are in no full block yet."""
        number, rows = divmod(self.count, self.block_rows)
        return self.block(number)[:rows]
