"""Torch networks, from training to a policy that needs none of their code."""

import subprocess
import sys

import gymnasium
import numpy as np
import onnxruntime
import pytest

from rl_pareto import Policy, config_for
from rl_pareto.envs.spaces import adapt
from rl_pareto.policy.export import to_onnx

pytestmark = pytest.mark.usefixtures("ray_session")

RECALL, SPOT = "own_parts:Recall-v0", "own_parts:Spot-v0"


def build(env, name="control", steps=30_000, **settings):
    settings = {"total_steps": steps, "test_episodes": 200, "repeatable": True} | settings
    return config_for(name).environment(env).training(**settings).debugging(seed=0).build_algo()


def trained(*arguments, **settings):
    algo = build(*arguments, **settings)
    while not algo.train()["done"]:
        pass
    return algo.final_policy()


@pytest.fixture(scope="module")
def recalling():
    return trained(RECALL, network="gru", memory=16)


def test_gru_solves_a_task_that_the_perceptron_cannot(recalling):
    assert recalling[1]["return"] > 0.9
    assert trained(RECALL)[1]["return"] < 0.3


def test_a_saved_memory_works_through_adapt_and_through_onnx(recalling):
    policy, env = Policy.from_bytes(recalling[0].to_bytes()).with_noise(0), gymnasium.make(RECALL)
    act, session = (
        adapt(policy.act, env),
        onnxruntime.InferenceSession(to_onnx(policy).SerializeToString()),
    )
    for seed in range(10):
        obs, state, done = env.reset(seed=seed)[0], np.zeros((1, 16), np.float32), False
        while not done:
            logits, state = session.run(None, {"obs": obs[None], "state": state})
            action = act(obs)
            assert logits.argmax() == action
            obs, reward, done, *_ = env.step(action)
        assert reward == 1


@pytest.mark.parametrize("name", ["ppo-lag", "trpo"])
def test_images_keep_their_shape_and_the_policy_needs_no_code(name, tmp_path):
    policy, test = trained(SPOT, name, network="own_parts:Conv", critic_network="own_parts:Conv")
    assert test["return"] > 3  # Of 4.
    (tmp_path / "policy.npz").write_bytes(policy.to_bytes())
    script = """
import pathlib, sys, numpy, onnxruntime, rl_pareto
from rl_pareto.policy.export import to_onnx
policy = rl_pareto.Policy.from_bytes(pathlib.Path("policy.npz").read_bytes())
obs = 255 * numpy.eye(36, dtype="f4")
mean, _ = onnxruntime.InferenceSession(to_onnx(policy).SerializeToString()).run(None, {"obs": obs})
assert numpy.allclose(mean, policy.outputs(obs), atol=1e-5)
assert (numpy.sign(mean[:, 0]) == numpy.sign(numpy.arange(36) % 6 - 2.5)).mean() > 0.9
assert not {"torch", "own_parts"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["control", "cpo", "cup"])
@pytest.mark.parametrize("network", ["gru", "own_parts:Lstm", "own_parts:Twin"])
def test_a_torch_network_resumes_bit_for_bit(name, network):
    def algo():
        sizes = {
            "num_envs_per_env_runner": 4,
            "rollout_fragment_length": 50,
            "rollouts_per_iteration": 1,
        }
        return build(
            "SafetyPointGoal1-v0", name, 1200, network=network, critic_network=network, **sizes
        )

    first, resumed = algo(), algo()
    for _ in range(5):
        first.train()
    resumed.load_snapshot(first.snapshot())

    np.testing.assert_equal(resumed.train()["curve"], first.train()["curve"])
    assert len(first.candidates()) > 1
    for ours, theirs in zip(resumed.candidates(), first.candidates(), strict=True):
        np.testing.assert_equal(ours.outputs(np.ones(60)), theirs.outputs(np.ones(60)))


def test_a_run_can_start_from_a_torch_policy(recalling):
    algo, obs = build(RECALL, network="gru", memory=16), np.float32([1, 0])
    algo.start_from(recalling[0])
    np.testing.assert_allclose(algo.policy().outputs(obs), recalling[0].outputs(obs), atol=1e-5)


def test_a_network_that_cannot_be_saved_is_refused_before_training():
    with pytest.raises(ValueError, match="Fickle cannot be saved as ONNX"):
        build(RECALL, network="own_parts:Fickle")
