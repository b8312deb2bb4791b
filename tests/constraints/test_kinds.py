import numpy as np
import pytest
from scored_trials import episodes_of

from rl_pareto.constraints import Limits
from rl_pareto.envs.costs import costs_in
from rl_pareto.evaluation.episodes import Episodes
from rl_pareto.evaluation.scores import Score


def only(**entry):
    return Limits.of({"cost": entry})[0]


def test_values_are_the_share_over_and_the_mean_of_the_costliest():
    costs = np.random.default_rng(0).permutation(100.0 + np.arange(200))
    assert only(limit=289, chance=0.1).terms(costs).mean() == 0.05
    assert only(limit=1, cvar="10%").terms(costs).mean() == pytest.approx(
        np.arange(280, 300).mean()
    )


@pytest.mark.parametrize("kind", ["chance", "cvar"])
def test_an_episode_that_is_already_over_still_pays_for_each_cost(kind):
    own = only(limit=5, **{kind: 0.1})
    assert (np.diff(own.potential(np.arange(50.0), 8, 0)) > 0).all()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": {"limit": 1, "chance": 5}}, "such as 0.05"),
        ({"a": {"limit": 1, "cvr": 0.1}}, "Did you mean 'cvar'"),
        ({"a": {"chance": 0.1}}, "takes a `limit`"),
        ({"a": {"limit": 1, "chance": 0.1, "cvar": 0.1}}, "at most one"),
        ({"a": -1}, "0 or more"),
        (dict.fromkeys(range(17), 1), "1 to 16"),
    ],
)
def test_a_wrong_limit_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        Limits.of(value)


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"cost": True, "crashed": 0}, {"cost": True, "crashed": 0}),
        ({"cost": [2]}, {"cost": 2, "0": 2}),
        ({"cost": np.array([2, 3])}, {"0": 2, "1": 3}),
        ({"cost": {"heat": 2}}, {"cost": 2, "heat": 2}),
    ],
)
def test_names_come_from_a_mapping_a_vector_or_plain_keys(info, expected):
    assert costs_in([info]) == expected


@pytest.mark.parametrize("count", [100, 1000])
def test_a_tail_exactly_at_its_limit_is_seldom_judged_either_way(count):
    """For a unit exponential, the 90% quantile is ln 10 and the mean beyond it one more."""
    rng, verdicts = np.random.default_rng(count), []
    limits = {
        "a": {"limit": np.log(10), "chance": 0.1},
        "b": {"limit": np.log(10) + 1, "cvar": 0.1},
    }
    for _ in range(100):
        episodes = Episodes(np.zeros(count), rng.exponential(size=(count, 2)), np.ones(count))
        score = Score.of(episodes, limits)
        verdicts.append([score.verdict, *(own.verdict for own in score.constraints)])
    for verdict in ("feasible", "infeasible"):
        assert (np.array(verdicts) == verdict).mean(0).max() <= 0.03


@pytest.mark.parametrize(
    ("limit", "verdict"), [(2, "infeasible"), (3.3, "undecided"), (5, "feasible")]
)
def test_a_tail_far_from_its_limit_is_decided(limit, verdict):
    episodes = episodes_of(0, np.random.default_rng(0).exponential(size=4000))
    assert Score.of(episodes, {"cost": {"limit": limit, "cvar": 0.1}}).verdict == verdict
