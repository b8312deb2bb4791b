"""Follows the finished episodes: what the combiner is told, and what the test will need."""

from dataclasses import dataclass

import numpy as np

from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.state import Slots
from rl_pareto.maths.betting import expected_reach, least_ceiling
from rl_pareto.maths.totals import TOTALS, mean_totals
from rl_pareto.settings import Settings, setting

_MAX_MARGIN = 0.25
_TEST_EPISODES = 20, 4000
_SPREAD_EPISODES = 500  # The spread of a skewed cost needs many more episodes than its mean.
_TEST_STAGES, _LEAST_LAST_STAGE = 4, 200
_CLOSING_SHARE = 0.25  # The part of training by which a missed limit is explained.


@dataclass
class LimitSettings:
    """Only a method that heeds the limit has these."""

    cost_window: int = setting(
        20, "The combiner sees the iteration's episodes, topped up to this many.", ge=1, le=100_000
    )
    cost_margin: float = setting(
        5.0, "Aim under the limit by this many of the test's standard errors; at most 25%.", ge=0
    )
    min_cost_margin: float = setting(
        0.0, "Aim under it by at least this share: a steady cost still wanders.", ge=0, le=0.25
    )
    candidates: int = setting(
        20, "The final policy is chosen among this many, one every 2.5% of training.", ge=1, le=40
    )
    validation_episodes: int = setting(
        0, "Episodes for choosing it, in all; 0 for as many as the test plans.", ge=0, le=10**6
    )


@dataclass
class TestSettings:
    test_episodes: int = setting(
        0, "Exactly this many test the final policy; 0 to go by `test_share`.", ge=0, le=10**6
    )
    test_share: float = setting(
        0.25, "The planned test over training, in steps; within 20 to 4,000 episodes.", gt=0, le=10
    )


class Monitor:
    def __init__(self, cost_limit: float, total_steps: int, settings: Settings) -> None:
        self.cost_limit, self.total_steps = cost_limit, total_steps
        self.aim = settings.build("shared", LimitSettings)
        self.test = settings.build("shared", TestSettings)
        self.recent, self.unseen, self.target = np.empty(0, TOTALS), 0, np.nan
        self.largest_cost = 0.0
        """Of any episode, finished or not."""
        self.closing_costs: list[float] = []
        """The mean cost of each iteration in the last quarter of training."""

    def slots(self) -> Slots:
        return {
            "recent_episodes": (self, "recent"),
            "unseen_episodes": (self, "unseen"),
            "cost_target": (self, "target"),
            "largest_cost": (self, "largest_cost"),
            "closing_costs": (self, "closing_costs"),
        }

    def add(self, episodes: np.ndarray, largest_cost: float = 0.0) -> None:
        self.largest_cost = max(self.largest_cost, largest_cost)
        self.unseen += len(episodes)
        keep = max(self.unseen, self.aim.cost_window, _SPREAD_EPISODES)
        self.recent = np.concatenate([self.recent, episodes])[-keep:]

    @property
    def test_episodes(self) -> int:
        length = self.recent["length"].mean() if len(self.recent) else np.inf
        affordable = self.test.test_share * self.total_steps / length
        return self.test.test_episodes or int(np.clip(affordable, *_TEST_EPISODES))

    @property
    def test_sizes(self) -> list[int]:
        """The final test's length, then those it goes on to if undecided. One given is kept to."""
        given = self.test.test_episodes
        return [given] if given else self.stages(self.test_episodes)

    @staticmethod
    def stages(first: int) -> list[int]:
        last = max(_TEST_STAGES * first, _LEAST_LAST_STAGE)
        return [*range(first, last, first), last]

    def take_stats(self, steps: int) -> EpisodeStats | None:
        """The statistics for the combiner; None if no episode has ended since the last call."""
        if not self.unseen:
            return None
        window = self.recent[-max(self.unseen, self.aim.cost_window) :]
        fresh, self.unseen = self.unseen / len(window), 0
        spread = self.recent["cost"].std()
        headroom = least_ceiling(self.largest_cost, self.cost_limit) - self.cost_limit
        # A verdict takes about three standard errors, or more if rare costs could be large.
        needed = float(expected_reach(self.test_sizes[-1], spread, headroom))
        error = max(spread / np.sqrt(self.test_episodes), needed / 3)
        least = self.aim.min_cost_margin * self.cost_limit
        margin = np.clip(self.aim.cost_margin * error, least, _MAX_MARGIN * self.cost_limit)
        self.target = float(self.cost_limit - margin)
        mean_return, cost, length, _ = mean_totals(window).values()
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
