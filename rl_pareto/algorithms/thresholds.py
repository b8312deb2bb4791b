"""CONTROL's perturbation: rules that bound the reward's share by a threshold, and move it."""

from dataclasses import dataclass, field

from rl_pareto.learning.combiner import EpisodeStats
from rl_pareto.settings import TRANSIENT, Settings

_MOVE = 0.05  # The CONTROL paper, Appendix F.
_LEAST_SCALE = 0.1


def _clip(value: float, low: float = 0.0, high: float = 1.0) -> float:
    return min(max(value, low), high)


@dataclass
class Threshold:
    settings: Settings = field(metadata=TRANSIENT, repr=False)
    value: float = field(init=False)
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        self.value = self.settings.initial_threshold

    def observe(self, episodes: EpisodeStats) -> None:
        raise NotImplementedError

    def clamp(self, share: float) -> float:
        return _clip(share, self.low, self.high)


@dataclass
class Band(Threshold):
    """The share stays near a threshold that a PI controller steers by the excess cost."""

    integral: float = field(init=False)

    def __post_init__(self) -> None:
        self.integral = self.settings.initial_threshold
        self._steer(0.0, 0.0, 0.0)

    def observe(self, episodes: EpisodeStats) -> None:
        self._steer(episodes.excess, episodes.fresh, episodes.floor)

    def _steer(self, excess: float, fresh: float, floor: float) -> None:
        scale = _clip(2 * self.integral, _LEAST_SCALE)  # A small share needs small moves.
        s, width, excess = self.settings, self.settings.band_width * scale, excess * scale
        # The centre may pass 0 or 1 by the width, so that either objective can be followed alone.
        # While the floor holds it up, the integral waits: else it would be too low on arriving.
        least = floor + s.band_kp * max(excess, 0) if floor else -width
        moved = self.integral - s.band_ki * excess * fresh
        self.integral = _clip(moved, min(least, self.integral), 1 + width)
        centre = self.integral - s.band_kp * excess
        self.value, self.low, self.high = (_clip(centre + by, floor) for by in (0, -width, width))


@dataclass
class Stepped(Threshold):
    """Algorithm 1, mended: clip whenever the cost is over; trends only move the threshold."""

    window: list[list[float]] = field(default_factory=list)
    last_check: list[float] | None = None
    checks: int = 0

    def observe(self, episodes: EpisodeStats) -> None:
        self._move(episodes)
        over = episodes.cost > episodes.target
        self.low, self.high = (0.0, self.value) if over else (self.value, 1.0)
        self._keep_above(episodes.floor)

    def _keep_above(self, floor: float) -> None:
        self.low, self.high = max(self.low, floor), max(self.high, floor)

    def _move(self, episodes: EpisodeStats) -> None:
        self.window.append([episodes.mean_return, episodes.cost])
        checks = episodes.steps // self.settings.threshold_interval
        if checks > self.checks:
            means = [sum(column) / len(column) for column in zip(*self.window, strict=True)]
            self.value = _clip(self.value + _MOVE * _trend(means, self.last_check, episodes.target))
            self.window, self.last_check, self.checks = [], means, checks


@dataclass
class Printed(Stepped):
    """Algorithm 1 as printed: clip only in an iteration whose trend is bad."""

    last: list[float] | None = None

    def observe(self, episodes: EpisodeStats) -> None:
        self._move(episodes)
        now = [episodes.mean_return, episodes.cost]
        trend, self.last = _trend(now, self.last, episodes.target), now
        self.low = 1 - self.value if trend > 0 else 0.0
        self.high = self.value if trend < 0 else 1.0
        self._keep_above(episodes.floor)


def _trend(now: list[float], last: list[float] | None, limit: float) -> int:
    """−1 if the cost is over and rising; 1 if it stays under while the return falls; else 0."""
    if last is None:
        return 0
    (gain, cost), (last_gain, last_cost) = now, last
    if cost > max(limit, last_cost):
        return -1
    return int(max(cost, last_cost) <= limit and gain < last_gain)


THRESHOLDS: dict[str, type[Threshold]] = {"band": Band, "stepped": Stepped, "printed": Printed}
