import json

import numpy as np
import pytest
from scored_trials import episodes_of

from rl_pareto.results.scores import Score, score_record


@pytest.mark.parametrize(
    ("costs", "limit", "verdict"),
    [
        ([0, 40] * 200, 25, "feasible"),
        ([0, 40] * 10, 25, "undecided"),
        ([0, 60] * 10, 25, "undecided"),
        ([0, 60] * 200, 25, "infeasible"),
        ([0] * 100, 0, "feasible"),
        ([0] * 99 + [1], 0, "infeasible"),
        ([0.1] * 30, 0.1, "feasible"),
        ([0] * 3, 25, "undecided"),
    ],
)
def test_verdicts(costs, limit, verdict):
    assert Score.of(episodes_of(1, costs), limit).verdict == verdict


def test_the_tail_of_the_costs():
    score = Score.of(episodes_of(1, np.arange(100)[::-1]), 25)
    assert (score.over_limit, score.worst_tenth) == (0.74, 94.5)


def test_even_one_episode_makes_strict_json():
    record = score_record(episodes_of([3], [4]), 25, "fast")
    assert json.loads(json.dumps(record, allow_nan=False)) == record
    assert (record["return"], record["cost"], record["cost_interval"]) == (3, 4, None)
