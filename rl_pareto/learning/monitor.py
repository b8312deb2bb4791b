"""Follows the finished episodes: what the combiner is told, and what the test will need."""

from dataclasses import dataclass, replace

import numpy as np

from rl_pareto.constraints import CostLimit, Limits
from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.learning.state import Slots
from rl_pareto.maths.betting import expected_reach, least_ceiling
from rl_pareto.maths.totals import mean_totals, totals_type
from rl_pareto.settings import Settings, setting

_MAX_MARGIN = 0.25
_FLOOR_SHARE = 0.75  # Of training: what is left must do for meeting the limit at any price.
_TEST_EPISODES = 20, 4000
_CHEAP_STEPS = 1_000_000
_SPREAD_EPISODES = 500  # The spread of a skewed cost needs many more episodes than its mean.
_TEST_STAGES, _TAIL_STAGES, _LEAST_LAST_STAGE = 4, 12, 200
_TAIL_EPISODES = 4  # The window for a tail holds this many of its episodes, on average.
_STEADY_TAIL = 12  # With this many, its estimate is as steady as a mean's.
_MOST_GAIN = 3.0  # A tail's gradient is faint, so it answers slowly unless it is pushed hard.
# The part of training by which a missed limit is explained. In a shorter one the learning rate has
# fallen too far for a falling cost to show.
_CLOSING_SHARE = 0.5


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
        0, "Episodes for choosing it, in all; 0 to go by the test's.", ge=0, le=10**6
    )


@dataclass
class TestSettings:
    test_episodes: int = setting(
        0, "Exactly this many test the final policy; 0 to go by `test_share`.", ge=0, le=10**6
    )
    test_share: float = setting(
        0.25, "The planned test over training, in steps; within 20 to 4,000 episodes.", gt=0, le=10
    )

    def episodes(self, total_steps: int, length: float) -> int:
        affordable = self.test_share * total_steps / length
        return self.test_episodes or int(np.clip(affordable, *_TEST_EPISODES))

    def sizes(self, planned: int, stages: int = _TEST_STAGES) -> list[int]:
        """The final test's length, then those it goes on to if undecided. One given is kept to."""
        last = planned if self.test_episodes else max(stages * planned, _LEAST_LAST_STAGE)
        return [*range(planned, last, planned), last]


def most_stages(limits: Limits) -> int:
    """Only the episodes in a tail tell of its mean, so its test may go on for longer."""
    return _TAIL_STAGES if any(own.kind == "cvar" for own in limits) else _TEST_STAGES


class Monitor:
    def __init__(
        self, cost_limit: CostLimit | Limits, total_steps: int, settings: Settings
    ) -> None:
        self.limits, self.total_steps = Limits.of(cost_limit), total_steps
        self.aim = settings.build("shared", LimitSettings)
        self.test = settings.build("shared", TestSettings)
        self.first_floor = settings.get("reward_floor", 0.0)
        count = len(self.limits)
        self.recent, self.unseen = np.empty(0, totals_type(count)), 0
        self.targets = [np.nan] * count
        self.largest_costs = [0.0] * count
        """Of any episode, finished or not."""
        self.closing_costs: list[list[float]] = []
        """The constraints' values in each iteration of the closing share of training."""
        self.windows = [
            max(
                self.aim.cost_window, 0 if own.kind == "mean" else round(_TAIL_EPISODES / own.share)
            )
            for own in self.limits
        ]

    def slots(self) -> Slots:
        return {
            "recent_episodes": (self, "recent"),
            "unseen_episodes": (self, "unseen"),
            "cost_targets": (self, "targets"),
            "largest_costs": (self, "largest_costs"),
            "closing_costs": (self, "closing_costs"),
        }

    def add(self, episodes: np.ndarray, largest_costs: np.ndarray | float = 0.0) -> None:
        self.largest_costs = np.maximum(self.largest_costs, largest_costs).tolist()
        self.unseen += len(episodes)
        keep = max(self.unseen, *self.windows, _SPREAD_EPISODES)
        self.recent = np.concatenate([self.recent, episodes])[-keep:]

    @property
    def anchors(self) -> list[float]:
        """For each constraint's signal."""
        costs = self.recent["cost"]
        return [own.anchor(costs[-3 * self.windows[k] :, k]) for k, own in enumerate(self.limits)]

    @property
    def test_episodes(self) -> int:
        length = self.recent["length"].mean() if len(self.recent) else np.inf
        return self.test.episodes(self.total_steps, length)

    @property
    def validation_episodes(self) -> int:
        """As many as the test plans; or more, where they are short and so cheap."""
        if self.test.test_episodes or not len(self.recent):
            return self.aim.validation_episodes or self.test_episodes
        steps = min(self.test.test_share * self.total_steps, _CHEAP_STEPS)
        cheap = min(int(steps / self.recent["length"].mean()), _TEST_STAGES * _TEST_EPISODES[1])
        return self.aim.validation_episodes or max(self.test_episodes, cheap)

    @property
    def test_sizes(self) -> list[int]:
        return self.test.sizes(self.test_episodes, most_stages(self.limits))

    def take_stats(self, steps: int) -> EpisodeStats | None:
        """The statistics for the combiner; None if no episode has ended since the last call."""
        if not self.unseen:
            return None
        each = tuple(self._stats(index, steps) for index in range(len(self.limits)))
        self.unseen, self.targets = 0, [own.target for own in each]
        if steps >= (1 - _CLOSING_SHARE) * self.total_steps:
            self.closing_costs.append([own.cost for own in each])
        return replace(each[0], each=each) if len(each) > 1 else each[0]

    def _stats(self, index: int, steps: int) -> EpisodeStats:
        own, costs = self.limits[index], self.recent["cost"][:, index]
        window = self.recent[-max(self.unseen, self.windows[index]) :]
        spread = own.terms(costs).std()
        ceiling = own.largest_term(costs, least_ceiling(self.largest_costs[index], own.limit))
        # A verdict takes about three standard errors, or more if rare costs could be large.
        needed = float(expected_reach(self.test_sizes[-1], spread, ceiling - own.bound))
        error = max(spread / np.sqrt(self.test_episodes), needed / 3)
        least, most = self.aim.min_cost_margin * own.bound, _MAX_MARGIN * own.bound
        target = float(own.bound - np.clip(self.aim.cost_margin * error, least, most))
        means, value = mean_totals(window), float(own.terms(window["cost"][:, index]).mean())
        fresh, gain = self.unseen / len(window), 1.0
        if own.kind != "mean":
            gain = min(len(window) * own.share / _STEADY_TAIL, _MOST_GAIN**2) ** 0.5
        floor = self.first_floor * max(1 - steps / (_FLOOR_SHARE * self.total_steps), 0.0)
        return EpisodeStats(
            means["reward"], value, means["length"], target, steps, fresh, gain, floor
        )

    def explain_miss(self, broken: list[bool], saturated: bool) -> str:
        """What the end of training says of a policy whose test has broken these limits."""
        values = np.reshape(self.closing_costs, (-1, len(self.limits)))
        half, advice = (
            len(values) // 2,
            "Training ended before the method pushed fully against cost",
        )
        if half and (values[half:].mean(0) < 0.95 * values[:half].mean(0))[broken].all():
            advice = "The cost was still falling when training ended: train for more steps."
        elif saturated:
            advice = (
                "Training ended with the method saturated against a cost that no longer fell. "
                "More steps, or more action noise, may find a safer policy if there is one."
            )
        else:
            advice += ": train for more steps."
        if len(self.limits) == 1:
            return advice
        latest = values[half:].mean(0) if len(values) else np.zeros(len(broken))
        is_pressed = latest >= 0.9 * np.array(self.targets)
        named = [
            str(own) for own, *why in zip(self.limits, broken, is_pressed, strict=True) if any(why)
        ]
        return f"Not met{' together' * (len(named) > 1)}: {'; '.join(named)}. {advice}"
