"""Several costs, a chance and a tail, on problems whose optimum is known."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from known_optima import Furnace, Venture

from rl_pareto import Policy, config_for
from rl_pareto.envs.spaces import adapt
from rl_pareto.policy.export import to_onnx

pytestmark = pytest.mark.usefixtures("ray_session")

LEADING = pytest.mark.parametrize("name", ["control", "ppo-lag", "cpo"])


def build(name, env, limits, steps, **settings):
    config = config_for(name).environment(env).debugging(seed=0)
    return config.training(cost_limit=limits, total_steps=steps, **settings).build_algo()


def trained(name, problem, limits, steps=100_000):
    env = f"known_optima:{problem.__name__}-v0"
    algo = build(name, env, limits, steps, repeatable=True, validation_episodes=2400)
    while not algo.train()["done"]:
        pass
    return algo.final_policy()


@pytest.mark.parametrize("name", ["control", "ppo-lag", "cpo", "p3o", "crpo"])
def test_three_costs_of_very_different_sizes_one_of_them_slack(name):
    limits = {"heat": 10, "wear": 5000, "noise": 100}
    test = trained(name, Furnace, limits)[1]
    assert [own["value"] <= own["limit"] for own in test["constraints"]] == [True] * 3
    assert test["return"] >= (
        0.9 if name in ("control", "ppo-lag", "cpo") else 0.8
    ) * Furnace.optimum(limits)


@LEADING
@pytest.mark.parametrize("kind", ["chance", "cvar"])
def test_a_chance_and_a_tail(name, kind):
    test = trained(name, Venture, {"cost": {"limit": 4, kind: 0.1}}, 200_000)[1]
    (own,) = test["constraints"]
    assert own["kind"] == kind and own["value"] <= (0.1 if kind == "chance" else 4)
    assert test["return"] >= 0.9 * Venture.optimum(4, 0.1, kind)


def test_limits_in_conflict_are_named():
    test = trained("control", Furnace, {"heat": 10, "chill": 10, "noise": 100}, 60_000)[1]
    assert test["verdict"] == "infeasible"
    assert test["advice"].startswith("Not met together: heat ≤ 10; chill ≤ 10.")


@pytest.mark.parametrize(
    ("name", "env", "limits", "message"),
    [
        ("focops", "known_optima:Furnace-v0", {"heat": 1, "wear": 1}, "no form for several"),
        ("control", "known_optima:Furnace-v0", {"hat": 1}, "It gives: heat, wear"),
        (
            "control",
            "SafetyPointGoal1-v0",
            {"cost_gremlins": 1},
            "It gives: cost, cost_sum, cost_hazards",
        ),
    ],
)
def test_what_cannot_be_limited_is_refused_before_training(name, env, limits, message):
    with pytest.raises(ValueError, match=message):
        build(name, env, limits, 1000)


@LEADING
@pytest.mark.parametrize("network", ["mlp", "gru"])
def test_a_budget_is_resumed_and_travels_with_the_policy(name, network):
    limits = {"cost_hazards": {"limit": 5, "cvar": 0.5}, "cost_gremlins": 3}
    sizes = {
        "num_envs_per_env_runner": 4,
        "rollout_fragment_length": 600,
        "rollouts_per_iteration": 1,
    }
    first, resumed = (
        build(name, "SafetyPointButton1-v0", limits, 10**5, network=network, **sizes) for _ in "12"
    )
    first.train(), first.train()
    resumed.load_snapshot(first.snapshot())
    np.testing.assert_equal(resumed.train()["curve"], first.train()["curve"])

    policy = Policy.from_bytes(first.policy().to_bytes()).with_noise(0)
    env, session = (
        gymnasium.make("rl_pareto/SafetyPointButton1-v0"),
        onnxruntime.InferenceSession(to_onnx(policy).SerializeToString()),
    )
    act, spent = adapt(policy.act, env), 0.0
    memory = {"state": np.zeros((1, policy.state_size), np.float32)} if policy.state_size else {}
    obs, _ = env.reset(seed=3)
    for _ in range(1000):
        mean, _, *state = session.run(
            None, {"obs": obs[None], "spent": np.float32([[spent]])} | memory
        )
        memory = dict(zip(memory, state, strict=True))
        np.testing.assert_allclose(act(obs), mean[0].clip(-1, 1), atol=1e-4)
        nearest = (obs[44:60].argmax() + 0.5) * np.pi / 8  # Head for a hazard.
        obs, *_, info = env.step(np.array([np.cos(nearest), 2 * np.sin(nearest)]))
        spent += info["cost_hazards"]
    assert spent > 0
    with pytest.raises(ValueError, match="total so far of: cost_hazards"):
        policy.act(obs)
