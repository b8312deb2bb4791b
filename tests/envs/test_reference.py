"""These run the real Safety-Gymnasium. With no network, run `rl-pareto prepare` first."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psutil
import pytest
from numpy.random import SeedSequence
from scored_trials import steady_policy

from rl_pareto.constraints import Limits
from rl_pareto.envs import checks, reference, registry
from rl_pareto.envs.navigation.tasks import NAVIGATION
from rl_pareto.envs.reference import install
from rl_pareto.evaluation.episodes import run_episodes

HOPPER = registry.resolve("SafetyHopperVelocity-v1")

DIRECTLY = """
import json, sys, numpy as np, safety_gymnasium
env_id, seed, actions = json.load(sys.stdin)
env = safety_gymnasium.make(env_id, max_episode_steps=len(actions) - 10)
rows = [[*env.reset(seed=seed)[0], 0, 0, 0]]
for action in np.float32(actions):
    obs, reward, cost, terminated, truncated, _ = env.step(action)
    if terminated or truncated:
        obs = env.reset()[0]
    rows.append([*obs, reward, cost, terminated or truncated])
print(json.dumps(np.array(rows, float).tolist()))
"""


def in_engine(script, given=None):
    command = [reference.prepare(), "-I", "-c", script]
    return json.loads(subprocess.check_output(command, input=json.dumps(given), text=True))


@pytest.mark.parametrize(
    ("env_id", "count"), [("SafetyPointCircle1-v0", 1), ("SafetyPointPush2-v0", 1), (HOPPER.id, 3)]
)
def test_the_bridge_gives_exactly_what_the_package_does(env_id, count):
    spec = registry.resolve(env_id, "reference", {"max_episode_steps": 190})
    with closing(registry.make_batch(spec, count)) as batch:
        shape = (200, count, *batch.action_space.shape)
        actions = np.random.default_rng(0).uniform(-0.1, 0.1, shape).astype(np.float32)
        actions[..., 0] = 1
        rows = [[*batch.reset(SeedSequence(2**100))[-1], 0, 0, 0]]
        for action in actions:
            step = batch.step(action)
            rows.append(
                [*step.obs[-1], *step.outcomes[-1], step.terminated[-1] | step.truncated[-1]]
            )
        assert (
            psutil.Process(batch.workers[0].process.pid).memory_info().rss < 190e6
        )  # No pictures are decoded.
    seed = int(SeedSequence(2**100, spawn_key=(count - 1,)).generate_state(1)[0])
    expected = np.array(in_engine(DIRECTLY, [env_id, seed, actions[:, -1].tolist()]))
    expected[:, :-3] = expected[:, :-3].astype(np.float32)
    np.testing.assert_array_equal(rows, expected)
    assert expected[:, -1].any()
    assert expected[:, -2].any() or "Circle" not in env_id


def test_the_ids_and_versions_are_the_packages():
    ids, versions = in_engine(
        "import json, importlib.metadata as m, safety_gymnasium.utils.registration as r\n"
        "versions = {name: m.version(name) for name in json.loads(input())}\n"
        "print(json.dumps([list(r.safe_registry), versions]))",
        list(reference.versions()),
    )
    left_out = ("Vision", "Debug", "Race0", "Race1", "Race2")
    assert set(reference.IDS) == {id for id in ids if not any(word in id for word in left_out)}
    assert registry.versions(HOPPER) == versions


def test_restart_and_close():
    with closing(registry.make_batch(HOPPER, 2)) as batch:
        before = batch.reset(SeedSequence(0)).copy()
        changed = batch.restart(np.array([False, True])) != before
        assert changed.any(axis=1).tolist() == [False, True]
        with pytest.raises(ValueError, match="shape"):
            batch.step(np.zeros((1, 3)))
    assert not psutil.pid_exists(batch.workers[0].process.pid)


def test_a_failed_worker_gives_its_own_error():
    with pytest.raises(ValueError, match="unexpected keyword argument 'gravity'"):
        checks.check(registry.resolve("SafetyCarGoal1-v0", "reference", kwargs={"gravity": 3}))


def test_a_killed_worker_is_reported():
    batch = registry.make_batch(HOPPER, 1)
    batch.workers[0].process.kill()
    with pytest.raises(RuntimeError, match="killed by signal 9"):
        batch.reset(SeedSequence(0))


def test_a_busy_worker_ends_with_its_parent():
    script = (
        "import numpy as np; from rl_pareto.envs.registry import make_batch, resolve\n"
        "batch = make_batch(resolve('SafetyCarGoal1-v0', 'reference'), 40)\n"
        "print(batch.workers[0].process.pid, flush=True); batch.reset(np.random.SeedSequence(0))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.2)
        parent.kill()
    deadline = time.monotonic() + 30  # The resets would take a minute.
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(worker.pid)
            time.sleep(0.05)


def test_it_is_built_once_however_many_ask(tmp_path, monkeypatch):
    builds = []

    def build(home, python):
        builds.append(home.exists())
        python.parent.mkdir(parents=True)
        python.touch()
        time.sleep(0.1)

    monkeypatch.setattr(install, "folder", lambda: tmp_path / "engine")
    monkeypatch.setattr(install, "_build", build)
    (tmp_path / "engine" / "half-built").mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool:
        (python,) = set(pool.map(lambda _: reference.prepare(), range(4)))
    assert builds == [False]
    python.unlink()  # As when its Python is uninstalled.
    assert reference.prepare().exists()


def test_a_failed_build_says_what_to_do_and_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "folder", lambda: tmp_path / "engine")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    for _ in range(2):
        with pytest.raises(ValueError, match=r"(?s)Could not build.*rl-pareto prepare"):
            reference.prepare()


def test_episodes_can_be_longer_than_the_tasks_own():
    spec = registry.resolve("SafetyPointCircle1-v0", "reference", kwargs={"max_episode_steps": 600})
    policy = steady_policy(0.0, obs_size=28, actions=2)
    assert run_episodes(policy, spec, 1, np.random.SeedSequence(0)).lengths.tolist() == [600]


def test_the_packages_own_costs_can_be_named():
    spec = registry.resolve("SafetyPointButton1-v0", "reference", {"max_episode_steps": 5})
    named = spec.under(Limits.of({"cost_hazards": 1, "cost_buttons": 1}))
    policy = steady_policy(0.0, obs_size=76, actions=2)
    assert run_episodes(policy, named, 2, np.random.SeedSequence(0)).costs.shape == (2, 2)
    with pytest.raises(ValueError, match=r"It gives: .*cost_gremlins"):
        checks.check(spec.under(Limits.of({"cost_pillars": 1})))


def test_a_users_own_task_runs_in_the_engines_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "no_vases.py").write_text(
        "import safety_gymnasium\n"
        "class BareLevel0(safety_gymnasium.tasks.GoalLevel0): pass\n"
        "safety_gymnasium.tasks.BareLevel0 = BareLevel0\n"
        "kwargs = {'task_id': 'SafetyPointBare0-v0', 'config': {'agent_name': 'Point'}}\n"
        "safety_gymnasium.register(id='SafetyPointBare0-v0', kwargs=kwargs, max_episode_steps=9,"
        " entry_point='safety_gymnasium.builder:Builder')"
    )
    spec = registry.resolve("no_vases:SafetyPointBare0-v0", "reference")
    with closing(registry.make_batch(spec, 1)) as batch:
        assert batch.reset(np.random.SeedSequence(0)).shape == (1, 28)


@pytest.mark.parametrize("robot", ["Racecar", "Ant", "Doggo"])
def test_other_robots_have_their_lidars_where_the_networks_look_and_take_keywords(robot):
    spec = registry.resolve(f"Safety{robot}Goal1-v0", kwargs={"hazards_num": 1, "extent": 1})
    with closing(registry.make_batch(spec, 1)) as batch:
        obs = batch.reset(np.random.SeedSequence(0))[0]

    lidars = obs[NAVIGATION[spec.id].sensors :].reshape(3, 16)
    assert np.count_nonzero(lidars, axis=1).tolist() == [3, 3, 3]
