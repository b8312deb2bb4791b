"""Follows the finished episodes: what the combiner is told, and whether it is coping."""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.state import TRANSIENT
from rl_pareto.settings import Settings

_MAX_MARGIN = 0.25
_TEST_EPISODES = 20, 4000
_SPREAD_EPISODES = 500  # The spread of a skewed cost needs many more episodes than its mean.
_PATIENCE = 20  # Looks at the cost, all while saturated, before the run says so.


@dataclass(eq=False)
class Monitor:
    cost_limit: float = field(metadata=TRANSIENT)
    total_steps: int = field(metadata=TRANSIENT)
    settings: Settings = field(metadata=TRANSIENT)
    recent: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    """The latest rows of `episode_totals`."""
    unseen: int = 0
    target: float = np.nan
    stuck_costs: list[float] = field(default_factory=list)

    def add(self, episodes: np.ndarray) -> None:
        self.unseen += len(episodes)
        keep = max(self.unseen, self.settings.cost_window, _SPREAD_EPISODES)
        self.recent = np.concatenate([self.recent, episodes])[-keep:]

    @property
    def test_episodes(self) -> int:
        length = self.recent[:, 2].mean() if len(self.recent) else np.inf
        affordable = self.settings.test_share * self.total_steps / length
        return self.settings.test_episodes or int(np.clip(affordable, *_TEST_EPISODES))

    def look(self, steps: int) -> EpisodeStats | None:
        """The statistics for the combiner; None if no episode has ended since the last look."""
        if not self.unseen:
            return None
        window = self.recent[-max(self.unseen, self.settings.cost_window) :]
        fresh, self.unseen = self.unseen / len(window), 0
        error = self.recent[:, 1].std() / np.sqrt(self.test_episodes)
        least = self.settings.min_cost_margin * self.cost_limit
        margin = np.clip(self.settings.cost_margin * error, least, _MAX_MARGIN * self.cost_limit)
        self.target = float(self.cost_limit - margin)
        mean_return, cost, length, _ = window.mean(0).tolist()
        return EpisodeStats(mean_return, cost, length, self.target, steps, fresh)

    def warning(self, episodes: EpisodeStats, saturated: bool) -> str | None:
        """A message if the method has long pushed as hard as it can, and the cost stays up."""
        if not (saturated and episodes.cost > self.cost_limit):
            self.stuck_costs = []
            return None
        self.stuck_costs.append(episodes.cost)
        if len(self.stuck_costs) < _PATIENCE:
            return None
        earlier, later = np.reshape(self.stuck_costs, (2, -1)).mean(1)
        self.stuck_costs = []
        if later < 0.95 * earlier:
            return None
        return (
            f"The safety mechanism is saturated and the cost is not falling towards the limit of "
            f"{self.cost_limit:g}. The limit may be out of reach in this environment."
        )
