"""The mirror, against the simulator; the lidar powers, against NumPy and onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box

from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.navigation.priors import lidar_terms, reflections
from rl_pareto.envs.navigation.tasks import TASKS
from rl_pareto.policy.export import to_onnx
from rl_pareto.policy.policy import Policy

GOAL = "SafetyPointGoal1-v0"


@pytest.mark.parametrize("env_id", TASKS)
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
    see, act = reflections(world.obs_size)

    for actions in np.random.default_rng(0).uniform(-1, 1, (8, 10, 2)):
        step, mirrored = world.step(actions), image.step(act(actions))

        np.testing.assert_allclose(mirrored.obs, see(step.obs), atol=1e-5)
        np.testing.assert_allclose(mirrored.outcomes, step.outcomes, atol=1e-9)
