"""The methods with replay: what they reach, and what they refuse."""

import numpy as np
import pytest
from known_optima import Effort, Furnace

from rl_pareto import config_for

pytestmark = pytest.mark.usefixtures("ray_session")

BOTH = pytest.mark.parametrize("name", ["control-sac", "sac-lag"])
SMALL = {"critic_hidden": [32, 32], "hidden": [32], "minibatch_size": 64, "repeatable": True}


def build(name, env="known_optima:Effort-v0", limit=10, steps=10_000, seed=0, **settings):
    config = config_for(name).environment(env).debugging(seed=seed)
    return config.training(cost_limit=limit, total_steps=steps, **SMALL | settings).build_algo()


@BOTH
@pytest.mark.parametrize(
    ("problem", "limit"), [(Effort, 10), (Furnace, {"heat": 10, "wear": 5000, "noise": 100})]
)
def test_they_get_within_a_tenth_of_the_optimum(name, problem, limit):
    algo = build(
        name,
        f"known_optima:{problem.__name__}-v0",
        limit,
        test_episodes=2000,
        validation_episodes=600,
    )
    while not algo.train()["done"]:
        pass
    test = algo.final_policy()[1]

    assert all(own["value"] <= own["limit"] for own in test["constraints"])
    assert test["return"] >= 0.9 * problem.optimum(limit)


def test_an_rllib_checkpoint_holds_the_buffer(tmp_path):
    settings = {"env": "SafetyPointGoal1-v0", "replay_size": 1000, "rollouts_per_iteration": 10}
    algo, other = (build("control-sac", seed=seed, **settings) for seed in (0, 1))
    for _ in range(2):
        algo.train()

    other.restore_from_path(algo.save_to_path(tmp_path))

    np.testing.assert_equal(other.train()["curve"], algo.train()["curve"])
    np.testing.assert_equal(other.snapshot(), algo.snapshot())


def test_it_starts_from_a_rule():
    algo = build("control-sac")
    algo.start_from(lambda offer: np.array([0.3 * (offer + 1)]))
    algo.train()

    assert algo.policy().outputs(np.eye(4))[:, 0] == pytest.approx([0.3, 0.6, 0.9, 1.2], abs=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "known_optima:Knapsack-v0"}, "Box actions only"),
        ({"critic_network": "gru", "critic_hidden": None}, "recurrent"),
        ({"gae_lambda": 0.9}, "no effect on sac-lag"),
        ({"replay_size": 1000, "rollout_fragment_length": 500}, "four rollouts"),
    ],
)
def test_what_replay_cannot_do_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        build("sac-lag", **settings)
