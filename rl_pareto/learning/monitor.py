"""Follows the finished episodes: what the combiner is told, and what the test will need."""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.state import TRANSIENT
from rl_pareto.maths.betting import expected_reach, least_ceiling
from rl_pareto.settings import Settings

_MAX_MARGIN = 0.25
_TEST_EPISODES = 20, 4000
_SPREAD_EPISODES = 500  # The spread of a skewed cost needs many more episodes than its mean.
_TEST_STAGES, _LEAST_LAST_STAGE = 4, 200
_CLOSING_SHARE = 0.25  # The part of training by which a missed limit is explained.


@dataclass(eq=False)
class Monitor:
    cost_limit: float = field(metadata=TRANSIENT)
    total_steps: int = field(metadata=TRANSIENT)
    settings: Settings = field(metadata=TRANSIENT)
    recent: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    """The latest rows of `episode_totals`."""
    unseen: int = 0
    target: float = np.nan
    largest_cost: float = 0.0
    """Of any episode, finished or not."""
    closing_costs: list[float] = field(default_factory=list)
    """The mean cost of each iteration in the last quarter of training."""

    def add(self, episodes: np.ndarray, largest_cost: float = 0.0) -> None:
        self.largest_cost = max(self.largest_cost, largest_cost)
        self.unseen += len(episodes)
        keep = max(self.unseen, self.settings.cost_window, _SPREAD_EPISODES)
        self.recent = np.concatenate([self.recent, episodes])[-keep:]

    @property
    def test_episodes(self) -> int:
        length = self.recent[:, 2].mean() if len(self.recent) else np.inf
        affordable = self.settings.test_share * self.total_steps / length
        return self.settings.test_episodes or int(np.clip(affordable, *_TEST_EPISODES))

    @property
    def test_sizes(self) -> list[int]:
        """The final test's length, then those it goes on to if undecided. One given is kept to."""
        given = self.settings.test_episodes
        return [given] if given else self.stages(self.test_episodes)

    @staticmethod
    def stages(first: int) -> list[int]:
        last = max(_TEST_STAGES * first, _LEAST_LAST_STAGE)
        return [*range(first, last, first), last]

    def take_stats(self, steps: int) -> EpisodeStats | None:
        """The statistics for the combiner; None if no episode has ended since the last call."""
        if not self.unseen:
            return None
        window = self.recent[-max(self.unseen, self.settings.cost_window) :]
        fresh, self.unseen = self.unseen / len(window), 0
        spread = self.recent[:, 1].std()
        headroom = least_ceiling(self.largest_cost, self.cost_limit) - self.cost_limit
        # A verdict takes about three standard errors, or more if rare costs could be large.
        needed = float(expected_reach(self.test_sizes[-1], spread, headroom))
        error = max(spread / np.sqrt(self.test_episodes), needed / 3)
        least = self.settings.min_cost_margin * self.cost_limit
        margin = np.clip(self.settings.cost_margin * error, least, _MAX_MARGIN * self.cost_limit)
        self.target = float(self.cost_limit - margin)
        mean_return, cost, length, _ = window.mean(0).tolist()
        if steps >= (1 - _CLOSING_SHARE) * self.total_steps:
            self.closing_costs.append(cost)
        return EpisodeStats(mean_return, cost, length, self.target, steps, fresh)

    def explain_miss(self, saturated: bool) -> str:
        """What the end of training says of a policy that has tested over the limit."""
        half = len(self.closing_costs) // 2
        earlier, later = self.closing_costs[:half], self.closing_costs[half:]
        if half and np.mean(later) < 0.95 * np.mean(earlier):
            return "The cost was still falling when training ended: train for more steps."
        if saturated:
            return (
                "Training ended with the method saturated against a cost that no longer fell. "
                "More steps, or more action noise, may find a safer policy if there is one."
            )
        return "Training ended before the method pushed fully against cost: train for more steps."
