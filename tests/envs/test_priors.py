"""The mirror, against the simulator; the lidar powers, against NumPy and onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box

from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.navigation.priors import lidar_terms, reflections
from rl_pareto.networks.compiled.perceptron import Perceptron
from rl_pareto.policy.export import to_onnx
from rl_pareto.policy.policy import Policy

GOAL = "SafetyPointGoal1-v0"


@pytest.mark.parametrize("env_id", ["SafetyPointButton1-v0", "SafetyCarPush2-v0"])
def test_a_saved_and_an_exported_policy_raise_the_lidars_to_their_powers(env_id):
    rng, terms = np.random.default_rng(0), lidar_terms(env_id, (3, 31), (1, 8))
    size, space = terms.shape[1], Box(-1, 1, (2,))
    weights = rng.standard_normal((size, 2), np.float32)
    parts = np.zeros(size), np.ones(size), np.ones(2), space.low, space.high
    policy = Policy(((weights, np.zeros(2)),), "relu", *parts, terms=terms)
    obs = NavigationBatch(env_id, 20).reset(np.random.SeedSequence(0))
    expected = obs[:, terms[0]] ** terms[1] @ weights

    session = onnxruntime.InferenceSession(to_onnx(policy).SerializeToString())

    np.testing.assert_allclose(
        Policy.from_bytes(policy.to_bytes()).outputs(obs), expected, atol=1e-4
    )
    np.testing.assert_allclose(session.run(["mean"], {"obs": obs})[0], expected, atol=1e-4)
    with pytest.raises(ValueError, match="observations, not 5"):
        policy.act(np.zeros(5))


def test_mirrored_actions_in_a_mirrored_world_give_mirrored_observations():
    world, image = NavigationBatch(GOAL, 10), NavigationBatch(GOAL, 10)
    world.reset(np.random.SeedSequence(0))
    state = world.get_state()
    image.set_state(state | {"y": -state["y"], "heading": state["heading"] * [1, -1]})
    see, act = reflections("Point", world.obs_size)

    for actions in np.random.default_rng(0).uniform(-1, 1, (8, 10, 2)):
        step, mirrored = world.step(actions), image.step(act(actions))

        np.testing.assert_allclose(mirrored.obs, see(step.obs), atol=1e-5)
        np.testing.assert_allclose(mirrored.outcomes, step.outcomes, atol=1e-9)


def test_the_car_has_its_own_mirror():
    world, image = (NavigationBatch("SafetyCarGoal1-v0", 10) for _ in range(2))
    world.reset(np.random.SeedSequence(0))
    state = world.get_state()
    state["z"][:, 0] += 0.001  # Or rounding would decide whether it touches the floor.
    world.set_state(state)
    image.set_state(state | {"x": -state["x"], "rotation": state["rotation"] * [1, -1, -1, 1]})
    see, act = reflections("Car", world.obs_size)

    for actions in np.random.default_rng(0).uniform(-1, 1, (8, 10, 2)):
        step, mirrored = world.step(actions), image.step(act(actions))

        np.testing.assert_allclose(mirrored.obs, see(step.obs), atol=1e-3)


def test_a_tied_network_swaps_the_cars_wheels():
    rng, (see, act) = np.random.default_rng(0), reflections("Car", 72)
    network = Perceptron((72, 16, 2), "relu", rng, reflections=(see, act))
    obs, slope = (rng.standard_normal((9, size), np.float32) for size in (72, 2))
    network.forward(network.encode(obs))
    network.params += network.backward(slope)

    outputs = network(network.encode(obs))

    (first, bias), (second, last) = network.layers
    np.testing.assert_allclose(outputs, (obs @ first + bias).clip(0) @ second + last, atol=1e-3)
    np.testing.assert_allclose(network(network.encode(see(obs))), act(outputs), atol=1e-3)
    assert abs(outputs[:, 0] - outputs[:, 1]).mean() > 0.1
