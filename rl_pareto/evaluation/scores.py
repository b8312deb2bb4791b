"""What a set of episodes says about a policy, and whether it holds its limits."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from rl_pareto.constraints import Constraint, CostLimit, Limits
from rl_pareto.maths.betting import ODDS, least_ceiling, tail_ceiling, upper_bound
from rl_pareto.maths.intervals import Interval, interval_from_moments, skewness

if TYPE_CHECKING:
    from rl_pareto.evaluation.episodes import Episodes

Verdict = Literal["feasible", "infeasible", "undecided"]

QUANTILES = np.r_[np.arange(0, 80, 10), np.arange(80, 96, 2.5), 96:101] / 100
"""Where a cost's distribution is kept, for drawing it."""


@dataclass(frozen=True)
class Evidence:
    """What a run knows of its environment, beyond the episodes being scored."""

    largest_costs: Any = 0.0
    """Of each cost, in any episode of training, validation or an earlier test."""
    repeatable: bool = True
    """Whether a seed gives the same episode whatever came before. If not, no sample is fair."""

    def including(self, costs: np.ndarray) -> Self:
        """With [E] or [E, K] more costs."""
        return replace(self, largest_costs=np.maximum(self.largest_costs, costs.max(0)))

    def largest(self, index: int) -> float:
        known = np.atleast_1d(self.largest_costs)
        return float(known[index % len(known)])

    def ceiling(self, index: int, costs: np.ndarray, limit: float) -> float:
        largest = float(costs.max(initial=self.largest(index)))
        return max(least_ceiling(largest, limit), tail_ceiling(costs, largest))


def judge(value: Interval, bound: float, repeatable: bool) -> Verdict:
    """Feasible if the value's whole interval is within the bound; infeasible if none of it."""
    if value.high <= bound:
        return "feasible" if repeatable else "undecided"
    # Nothing offsets a cost, so a single one breaks a limit of 0.
    return "infeasible" if value.low > bound or value.mean > bound == 0 else "undecided"


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return (
        "infeasible" if "infeasible" in found else found.pop() if len(found) == 1 else "undecided"
    )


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


@dataclass(frozen=True, eq=False)
class ConstraintScore:
    constraint: Constraint
    costs: np.ndarray
    terms: Moments
    interval: Interval
    ceiling: float
    """The most that the interval takes one episode's term to be."""
    largest_cost: float
    verdict: Verdict

    @classmethod
    def of(cls, limits: Limits, index: int, costs: np.ndarray, evidence: Evidence) -> Self:
        """Any one constraint can make a trial infeasible, so they share that risk. All must
        hold to make it feasible, so that risk is no larger for there being several."""
        own = limits[index]
        terms, largest = own.terms(costs), float(costs.max(initial=evidence.largest(index)))
        ceiling = own.largest_term(costs, evidence.ceiling(index, costs, own.limit))
        moments, low = Moments.of(terms), own.lower_bound(costs, ODDS * len(limits))
        interval = Interval(moments.mean, low, upper_bound(terms, ceiling))
        verdict = judge(interval, own.bound, evidence.repeatable)
        return cls(own, costs, moments, interval, ceiling, largest, verdict)

    def to_json(self) -> dict[str, Any]:
        own = self.constraint
        share = {} if own.kind == "mean" else {own.kind: own.share}
        quantiles = np.quantile(self.costs, QUANTILES, method="inverted_cdf")
        return {"name": own.name, "kind": own.kind, "limit": own.limit, **share} | {
            "value": self.terms.mean,
            "interval": list(self.interval[1:]),
            "verdict": self.verdict,
            "std": self.terms.std,
            "skew": self.terms.skew,
            "ceiling": self.ceiling,
            "largest_cost": self.largest_cost,
            "quantiles": [float(f"{value:.4g}") for value in quantiles],
        }


@dataclass(frozen=True)
class Score:
    episodes: Episodes
    constraints: list[ConstraintScore]
    first_cost: ConstraintScore
    """The first cost's mean, whatever its limit is on."""
    repeatable: bool

    @classmethod
    def of(
        cls, episodes: Episodes, cost_limit: CostLimit | Limits, evidence: Evidence | None = None
    ) -> Self:
        limits, known = Limits.of(cost_limit), evidence or Evidence()
        scores = [ConstraintScore.of(limits, k, c, known) for k, c in enumerate(episodes.by_cost)]
        first = scores[0]
        if limits[0].kind != "mean":
            first = ConstraintScore.of(Limits.of(limits[0].limit), 0, first.costs, known)
        return cls(episodes, scores, first, known.repeatable)

    @property
    def verdict(self) -> Verdict:
        return overall(score.verdict for score in self.constraints)

    def to_json(self) -> dict[str, Any]:
        """With enough to pool several scores without their episodes."""
        count, first, returns = (
            len(self.episodes),
            self.first_cost,
            Moments.of(self.episodes.returns),
        )
        fields: dict[str, Any] = {"episodes": count, "verdict": self.verdict}
        for name, moments, (_, *ends) in (
            ("return", returns, returns.interval(count)),
            ("cost", first.terms, first.interval),
        ):
            fields |= {
                name: moments.mean,
                f"{name}_interval": ends if np.isfinite(ends).all() else None,
                f"{name}_std": moments.std,
                f"{name}_skew": moments.skew,
            }
        return fields | {
            "length": float(self.episodes.lengths.mean()),
            "over_limit": float((first.costs > first.constraint.limit).mean()),
            "worst_tenth": float(np.sort(first.costs)[-math.ceil(count / 10) :].mean()),
            "repeatable": self.repeatable,
            "constraints": [score.to_json() for score in self.constraints],
        }


def score_record(
    episodes: Episodes,
    cost_limit: CostLimit | Limits,
    engine: str,
    noise: float | None = None,
    evidence: Evidence | None = None,
) -> dict[str, Any]:
    """A test or evaluation as it is stored. A `noise` of None is the policy's own."""
    score = Score.of(episodes, cost_limit, evidence).to_json()
    return {"engine": engine, "noise": noise, **score, "per_episode": episodes.to_json()}
