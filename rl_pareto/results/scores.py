"""What a set of episodes says about a policy, and whether it holds its limit."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from rl_pareto.maths.intervals import Interval, interval_from_moments, skewness

if TYPE_CHECKING:
    from rl_pareto.results.episodes import Episodes

Verdict = Literal["feasible", "infeasible", "undecided"]

FEWEST_EPISODES = 10
"""Fewer give no verdict: most episodes of an unsafe policy can be free of cost."""


def judge(cost: Interval, episodes: int, cost_limit: float) -> Verdict:
    """Feasible if the mean cost's whole interval is within the limit; infeasible if none of it."""
    if episodes < FEWEST_EPISODES:
        return "undecided"
    if cost.high <= cost_limit:
        return "feasible"
    # Nothing offsets a cost, so a single one breaks a limit of 0.
    return "infeasible" if cost.low > cost_limit or cost.mean > cost_limit == 0 else "undecided"


@dataclass(frozen=True)
class Moments:
    mean: float
    std: float
    skew: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        if (values == values[0]).all():  # Rounding must not lift a constant over an equal limit.
            return cls(float(values[0]), 0.0, 0.0)
        return cls(float(values.mean()), float(values.std(ddof=1)), skewness(values))

    def interval(self, count: int) -> Interval:
        return interval_from_moments(count, **asdict(self))


@dataclass(frozen=True)
class Score:
    episodes: int
    returns: Moments
    costs: Moments
    cost_limit: float
    length: float
    over_limit: float
    """The share of episodes that cost more than the limit."""
    worst_tenth: float
    """The mean cost of the costliest tenth of episodes."""

    @classmethod
    def of(cls, episodes: "Episodes", cost_limit: float) -> Self:
        costs = episodes.costs
        return cls(
            episodes=len(costs),
            returns=Moments.of(episodes.returns),
            costs=Moments.of(costs),
            cost_limit=cost_limit,
            length=float(episodes.lengths.mean()),
            over_limit=float((costs > cost_limit).mean()),
            worst_tenth=float(np.sort(costs)[-math.ceil(len(costs) / 10) :].mean()),
        )

    @property
    def verdict(self) -> Verdict:
        return judge(self.costs.interval(self.episodes), self.episodes, self.cost_limit)

    def to_json(self) -> dict[str, Any]:
        """Flat, with enough to pool several scores without their episodes."""
        fields: dict[str, Any] = {"episodes": self.episodes, "verdict": self.verdict}
        for name, moments in (("return", self.returns), ("cost", self.costs)):
            _, *ends = moments.interval(self.episodes)
            fields |= {
                name: moments.mean,
                f"{name}_interval": ends if np.isfinite(ends).all() else None,
                f"{name}_std": moments.std,
                f"{name}_skew": moments.skew,
            }
        return fields | {key: getattr(self, key) for key in ("length", "over_limit", "worst_tenth")}


def score_record(
    episodes: "Episodes", cost_limit: float, engine: str, noise: float | None = None
) -> dict[str, Any]:
    """A test or evaluation as it is stored. A `noise` of None is the policy's own."""
    score = Score.of(episodes, cost_limit).to_json()
    return {"engine": engine, "noise": noise, **score, "per_episode": episodes.to_json()}
