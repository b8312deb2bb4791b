"""The buffer against sums done step by step, and the critics' slopes against differences."""

import numpy as np
import pytest
from gymnasium.spaces import Box

from rl_pareto.algorithms.resolve import settings_for
from rl_pareto.envs.registry import priors_for, resolve
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.buffer import ReplayBuffer
from rl_pareto.learning.model import Model

GAMMA, LENGTH, ENVS = 0.9, 12, 3


def numbered_rollout(rng, first):
    """Each observation is a number of its own."""
    obs = first + np.arange((LENGTH + 1) * ENVS, dtype=np.float32).reshape(-1, ENVS, 1)
    kind = rng.choice(4, (LENGTH, ENVS), p=[0.7, 0.1, 0.1, 0.1])
    terminated, cut, idle = kind % 2 == 1, kind == 2, kind == 3
    actions, outcomes = rng.normal(size=(LENGTH, ENVS, 1)), rng.normal(size=(LENGTH, ENVS, 2))
    elapsed = np.zeros((LENGTH, ENVS), np.float32)
    return Rollout(obs, actions, outcomes, elapsed, terminated, cut, idle, obs[:-1][cut] + 0.5)


def followed(rollout, time, env, n_steps):
    total = 0
    for taken, t in enumerate(range(time, min(time + n_steps, LENGTH)), 1):
        total += GAMMA ** (taken - 1) * rollout.outcomes[t, env]
        if rollout.terminated[t, env]:
            return total, 0, None
        if rollout.cut[t, env]:
            return total, GAMMA**taken, rollout.obs[t, env] + 0.5
    return total, GAMMA**taken, rollout.obs[t + 1, env]


@pytest.mark.parametrize("n_steps", [1, 4])
def test_the_buffer_holds_the_latest_steps_and_what_followed_each(n_steps):
    rng, buffer = np.random.default_rng(0), ReplayBuffer(200, 1, 1, 2)
    rollouts = [numbered_rollout(rng, 100 * index) for index in range(12)]
    for rollout in rollouts:
        buffer.add(rollout, GAMMA, n_steps)

    steps = buffer.sample(2000, rng)

    assert steps.obs.min() >= 700 and len(np.unique(steps.obs)) > 110
    for row in np.unique(steps.obs, return_index=True)[1]:
        index, place = divmod(int(steps.obs[row, 0]), 100)
        rollout, (time, env) = rollouts[index], divmod(place, ENVS)
        total, discount, after = followed(rollout, time, env, n_steps)
        assert not rollout.idle[time, env]
        assert steps.actions[row] == pytest.approx(rollout.actions[time, env].clip(-1, 1))
        assert steps.outcomes[row] == pytest.approx(total, abs=1e-5)
        assert steps.discounts[row] == pytest.approx(discount)
        assert after is None or steps.next_obs[row] == after


def test_a_buffer_too_large_is_refused_with_the_size_that_fits():
    with pytest.raises(ValueError, match=r"replay_size to at most 202,\d+"):
        ReplayBuffer(10**6, 84 * 84 * 3, 2, 2)


def critics_and_inputs(env, **overrides):
    spec, rng = resolve(env), np.random.default_rng(0)
    settings = settings_for("control-sac", spec, 10**5, overrides)
    size = 60 if "Point" in env else 72
    model = Model((size,), Box(-1, 1, (2,)), settings, rng, priors_for(env, settings))
    for network in model.critics.networks:
        network.params += rng.normal(0, 0.1, network.params.size).astype(np.float32)
    model.critics.std[:] = 2, 5
    obs, actions = rng.random((30, size), np.float32), rng.random((30, 2), np.float32)
    return model.critics, model.inputs(obs, np.zeros(30)).critics, actions


@pytest.mark.parametrize(
    ("env", "overrides"),
    [
        ("SafetyPointGoal1-v0", {}),
        ("SafetyCarGoal1-v0", {}),
        ("SafetyPointGoal1-v0", {"symmetry": False, "shared_critic": False}),
        ("SafetyPointGoal1-v0", {"critic_network": "own_parts:Twin"}),
    ],
)
def test_slopes_by_the_action_are_those_of_the_values(env, overrides):
    critics, inputs, actions = critics_and_inputs(env, activation="tanh", **overrides)
    mix, nudges = np.array([[1, 0, 0.3], [0, -1, -0.7]]), 0.01 * np.eye(2, dtype=np.float32)

    slopes = critics.slopes(inputs, actions, mix)

    def values(actions):
        return critics(critics.joined(inputs, actions)) @ mix

    differences = [(values(actions + by) - values(actions - by)) / 0.02 for by in nudges]
    assert np.median(abs(slopes - np.transpose(differences))) < 0.002 * np.median(abs(slopes))


def test_targets_take_the_less_reward_and_the_more_cost_and_lag():
    critics, inputs, _ = critics_and_inputs("SafetyPointGoal1-v0", pessimism=1)
    twins = np.array([network(inputs) * critics.std for network in critics.networks])

    assert not critics.lagging(inputs, 0).any()
    caught_up = critics.lagging(inputs, 10**4)

    np.testing.assert_allclose(caught_up[:, 0], twins[..., 0].min(0), atol=1e-5)
    np.testing.assert_allclose(caught_up[:, 1], twins[..., 1].max(0), atol=1e-5)
