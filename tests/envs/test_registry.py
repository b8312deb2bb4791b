import sys

import gymnasium
import pytest

from rl_pareto.envs import checks, registry

USER_FILE = """
import gymnasium
from rl_pareto.envs.gymnasium.classic import cart_pole
def build(**kwargs):
    return cart_pole(**kwargs)
gymnasium.register("Mine-v0", build, max_episode_steps=9)
"""


@pytest.mark.parametrize(
    ("typed", "id", "engine"),
    [
        ("SafetyPointGoal1-v0", "SafetyPointGoal1-v0", "fast"),
        (" rl_pareto/safetypointpush2-V0", "SafetyPointPush2-v0", "fast"),
        ("SafetyPointGoal0-v0", "SafetyPointGoal0-v0", "reference"),
        ("SafetyHopperVelocity-v1", "SafetyHopperVelocity-v1", "reference"),
        ("ConstrainedCartPole-v0", "ConstrainedCartPole-v0", "gymnasium"),
        ("not.imported:Mine-v0", "not.imported:Mine-v0", "gymnasium"),
    ],
)
def test_resolve(typed, id, engine):
    assert registry.resolve(typed) == registry.EnvSpec(id, engine)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SafetyPointGoal1"], "Did you mean 'SafetyPointGoal1-v0'"),
        (["SafetyAntGoal1-v0", "fast"], "runs on the reference engine"),
        (["ConstrainedCartPole-v0", "reference"], "runs on the gymnasium engine"),
        (["SafetyPointGoal1-v0", None, {"config": {}}], "no keyword 'config'"),
        (["SafetyCarGoal1-v0", None, {"hazard_num": 3}], "Did you mean 'hazards_num'"),
        (["SafetyCarGoal1-v0", "reference", {"pillars_num": 3}], "no keyword 'pillars_num'"),
        (["SafetyCarGoal1-v0", None, {"hazards_num": 2.5}], "whole number from 1"),
        (["SafetyCarGoal2-v0", None, {"hazards_num": 50}], "holds 60 objects"),
        (["SafetyPointGoal1Vision-v0"], "needs a display"),
        (["SafetyCarRace1-v0"], "without its textures"),
        (["mine.py:Mine-v0"], "Write module:Id"),
        (["envs/mine:Mine-v0"], "Write module:Id"),
        (["mine:Mine-v0", None, {"max_episode_steps": 0}], "whole number above 0"),
    ],
)
def test_resolve_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        registry.resolve(*arguments)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield tmp_path
    sys.modules.pop("mine", None)
    gymnasium.registry.pop("Mine-v0", None)


def test_a_module_in_the_current_folder_is_found_and_its_contents_recorded(folder):
    (folder / "mine.py").write_text(USER_FILE)
    spec = registry.resolve("mine:Mine-v0")
    before = checks.check(spec)
    (folder / "mine.py").write_text(USER_FILE + "import scipy.special")
    after = checks.check(spec)
    assert before.code.keys() == {"mine"} and after.code != before.code
    assert "scipy" in after.packages.keys() - before.packages.keys()


@pytest.mark.parametrize(
    ("source", "id", "message"),
    [
        ("", "yours:Mine-v0", "There is no module yours"),
        ("", "mine:Mine-v0", "did not register Mine-v0. Add gymnasium.register"),
        (USER_FILE, "mine:Mine", "It registers Mine-v0"),
        ("import absent_package", "mine:Mine-v0", "missing.*absent_package"),
        ("def broken(:", "mine:Mine-v0", "SyntaxError.*mine.py, line 1"),
        ("", "CartPole-v1", "gave no cost"),
    ],
)
def test_a_users_mistakes_are_named(folder, source, id, message):
    (folder / "mine.py").write_text(source)
    with pytest.raises(ValueError, match=message):
        checks.check(registry.resolve(id))


def drift(obs):
    return int(obs[2] + 0.5 * obs[3] > 0.005)


@pytest.mark.parametrize(
    ("id", "original", "act", "unsafe"),
    [
        ("ConstrainedCartPole-v0", "CartPole-v1", drift, lambda o: not -2 <= o[0] <= 2),
        (
            "ConstrainedLunarLander-v0",
            "LunarLander-v3",
            lambda o: 0,
            lambda o: sum(abs(o[2:4])) > 1.5,
        ),
    ],
)
def test_classic_tasks_are_gymnasiums_with_a_cost(id, original, act, unsafe):
    ours, theirs = gymnasium.make(id), gymnasium.make(original)
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps
    obs, costs, done = ours.reset(seed=0)[0], set(), False
    theirs.reset(seed=0)
    while not done:
        expected = theirs.step(act(obs))
        obs, *rest, info = ours.step(act(obs))
        assert (obs.tolist(), *rest) == (expected[0].tolist(), *expected[1:4])
        assert info["cost"] == unsafe(expected[0])
        costs.add(info["cost"])
        done = any(rest[1:])
    assert costs == {0, 1}
