"""The plain batches that learning works on, and their split between learners."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rl_pareto.learning.distributions import Categorical, Distribution, distribution
from rl_pareto.learning.ratios import LARGEST_LOG_RATIO
from rl_pareto.settings import Settings, setting

if TYPE_CHECKING:
    from torch import Tensor

MAX_ROLLOUT_STEPS = 5_000_000


@dataclass
class SamplingSettings:
    num_envs_per_env_runner: int = setting(64, "Environments stepped together.", ge=1, le=16384)
    rollout_fragment_length: int = setting(125, "Steps of each between updates.", ge=1)
    rollouts_per_iteration: int = setting(
        4, "Updates for each row of the curves, and each report to the combiner.", ge=1, le=10_000
    )
    minibatch_size: int = setting(1000, "Steps in each Adam update.", ge=1)
    grad_clip: float = setting(0.0, "The longest gradient given to Adam; 0 for no limit.", ge=0)
    final_lr_fraction: float = setting(
        0.05, "Step sizes and the trust region shrink linearly, to this share.", ge=0, le=1
    )
    num_env_runners: int = setting(0, "Sampling processes; 0 for the trial's own.", ge=0, le=256)
    num_learners: int = setting(0, "Learning processes; 0 for the trial's own.", ge=0, le=64)
    num_gpus_per_learner: float = setting(0.0, "For torch networks; up to 1.", ge=0, le=1)


def check_sizes(s: Settings) -> None:
    steps = s.num_envs_per_env_runner * max(s.num_env_runners, 1) * s.rollout_fragment_length
    if not max(s.num_learners, 2) <= steps <= MAX_ROLLOUT_STEPS:
        raise ValueError(
            f"environments × rollout_fragment_length is {steps:,}: it must be at least 2, no less "
            f"than num_learners, and at most {MAX_ROLLOUT_STEPS:,}"
        )
    if min(s.minibatch_size, s.get("fisher_samples", steps)) < 2 * s.num_learners:
        raise ValueError("minibatch_size and fisher_samples must be twice num_learners or more")
    if s.get("num_env_processes", 0) > s.num_envs_per_env_runner:
        raise ValueError(
            f"num_env_processes may be at most num_envs_per_env_runner, {s.num_envs_per_env_runner}"
        )
    if s.get("critic_recalls_start") and s.get("symmetry"):
        raise ValueError("critic_recalls_start needs symmetry to be off")
    if s.num_gpus_per_learner and s.network == s.critic_network == "mlp":
        raise ValueError("num_gpus_per_learner needs a torch network: mlp runs on the CPU")


class Rollout(NamedTuple):
    """T steps of N environments, as sampled."""

    obs: np.ndarray
    """[T + 1, N, D + H] raw, each followed by the policy's memory if it has one."""
    actions: np.ndarray
    """[T, N, A] before clipping, where the bounds are ±1; or [T, N] integers."""
    outcomes: np.ndarray
    """[T, N, 1 + K] the reward, and each constraint's signal."""
    elapsed: np.ndarray
    """[T, N] the steps that each episode had taken before this one."""
    terminated: np.ndarray
    """[T, N] whether the episode ended, with nothing more to count."""
    cut: np.ndarray
    """[T, N] whether the episode was stopped, but is valued as if it went on."""
    idle: np.ndarray
    """[T, N] whether the step only reset a vector environment, and so teaches nothing."""
    cut_obs: np.ndarray
    """[T, N] rows of `cut`, in order: [M, D] the observations they were stopped at."""

    @property
    def steps(self) -> int:
        return self.idle.size - int(np.count_nonzero(self.idle))

    @staticmethod
    def join(parts: list[Rollout]) -> Rollout:
        """Set rollouts of equal length side by side."""
        if len(parts) == 1:
            return parts[0]
        *columns, cut_obs = zip(*parts, strict=True)
        order = np.concatenate([part.cut.nonzero()[0] for part in parts]).argsort(kind="stable")
        joined = [np.concatenate(column, axis=1) for column in columns]
        return Rollout._make([*joined, np.concatenate(cut_obs)[order]])


def as_tensor(array: np.ndarray) -> Tensor:
    """Sharing its memory. PyTorch loads on first use: a sweep's driver never needs it."""
    import torch

    return torch.from_numpy(array)


class Groups(NamedTuple):
    """The units that a minibatch is made of: single rows, or a recurrent network's sequences."""

    number: int
    order: np.ndarray | None = None
    """[B] the rows, group by group."""
    starts: np.ndarray | None = None
    """[number + 1] where each group begins in `order`."""

    @property
    def steps(self) -> int:
        return self.number if self.order is None else len(self.order)

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        if self.order is None or self.starts is None:
            return chosen
        sizes = np.diff(self.starts)[chosen]
        shifts = np.repeat(self.starts[chosen] - np.cumsum(sizes) + sizes, sizes)
        return self.order[shifts + np.arange(len(shifts))]


def grouped(steps: int, labels: np.ndarray | None = None) -> Groups:
    if labels is None:
        return Groups(steps)
    sizes = np.unique(labels, return_counts=True)[1]
    return Groups(len(sizes), labels.argsort(kind="stable"), np.r_[0, sizes.cumsum()])


_RLLIB_COLUMNS = {"action_logp": "log_prob"}


@dataclass(eq=False)
class Batch:
    """B steps. Each column is an attribute, as a tensor:

    - `obs`: [B, D] raw and flat.
    - `actions`: [B, A] before clipping, where the bounds are ±1; or [B] integers.
    - `log_prob`: [B] of those actions, under `old_policy`.
    - `advantages`: [B, K]. Larger is better for every objective.
    """

    columns: dict[str, np.ndarray]
    groups: Groups
    violation: Tensor | float = 0.0
    """[K − 1] each cost over its target, for each step and in the units of its advantages."""
    most_odds: float = np.inf
    """The largest weight for a cost, where the reward's is 1: see `EpisodeStats.floor`."""
    phase: int = 0
    """For a step rule that goes over a rollout more than once."""
    old_log_std: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    choices: tuple[int, ...] = ()
    rows: np.ndarray | None = None
    whole: int = 0
    """The size of the minibatch that these rows are one learner's share of."""
    known_ratio: tuple[Distribution, Tensor, np.ndarray] | None = field(default=None, init=False)
    """A policy, its ratios and their logarithms."""

    def __len__(self) -> int:
        return self.groups.steps if self.rows is None else len(self.rows)

    def __getattr__(self, name: str) -> Tensor:
        if name not in vars(self).get("columns", ()):
            raise AttributeError(f"A batch has no {name!r}.")
        vars(self)[name] = tensor = as_tensor(self.column(name))
        return tensor

    def __getitem__(self, name: str) -> Tensor:
        return getattr(self, _RLLIB_COLUMNS.get(name, name))

    def column(self, name: str) -> np.ndarray:
        column = self.columns[name]
        return column if self.rows is None else column.take(self.rows, axis=0)

    @property
    def inputs(self) -> np.ndarray:
        """What the actor's network takes."""
        return self.column("inputs")

    @property
    def old_policy(self) -> Distribution:
        return distribution(self.old_outputs, as_tensor(self.old_log_std), self.choices)

    def ratio(self, policy: Distribution) -> Tensor:
        """[B] how much likelier the policy makes each action than `old_policy` did."""
        if not (self.known_ratio and self.known_ratio[0] is policy):
            log_ratio = (policy.log_prob(self.actions) - self.log_prob).clamp(max=LARGEST_LOG_RATIO)
            self.known_ratio = policy, log_ratio.exp(), log_ratio.detach().numpy()
        return self.known_ratio[1]

    def drift(self, clip: float) -> np.ndarray:
        """[2] from the last ratios: the sum of the KL estimates, and how many are past a clip."""
        if not self.known_ratio:
            return np.full(2, np.nan)
        change = np.expm1(log_ratio := self.known_ratio[2])
        return np.array([(change - log_ratio).sum(), np.count_nonzero(np.abs(change) > clip)])

    def take(self, rows: np.ndarray, whole: int) -> Batch:
        return replace(self, rows=rows, whole=whole)

    def changed(self, **columns: np.ndarray) -> Batch:
        return replace(self, columns=self.columns | columns)

    def mixed(self, weights: np.ndarray) -> Batch:
        """With one objective in place of [K] weighted ones."""
        mix = self.columns["advantages"] @ weights.astype(np.float32)
        return self.changed(advantages=mix[:, None])

    def anchored(self, policy: Distribution) -> Batch:
        """With this as its `old_policy`."""
        outputs = policy[0].numpy()
        batch = self.changed(old_outputs=outputs, log_prob=policy.log_prob(self.actions).numpy())
        if isinstance(policy, Categorical):
            return batch
        return replace(batch, old_log_std=policy.log_std.numpy())


@dataclass(frozen=True)
class Shard:
    """One of several learners that hold the same weights, draw the same rows, and split them."""

    rank: int = 0
    size: int = 1
    total: Callable[[np.ndarray], np.ndarray] = lambda values: values
    """Sum an array over the learners."""

    def share(self, groups: Groups) -> np.ndarray:
        return self._split(groups, np.arange(groups.number))[0]

    def sample(self, groups: Groups, size: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """This learner's rows of a random batch of about this size, and that batch's size."""
        count = max(size * groups.number // groups.steps, self.size)
        return self._split(groups, rng.permutation(groups.number)[:count])

    def minibatches(
        self, groups: Groups, size: int, epochs: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, int]]:
        """The same for each minibatch of shuffled passes."""
        count = max(min(-(-groups.steps // size), groups.number // self.size), 1)
        for _ in range(epochs):
            for chosen in np.array_split(rng.permutation(groups.number), count):
                yield self._split(groups, chosen)

    def _split(self, groups: Groups, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        return groups.rows(chosen[self.rank :: self.size]), len(groups.rows(chosen))
