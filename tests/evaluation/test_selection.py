import json

import numpy as np
import pytest
from numpy.random import SeedSequence
from scored_trials import GAMBLE, episodes_of, steady_policy

from benchmarks.selection import trial
from rl_pareto.envs.registry import resolve
from rl_pareto.evaluation.episodes import run_episodes
from rl_pareto.evaluation.scores import Evidence
from rl_pareto.evaluation.selection import Race, choose_and_test
from rl_pareto.learning import monitor


def race(truths, limit=25, budget=2000, test_episodes=1000, seed=0):
    """The winner and the race, among candidates with these true (return, cost)."""
    rng = np.random.default_rng(seed)

    def play(index, number, count):
        returns, cost = truths[index]
        return episodes_of(rng.normal(returns, 1, count), cost * rng.gamma(0.7, 1 / 0.7, count))

    contest = Race(
        len(truths), limit, budget, monitor.TestSettings().sizes(test_episodes), Evidence()
    )
    return contest.run(play), contest


def choose(actions, limit, **counts):
    candidates = [steady_policy(action) for action in actions]
    counts = {"validation_episodes": 200, "test_sizes": [400], "evidence": Evidence()} | counts
    policy, record = choose_and_test(candidates, resolve(GAMBLE), limit, 7, **counts)
    assert policy is candidates[record["candidate"]]
    return policy, record


def test_skewed_costs_nearly_always_pass_their_test_at_a_small_price():
    rng = np.random.default_rng(1)
    feasible, _, cost, _, spent = np.array([trial(rng, 30, 21, 4000, 1000) for _ in range(80)]).T
    assert feasible.mean() >= 93
    assert cost.mean() > 18.5  # Always taking the safest would give 16.7.
    assert spent.max() <= 4000


@pytest.mark.parametrize("seed", range(5))
def test_the_margin_allows_for_the_size_of_the_test(seed):
    truths = [(10, 5), (20, 20), (25, 28)]
    assert race(truths, test_episodes=4000, seed=seed)[0] == 1
    assert race(truths, test_episodes=50, seed=seed)[0] == 0


def test_the_budget_goes_to_the_contenders():
    winner, contest = race([(2, 1), (27, 90), (20, 21), (26, 70)])
    assert winner == 2
    assert len(contest.played[2]) > 4 * max(len(contest.played[i]) for i in (0, 1, 3))


def test_a_clear_race_ends_early():
    winner, contest = race([(5, 2), (20, 4), (9, 3)])
    assert winner == 1
    assert sum(map(len, contest.played.values())) < 1000


def test_with_none_under_the_limit_the_safest_is_taken():
    assert race([(30, 80), (5, 35), (20, 50)])[0] == 1


def test_a_small_budget_goes_to_the_latest_and_is_kept_to():
    _, contest = race([(1, 20)] * 20, budget=43)
    assert sorted(contest.played) == [16, 17, 18, 19]
    assert sum(map(len, contest.played.values())) <= 43


def test_a_limit_of_zero_takes_the_best_candidate_without_cost():
    assert race([(1, 0), (9, 0), (20, 0.1), (4, 0)], limit=0)[0] == 1
    _, record = choose([0.5, 0.0, 0.1], limit=0)
    assert (record["candidate"], record["cost"]) == (1, 0)


def test_the_winner_is_tested_on_episodes_of_its_own():
    policy, record = choose([0.1, 0.5, 0.9, 0.3], limit=2)
    assert (record["candidate"], record["verdict"]) == (1, "feasible")
    fresh = run_episodes(policy, resolve(GAMBLE), 400, SeedSequence(7, spawn_key=(2,)))
    assert record["per_episode"] == fresh.to_json()
    assert json.loads(json.dumps(record, allow_nan=False)) == choose([0.1, 0.5, 0.9, 0.3], 2)[1]


def test_a_single_candidate_is_tested_without_validation():
    _, record = choose([0.9], limit=2)
    assert (record["validation"], record["verdict"]) == ([], "infeasible")


def test_an_undecided_test_goes_on_and_keeps_its_planned_part_for_tables():
    _, short = choose([0.5], limit=2, test_sizes=[30])
    _, long = choose([0.5], limit=2, test_sizes=[30, 60, 400, 800])
    assert (short["verdict"], long["verdict"], long["episodes"]) == ("undecided", "feasible", 400)
    assert long["planned"]["cost"] == short["cost"] != long["cost"] and "planned" not in short
