"""What a set of episodes says about a policy, and whether it holds its limit."""

import math
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from rl_pareto.maths.betting import least_ceiling, tail_ceiling, upper_bound
from rl_pareto.maths.intervals import Interval, interval_from_moments, skewness

if TYPE_CHECKING:
    from rl_pareto.evaluation.episodes import Episodes

Verdict = Literal["feasible", "infeasible", "undecided"]


@dataclass(frozen=True)
class Evidence:
    """What a run knows of its environment, beyond the episodes being scored."""

    largest_cost: float = 0.0
    """Of any episode, in training, validation or an earlier test."""
    repeatable: bool = True
    """Whether a seed gives the same episode whatever came before. If not, no sample is fair."""

    def including(self, costs: np.ndarray) -> Self:
        return replace(self, largest_cost=float(costs.max(initial=self.largest_cost)))

    def ceiling(self, costs: np.ndarray, cost_limit: float) -> float:
        largest = self.including(costs).largest_cost
        return max(least_ceiling(largest, cost_limit), tail_ceiling(costs, largest))


def judge(cost: Interval, cost_limit: float, repeatable: bool) -> Verdict:
    """Feasible if the mean cost's whole interval is within the limit; infeasible if none of it."""
    if cost.high <= cost_limit:
        return "feasible" if repeatable else "undecided"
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
    cost_interval: Interval
    cost_ceiling: float
    """The most that the interval takes an episode to be able to cost."""
    evidence: Evidence

    @classmethod
    def of(cls, episodes: "Episodes", cost_limit: float, evidence: Evidence | None = None) -> Self:
        costs = episodes.costs
        evidence, moments = (evidence or Evidence()).including(costs), Moments.of(costs)
        ceiling, floor = evidence.ceiling(costs, cost_limit), tail_ceiling(-costs)
        low, high = 0.0 - upper_bound(-costs, floor), upper_bound(costs, ceiling)
        return cls(
            episodes=len(costs),
            returns=Moments.of(episodes.returns),
            costs=moments,
            cost_limit=cost_limit,
            length=float(episodes.lengths.mean()),
            over_limit=float((costs > cost_limit).mean()),
            worst_tenth=float(np.sort(costs)[-math.ceil(len(costs) / 10) :].mean()),
            cost_interval=Interval(moments.mean, low, high),
            cost_ceiling=ceiling,
            evidence=evidence,
        )

    @property
    def verdict(self) -> Verdict:
        return judge(self.cost_interval, self.cost_limit, self.evidence.repeatable)

    def to_json(self) -> dict[str, Any]:
        """Flat, with enough to pool several scores without their episodes."""
        fields: dict[str, Any] = {"episodes": self.episodes, "verdict": self.verdict}
        for name, moments, (_, *ends) in (
            ("return", self.returns, self.returns.interval(self.episodes)),
            ("cost", self.costs, self.cost_interval),
        ):
            fields |= {
                name: moments.mean,
                f"{name}_interval": ends if np.isfinite(ends).all() else None,
                f"{name}_std": moments.std,
                f"{name}_skew": moments.skew,
            }
        rest = "length", "over_limit", "worst_tenth", "cost_ceiling"
        return fields | {key: getattr(self, key) for key in rest} | asdict(self.evidence)


def score_record(
    episodes: "Episodes",
    cost_limit: float,
    engine: str,
    noise: float | None = None,
    evidence: Evidence | None = None,
) -> dict[str, Any]:
    """A test or evaluation as it is stored. A `noise` of None is the policy's own."""
    score = Score.of(episodes, cost_limit, evidence).to_json()
    return {"engine": engine, "noise": noise, **score, "per_episode": episodes.to_json()}
