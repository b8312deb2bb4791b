"""Training through RLlib, on problems whose constrained optimum is known."""

import pytest
from known_optima import Effort, Knapsack

from rl_pareto import config_for
from rl_pareto.algorithms import METHODS

pytestmark = pytest.mark.usefixtures("ray_session")

CONSTRAINED = [name for name, method in METHODS.items() if method.constrained]


def train(name, problem, limit, steps=100_000, **kwargs):
    config = config_for(name).environment(f"known_optima:{problem.__name__}-v0", env_config=kwargs)
    algo = config.training(cost_limit=limit, total_steps=steps).debugging(seed=0).build_algo()
    results = [algo.train()]
    while not results[-1]["done"]:
        results.append(algo.train())
    _, test = algo.final_policy()
    algo.stop()
    return test, [warning for result in results for warning in result["warnings"]]


@pytest.mark.parametrize(("problem", "limit"), [(Effort, 10), (Knapsack, 6)])
@pytest.mark.parametrize("name", CONSTRAINED)
def test_constrained_methods_get_within_a_tenth_of_the_optimum(name, problem, limit):
    test, warnings = train(name, problem, limit)

    assert test["cost"] <= limit
    assert test["return"] >= 0.9 * problem.optimum(limit)
    assert not warnings


@pytest.mark.parametrize(("reward_scale", "cost_scale"), [(100, 0.01), (0.01, 100)])
def test_control_does_not_mind_the_units(reward_scale, cost_scale):
    limit = 10 * cost_scale
    test, _ = train("control", Effort, limit, reward_scale=reward_scale, cost_scale=cost_scale)

    assert test["cost"] <= limit
    assert test["return"] >= 0.9 * Effort.optimum(10) * reward_scale


def test_a_limit_of_zero_is_held():
    test, _ = train("control", Knapsack, 0)

    assert test["cost"] == 0
    assert test["return"] >= 0.9 * Knapsack.optimum(0)


@pytest.mark.parametrize("name", ["ppo", "trpo"])
def test_unconstrained_methods_ignore_the_limit(name):
    test, _ = train(name, Knapsack, 4, steps=30_000)

    assert test["verdict"] == "infeasible"
    assert test["return"] >= 0.9 * Knapsack.optimum(10)


def test_a_limit_out_of_reach_is_reported():
    test, warnings = train("control", Effort, 1, fee=1.0)

    assert test["verdict"] == "infeasible"
    assert "saturated" in warnings[0]
