"""Choose a trial's final policy on validation episodes, then test it on fresh ones."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from scipy.special import ndtr

from rl_pareto.envs.catalogue import EnvSpec
from rl_pareto.maths.intervals import reach
from rl_pareto.results.episodes import TEST, VALIDATION, Episodes, Player
from rl_pareto.results.policy import Policy
from rl_pareto.results.scores import Moments, score_record

HOPE = 1.5
"""Standard errors by which a candidate is given the benefit of the doubt during the race."""
CURSE = 0.5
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

    def __init__(self, candidates: int, cost_limit: float, budget: int, test_episodes: int) -> None:
        self.limit, self.budget, self.test_episodes = cost_limit, budget, max(test_episodes, 2)
        self.heat = int(np.clip(budget // (4 * candidates), 5, 50))
        # A budget too small for all goes to the latest.
        self.entrants = range(candidates)[-max(budget // (2 * self.heat), 1) :]
        self.played: dict[int, Episodes] = {}
        self._moments: dict[int, tuple[float, ...]] = {}

    def run(self, play: Callable[[int, int, int], Episodes]) -> int:
        """The winner's index. `play(candidate, heat, episodes)` plays one heat."""
        if len(self.entrants) == 1:
            return self.entrants[0]
        heats = self.budget // self.heat
        for turn in range(heats):
            if turn < len(self.entrants):
                index = self.entrants[turn]
            else:
                index, hoped = self._best(HOPE, more=(heats - turn) * self.heat)
                if hoped < self._best(-CURSE)[1] + CLOSE_ENOUGH:
                    break
            before = [self.played[index]] if index in self.played else []
            latest = play(index, sum(map(len, before)) // self.heat, self.heat)
            self.played[index] = episodes = Episodes.join([*before, latest])
            returns, costs = Moments.of(episodes.returns), Moments.of(episodes.costs)
            self._moments[index] = len(episodes), returns.mean, returns.std, *vars(costs).values()
        return self._best(-CURSE)[0]

    def _best(self, luck: float, more: int = 0) -> tuple[int, float]:
        """The best candidate and its worth, were each `luck` standard errors better than it looks
        and `more` episodes bore that out. With none under the limit: the safest, worth -inf."""
        count, returns, return_std, costs, cost_std, skew = np.array([*self._moments.values()]).T
        # A lucky heat looks steady as well as cheap: start from the field's spread at the limit.
        typical = count @ cost_std**2 / (count @ np.abs(costs) or 1) * abs(self.limit)
        cost_std = np.sqrt((count * cost_std**2 + self.heat * typical) / (count + self.heat))
        costs = costs - luck * cost_std / np.sqrt(count)
        scale = max(np.abs(returns).max(), np.ptp(returns)) or 1.0
        returns = returns + luck * return_std / np.sqrt(count)

        count, tests = count + more, self.test_episodes
        bound = costs + reach(count, skew) * cost_std / np.sqrt(count)
        if not (bound <= self.limit).any():
            return self.entrants[bound.argmin()], -np.inf
        room = self.limit - costs - reach(tests, skew) * cost_std / np.sqrt(tests)
        noise = cost_std * np.sqrt(1 / count + 1 / tests)
        passes = ndtr(np.divide(room, noise, out=np.full_like(room, np.inf), where=noise > 0))
        if self.limit == 0:  # The chance that the first cost is not among the test's episodes.
            passes = count / (count + tests)
        worth = np.where(bound <= self.limit, returns / scale + STAKE * passes, -np.inf)
        return self.entrants[worth.argmax()], worth.max()


def choose_and_test(
    candidates: Sequence[Policy],
    spec: EnvSpec,
    cost_limit: float,
    seed: int,
    *,
    validation_episodes: int,
    test_episodes: int,
) -> tuple[Policy, dict[str, Any]]:
    """The policy to ship and the JSON-ready record of its test.

    Args:
        candidates: oldest first. A single one is tested without validation.
        validation_episodes: the most to play, over all candidates together.
    """
    race = Race(len(candidates), cost_limit, validation_episodes, test_episodes)
    with closing(Player(spec)) as player:
        # Every candidate's n-th heat has the same layouts, which sharpens comparisons.
        winner = race.run(
            lambda index, heat, episodes: player.play(
                candidates[index], SeedSequence(seed, spawn_key=(VALIDATION, heat)), episodes
            )
        )
        policy = candidates[winner]
        test = player.play(policy, SeedSequence(seed, spawn_key=(TEST,)), test_episodes)
    validation = [
        {
            "candidate": index,
            "steps": int(candidates[index].steps),
            "episodes": len(episodes),
            "return": float(episodes.returns.mean()),
            "cost": float(episodes.costs.mean()),
        }
        for index, episodes in race.played.items()
    ]
    choice = {"candidate": winner, "candidates": len(candidates), "policy_steps": int(policy.steps)}
    return policy, choice | {"validation": validation} | score_record(test, cost_limit, spec.engine)
