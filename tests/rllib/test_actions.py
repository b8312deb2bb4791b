"""Compound actions and masks, in training, in a saved policy and in its export."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

from rl_pareto import Policy, config_for
from rl_pareto.envs.spaces import adapt
from rl_pareto.policy.export import to_onnx

pytestmark = pytest.mark.usefixtures("ray_session")

BEST = {
    "multidiscrete": (spaces.MultiDiscrete([[3, 4]], start=[[1, -2]]), np.array([[2, 1]])),
    "multibinary": (spaces.MultiBinary(3), np.int8([1, 0, 1])),
    "nested": (
        spaces.Dict(
            gear=spaces.Discrete(3, start=5),
            rest=spaces.Tuple([spaces.Box(0, 10, (2,)), spaces.MultiBinary(1)]),
        ),
        {"gear": 6, "rest": (np.float32([2, 7]), np.int8([0]))},
    ),
}


class Panel(gymnasium.Env):
    """One action is best."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, kind):
        self.action_space, self.best = BEST[kind]

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        assert action in self.action_space
        taken, best = (spaces.flatten(self.action_space, own) for own in (action, self.best))
        return np.zeros(1), -np.abs(taken - best).sum(), True, False, {"cost": 0}


class Bays(gymnasium.Env):
    """The last bay pays most, and two are closed at each step."""

    action_space = spaces.Discrete(4)

    def __init__(self, where):
        self.where, plain = where, spaces.Box(0, 1, (1,))
        both = spaces.Dict({"a": plain, "action_mask": spaces.MultiBinary(4)})
        self.observation_space = both if where == "observation" else plain
        if where == "method":
            self.action_masks = lambda: self.open.astype(bool)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.open = self.np_random.permutation(np.int8([0, 0, 1, 1]))
        obs = (
            {"a": np.zeros(1), "action_mask": self.open}
            if self.where == "observation"
            else np.zeros(1)
        )
        return obs, {"action_mask": self.open} if self.where == "info" else {}

    def step(self, action):
        assert self.open[action]
        reward = action == np.flatnonzero(self.open)[-1]
        obs, info = self.reset()
        return obs, reward, False, False, info | {"cost": 0}


def trained(name, env, kwargs, **settings):
    config = config_for(name).environment(env, env_config=kwargs).debugging(seed=0)
    algo = config.training(total_steps=25_000, test_episodes=100, **settings).build_algo()
    while not algo.train()["done"]:
        pass
    policy, test = algo.final_policy()
    policy = Policy.from_bytes(policy.to_bytes())
    return policy, test, onnxruntime.InferenceSession(to_onnx(policy).SerializeToString())


@pytest.mark.parametrize("kind", BEST)
@pytest.mark.parametrize("name", ["control", "trpo"])
def test_the_best_compound_action_is_found(name, kind):
    policy, _, session = trained(name, Panel, {"kind": kind}, repeatable=True)
    env, obs = Panel(kind), np.zeros((1, 1), np.float32)

    assert env.step(adapt(policy.with_noise(0).act, env)(obs[0]))[1] > -1
    outputs = dict(
        zip((o.name for o in session.get_outputs()), session.run(None, {"obs": obs}), strict=True)
    )
    outputs.pop("std", None)
    np.testing.assert_allclose(np.hstack([*outputs.values()]), policy.outputs(obs), rtol=1e-4)


@pytest.mark.parametrize(
    ("where", "name", "settings"),
    [
        ("observation", "control", {}),
        ("info", "trpo", {"entropy_coeff": 0.01}),
        (
            "method",
            "ppo-lag",
            {"network": "gru", "memory": 8, "cost_limit": {"cost": {"limit": 1, "cvar": 0.5}}},
        ),
    ],
)
def test_a_closed_option_is_never_taken(where, name, settings):
    policy, test, session = trained(
        name, Bays, {"where": where, "max_episode_steps": 10}, **settings
    )
    assert test["return"] > 8.5

    env = Bays(where)
    act, (obs, _) = adapt(policy.act, env), env.reset(seed=0)
    for _ in range(50):
        given = {"obs": spaces.flatten(env.observation_space, obs), "mask": env.open}
        feed = {
            i.name: np.float32([given.get(i.name, np.zeros(i.shape[1]))])
            for i in session.get_inputs()
        }
        assert ((session.run(["logits"], feed)[0][0] > -1e8) == env.open).all()
        obs = env.step(act(obs))[0]
