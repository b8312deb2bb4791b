"""Training through RLlib, on problems whose constrained optimum is known."""

import pytest
from known_optima import Effort, Knapsack, Shift

from rl_pareto import config_for, method
from rl_pareto.names import METHOD_NAMES

pytestmark = pytest.mark.usefixtures("ray_session")

CONSTRAINED = [name for name in METHOD_NAMES if method(name).constrained and "sac" not in name]


def train(name, problem, limit, steps=100_000, test_episodes=0, **kwargs):
    config = config_for(name).environment(f"known_optima:{problem.__name__}-v0", env_config=kwargs)
    if name in CONSTRAINED:
        config = config.training(validation_episodes=1200, test_episodes=test_episodes)
    algo = (
        config.training(cost_limit=limit, total_steps=steps, repeatable=True, test_share=0.4)
        .debugging(seed=0)
        .build_algo()
    )
    while not algo.train()["done"]:
        pass
    _, test = algo.final_policy()
    algo.stop()
    return test, test.get("advice")


@pytest.mark.parametrize(
    ("name", "problem", "limit"),
    [(name, Effort, 10) for name in CONSTRAINED]
    + [(name, Knapsack, 6) for name in ("control", "ppo-lag", "cpo", "focops")],
)
def test_constrained_methods_get_within_a_tenth_of_the_optimum(name, problem, limit):
    test, advice = train(name, problem, limit)

    assert test["cost"] <= limit
    assert test["return"] >= 0.9 * problem.optimum(limit)
    assert not advice


def test_control_does_not_mind_the_units():
    reward_scale, cost_scale = 100, 0.01
    limit = 10 * cost_scale
    test, _ = train("control", Effort, limit, reward_scale=reward_scale, cost_scale=cost_scale)

    assert test["cost"] <= limit
    assert test["return"] >= 0.9 * Effort.optimum(10) * reward_scale


def test_a_limit_of_zero_is_held():
    test, _ = train("control", Knapsack, 0, test_episodes=2000)

    assert test["cost"] == 0
    assert test["return"] >= 0.9 * Knapsack.optimum(0)


@pytest.mark.parametrize("name", ["ppo", "trpo"])
def test_unconstrained_methods_ignore_the_limit(name):
    test, _ = train(name, Knapsack, 4, steps=30_000)

    assert test["verdict"] == "infeasible"
    assert test["return"] >= 0.9 * Knapsack.optimum(10)


def test_a_limit_out_of_reach_is_reported():
    test, advice = train("control", Effort, 1, fee=1.0)

    assert test["verdict"] == "infeasible"
    assert "saturated" in advice


@pytest.mark.parametrize(("name", "clock"), [("control", False), ("cpo", True)])
def test_it_makes_no_difference_how_the_last_step_ends_an_episode(name, clock):
    truncated, terminated = (
        train(name, Shift, 4, steps=60_000, clock=clock, terminates=terminates)[0]
        for terminates in (False, True)
    )
    assert truncated == terminated
    assert truncated["verdict"] == "feasible" and truncated["return"] >= 0.9 * 4


def test_goal1_is_learnt_within_its_limit():
    """The headline, at a fifth of its length. An untrained policy earns about 0."""
    config = config_for("control").environment("SafetyPointGoal1-v0").debugging(seed=0)
    algo = config.training(total_steps=2_000_000).build_algo()
    while not algo.train()["done"]:
        pass
    _, test = algo.final_policy()
    assert test["return"] > 20 and test["verdict"] == "feasible"
