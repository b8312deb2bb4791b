"""Choose a trial's final policy on validation episodes, then test it on fresh ones."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import astuple
from typing import Any

import numpy as np
from scipy.special import ndtr

from rl_pareto.constraints import CostLimit, Limits
from rl_pareto.envs.registry import EnvSpec
from rl_pareto.evaluation.episodes import Episodes, Player
from rl_pareto.evaluation.scores import Evidence, Moments, Score, score_record
from rl_pareto.maths.betting import expected_reach
from rl_pareto.maths.intervals import reach
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.seeds import Stream

OPTIMISM = 1.5
"""Standard errors by which a candidate is given the benefit of the doubt during the race."""
WINNERS_CURSE = 0.5
"""Standard errors added to its cost in the final choice: the winner was probably lucky."""
STAKE = 4
"""What a test that is not feasible counts as losing, in multiples of the best return."""
CLOSE_ENOUGH = 0.005
"""The race ends early when no outcome could improve the choice by this share of the return."""


class Race:
    """Spends a budget of validation episodes on the candidates that might still be the best.

    A candidate's worth is its return less a stake times its chance of failing the test that
    follows. So the margin kept under the limit follows from the noise in the
    costs, the size of the test, and how much return a safer candidate gives up.
    """

    def __init__(
        self,
        candidates: int,
        cost_limit: CostLimit | Limits,
        budget: int,
        test_sizes: Sequence[int],
        evidence: Evidence,
    ) -> None:
        self.limits, self.budget, self.evidence = Limits.of(cost_limit), budget, evidence
        self.test_episodes, self.longest_test = max(test_sizes[0], 2), test_sizes[-1]
        self.round_size = int(np.clip(budget // (4 * candidates), 5, 50))
        # A budget too small for all goes to the latest.
        self.entrants = range(candidates)[-max(budget // (2 * self.round_size), 1) :]
        self.played: dict[int, Episodes] = {}
        self._moments: dict[int, list[tuple[float, ...]]] = {}
        """Of each candidate's returns, then of each constraint's terms."""

    def run(self, play: Callable[[int, int, int], Episodes]) -> int:
        """The winner's index. `play(candidate, round, episodes)` plays one round."""
        if len(self.entrants) == 1:
            return self.entrants[0]
        rounds = self.budget // self.round_size
        for turn in range(rounds):
            if turn < len(self.entrants):
                index = self.entrants[turn]
            else:
                index, at_best = self._best(OPTIMISM, more=(rounds - turn) * self.round_size)
                if at_best < self._best(-WINNERS_CURSE)[1] + CLOSE_ENOUGH:
                    break
            before = [self.played[index]] if index in self.played else []
            latest = play(index, sum(map(len, before)) // self.round_size, self.round_size)
            self.played[index] = episodes = Episodes.join([*before, latest])
            self.evidence = self.evidence.including(latest.costs)
            terms = (own.terms(c) for own, c in zip(self.limits, episodes.by_cost, strict=True))
            self._moments[index] = [astuple(Moments.of(v)) for v in (episodes.returns, *terms)]
        return self._best(-WINNERS_CURSE)[0]

    def _best(self, luck: float, more: int = 0) -> tuple[int, float]:
        """The best candidate and its worth, were each `luck` standard errors better than it looks
        and `more` episodes bore that out. With none under the limit: the safest, worth -inf."""
        count = np.array([len(episodes) for episodes in self.played.values()])
        (returns, return_std, _), *costs = np.array([*self._moments.values()]).transpose(1, 2, 0)
        scale = max(np.abs(returns).max(), np.ptp(returns)) or 1.0
        returns = returns + luck * return_std / np.sqrt(count)
        excess, passes = np.array(
            [self._prospects(k, count, *own, luck=luck, more=more) for k, own in enumerate(costs)]
        ).swapaxes(0, 1)
        excess, passes = excess.max(0), passes.prod(0)
        if not (excess <= 0).any():
            return self.entrants[excess.argmin()], -np.inf
        worth = np.where(excess <= 0, returns / scale + STAKE * passes, -np.inf)
        return self.entrants[worth.argmax()], worth.max()

    def _prospects(
        self, index: int, count: np.ndarray, *moments: np.ndarray, luck: float, more: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Under one constraint: how far each one's interval ends over the bound, as a share of
        it, and its chance of passing the test."""
        (values, std, skew), own, prior = moments, self.limits[index], self.round_size
        # A lucky round looks steady as well as cheap: start from the field's spread at the bound.
        typical = count @ std**2 / (count @ np.abs(values) or 1) * own.bound
        std = np.sqrt((count * std**2 + prior * typical) / (count + prior))
        values = values - luck * std / np.sqrt(count)

        count, tests = count + more, self.test_episodes
        excess = (values + reach(count, skew) * std / np.sqrt(count) - own.bound) / (own.bound or 1)
        if own.bound == 0:  # The chance that the first cost is not among the test's episodes.
            return excess, count / (count + tests)
        favourite = max(self.played.values(), key=len).by_cost[index]
        ceiling = own.largest_term(favourite, self.evidence.ceiling(index, favourite, own.limit))
        needed = np.maximum(
            reach(tests, skew) * std / np.sqrt(tests),
            expected_reach(self.longest_test, std, ceiling - own.bound),
        )
        room, noise = own.bound - values - needed, std * np.sqrt(1 / count + 1 / tests)
        return excess, ndtr(np.divide(room, noise, out=np.full_like(room, np.inf), where=noise > 0))


def choose_and_test[T: (Policy, Rule)](
    candidates: Sequence[T],
    spec: EnvSpec,
    cost_limit: CostLimit | Limits,
    seed: int,
    *,
    validation_episodes: int,
    test_sizes: Sequence[int],
    evidence: Evidence,
) -> tuple[T, dict[str, Any]]:
    """The policy to ship and the JSON-ready record of its test.

    Args:
        candidates: oldest first. A single one is tested without validation.
        validation_episodes: the most to play, over all candidates together.
        test_sizes: the planned number of episodes, then those that an undecided test goes on to.
    """
    race = Race(len(candidates), cost_limit, validation_episodes, test_sizes, evidence)
    with closing(Player(spec)) as player:
        # Every candidate's n-th round has the same layouts, which sharpens comparisons.
        winner = race.run(
            lambda index, number, episodes: player.play(
                candidates[index], Stream.VALIDATION.of(seed, number), episodes
            )
        )
        policy, stream = candidates[winner].portable(), Stream.TEST.of(seed)
        test = player.play(policy, stream, test_sizes[0])
        planned = score = Score.of(test, cost_limit, race.evidence)
        for size in test_sizes[1:]:
            if score.verdict != "undecided" or not evidence.repeatable:
                break
            test = Episodes.join([test, player.play(policy, stream, size, len(test))])
            score = Score.of(test, cost_limit, race.evidence)
    validation = [
        {
            "candidate": index,
            "steps": int(candidates[index].steps),
            "episodes": len(episodes),
            "return": float(episodes.returns.mean()),
            "cost": float(episodes.by_cost[0].mean()),
        }
        for index, episodes in race.played.items()
    ]
    choice = {"candidate": winner, "candidates": len(candidates), "policy_steps": int(policy.steps)}
    record = choice | {"validation": validation}
    record |= score_record(test, cost_limit, spec.engine, evidence=race.evidence)
    # When to stop depended on the costs, which biases their mean. Tables use the planned part.
    return policy, record | ({} if score is planned else {"planned": planned.to_json()})
