"""The RLlib interface: configs, checkpoints, Tune, remote runners and learners."""

import numpy as np
import pytest
import torch
from ray import tune
from ray.rllib.core.rl_module import RLModule

import rl_pareto
from rl_pareto import ControlConfig, config_for
from rl_pareto.names import METHOD_NAMES
from rl_pareto.seeds import Stream

pytestmark = pytest.mark.usefixtures("ray_session")

GOAL = "SafetyPointGoal1-v0"
ON_POLICY = [name for name in METHOD_NAMES if "sac" not in name]


def small(name="control", env=GOAL, seed=0, **changes):
    settings = {
        "total_steps": 8000,
        "num_envs_per_env_runner": 4,
        "rollout_fragment_length": 250,
        "rollouts_per_iteration": 1,
        "minibatch_size": 250,
    }
    return config_for(name).environment(env).training(**settings | changes).debugging(seed=seed)


def curves(algo, iterations):
    return [algo.train()["curve"] for _ in range(iterations)]


def weights(algo):
    return np.concatenate([part.ravel() for layer in algo.policy().layers for part in layer])


@pytest.mark.parametrize("name", ON_POLICY)
def test_a_restored_run_goes_on_bit_for_bit(name):
    algo = small(name).build_algo()
    first = curves(algo, 6)
    snapshot = algo.snapshot()
    rest = curves(algo, 2)
    resumed = small(name, seed=1).build_algo()

    resumed.load_snapshot(snapshot)

    np.testing.assert_equal(curves(resumed, 2), rest)
    np.testing.assert_equal(resumed.snapshot(), algo.snapshot())
    assert all(row.keys() == first[0].keys() for row in first + rest)
    assert not any(array.dtype.hasobject for array in snapshot.values())


@pytest.mark.parametrize("name", ON_POLICY)
def test_every_method_takes_discrete_actions(name):
    algo = small(name, "ConstrainedCartPole-v0").build_algo()
    rows = curves(algo, 3)
    assert 0 < rows[0]["kl"] < 0.1
    assert rows[-1]["length"] > rows[0]["length"]


def test_rows_are_not_smoothed_or_carried_over():
    rows = curves(small(num_envs_per_env_runner=1).build_algo(), 5)

    assert [row["episodes"] for row in rows] == [0, 0, 0, 1, 0]
    assert np.isnan([row["return"] for row in rows]).tolist() == [True, True, True, False, True]
    assert rows[3]["cost"] == rows[3]["cost_spent"]


def test_staggered_first_episodes_are_not_counted():
    rows = curves(small().build_algo(), 8)

    assert [row["episodes"] for row in rows] == [0, 0, 0, 1, 1, 1, 1, 1]
    assert {row["length"] for row in rows[3:]} == {1000}


def test_rllib_checkpoints_and_modules(tmp_path):
    algo = small().build_algo()
    curves(algo, 2)
    algo.save_to_path(tmp_path)
    policy, obs = algo.policy(), torch.rand(3, 60)
    saved = RLModule.from_checkpoint(tmp_path / "learner_group/learner/rl_module/default_policy")
    for module in (algo.get_module(), saved):
        inputs = module.forward_inference({"obs": obs})["action_dist_inputs"]
        np.testing.assert_allclose(inputs[:, :2], policy.outputs(obs.numpy()), rtol=1e-4)
    expected = algo.train()

    loaded = rl_pareto.Control.from_checkpoint(tmp_path).train()
    algo.restore_from_path(tmp_path)

    for result in (loaded, algo.train()):
        np.testing.assert_equal(result["curve"], expected["curve"])
        assert result["training_iteration"] == 3


def test_a_run_can_start_from_another_policy():
    first = small().build_algo()
    curves(first, 2)
    second, obs = small("ppo-lag", "SafetyPointGoal2-v0", seed=1).build_algo(), np.ones(60)

    second.start_from(first.policy())

    np.testing.assert_equal(second.policy().outputs(obs), first.policy().outputs(obs))
    with pytest.raises(ValueError, match=r"this trial needs relu layers of \[60, 8, 2\]"):
        small(hidden=[8]).build_algo().start_from(first.policy())


def test_evaluating_leaves_the_run_as_it_was():
    algo = small(env="ConstrainedCartPole-v0", test_episodes=30).build_algo()
    algo.train()
    before = algo.snapshot()

    scores = algo.evaluate()["env_runners"]

    assert scores["num_episodes"] == 30
    assert scores["episode_return_mean"] > 9
    np.testing.assert_equal(algo.snapshot(), before)


def test_wrong_settings_are_refused():
    with pytest.raises(ValueError, match="Did you mean 'lr'"):
        ControlConfig().training(lrr=1)
    with pytest.raises(ValueError, match="Did you mean 'cost_limit'"):
        ControlConfig().update_from_dict({"costlimit": 1})
    with pytest.raises(ValueError, match="train_batch_size_per_learner has no effect"):
        small(train_batch_size_per_learner=100).build_algo()
    with pytest.raises(ValueError, match="gamma"):
        small(gamma=2).build_algo()


def test_no_two_seeds_or_processes_share_a_stream():
    states = {
        use.of(seed, index).generate_state(1)[0]
        for seed in range(3)
        for use in Stream
        for index in range(3)
    }
    assert len(states) == 9 * len(Stream)


def test_a_plain_tuner_runs_to_the_end(tmp_path):
    config = small("cpo", total_steps=2000, max_kl=tune.grid_search([0.02]))
    run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)

    (result,) = tune.Tuner(config.algo_class, param_space=config, run_config=run).fit()

    assert result.metrics["num_env_steps_sampled_lifetime"] == 2000
    assert result.config["max_kl"] == 0.02


def test_two_learners_take_the_steps_of_one():
    one, two = (
        small().build_algo(),
        small().learners(num_learners=2, num_cpus_per_learner=0).build_algo(),
    )
    start = weights(one)
    try:
        one.train(), two.train()
        error = np.linalg.norm(weights(two) - weights(one)) / np.linalg.norm(weights(one) - start)
    finally:
        two.stop()
    assert error < 1e-3


def test_remote_runners_add_up_and_resume():
    algo = small().env_runners(num_env_runners=2, num_cpus_per_env_runner=0).build_algo()
    try:
        assert algo.train()["curve"]["steps"] == 2000
        snapshot, expected = algo.snapshot(), curves(algo, 2)
        algo.load_snapshot(snapshot)
        np.testing.assert_equal(curves(algo, 2), expected)
    finally:
        algo.stop()
    assert not np.array_equal(snapshot["runner0.obs"], snapshot["runner1.obs"])


def test_a_lidar_that_starts_far_from_everything_does_not_blow_up():
    """With few environments, a high power of it has a tiny range at first, and then a large one."""
    for seed in range(6):
        algo = small(seed=seed, num_envs_per_env_runner=2, rollout_fragment_length=500).build_algo()
        assert max(row["kl"] for row in curves(algo, 8)) < 1
