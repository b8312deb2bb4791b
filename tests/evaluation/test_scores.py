import json

import numpy as np
import pytest
from scipy.stats import binomtest
from scored_trials import episodes_of

from benchmarks.verdicts import DISTRIBUTIONS, false_passes
from rl_pareto.evaluation.scores import Evidence, Score, score_record


@pytest.mark.parametrize(
    ("costs", "limit", "verdict"),
    [
        ([0, 40] * 300, 25, "feasible"),
        ([0, 40] * 10, 25, "undecided"),
        ([0, 60] * 10, 25, "undecided"),
        ([0, 60] * 300, 25, "infeasible"),
        ([0] * 100, 0, "undecided"),
        ([0] * 99 + [1], 0, "infeasible"),
        ([0.1] * 30, 0.1, "undecided"),
        ([0] * 100, 0.01, "undecided"),
        ([0] * 500, 0.01, "feasible"),
        ([0] * 3, 25, "undecided"),
    ],
)
def test_verdicts(costs, limit, verdict):
    assert Score.of(episodes_of(1, costs), limit).verdict == verdict


def test_the_tail_of_the_costs():
    score = Score.of(episodes_of(1, np.arange(100)[::-1]), 25).to_json()
    assert (score["over_limit"], score["worst_tenth"]) == (0.74, 94.5)


def test_even_one_episode_makes_strict_json():
    record = score_record(episodes_of([3], [4]), 25, "fast")
    assert json.loads(json.dumps(record, allow_nan=False)) == record
    assert (record["return"], record["cost"], record["return_interval"]) == (3, 4, None)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_policy_at_its_limit_is_seldom_called_feasible(name):
    passes = [false_passes(name, episodes, tests=60) for episodes in (20, 100, 500, 1500)]
    assert np.mean(passes) <= 0.03


@pytest.mark.parametrize("crashes", [0, 1, 10])
def test_the_interval_of_a_crash_rate_holds_the_exact_binomial_one(crashes):
    _, low, high = Score.of(episodes_of(1, np.arange(200) < crashes), 0.01).first_cost.interval
    exact = binomtest(crashes, 200).proportion_ci()
    assert low <= exact.low and exact.high <= high < 3 * exact.high


def test_what_the_run_knows_of_its_environment_counts():
    calm = episodes_of(1, np.linspace(3, 4, 300))
    evidence = Evidence(), Evidence(largest_costs=1000), Evidence(repeatable=False)
    verdicts = [Score.of(calm, 5, known).verdict for known in evidence]
    assert verdicts == ["feasible", "undecided", "undecided"]
