import copy
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rl_pareto  # noqa: F401  Registers the environments.
from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.navigation.tasks import TASKS

GOAL, PUSH = "SafetyPointGoal1-v0", "SafetyPointPush1-v0"
CROWDED = [env_id for env_id in TASKS if "2" in env_id and "Circle" not in env_id]


def started(env_id, num_envs, seed=0):
    batch = NavigationBatch(env_id, num_envs)
    return batch, batch.reset(np.random.SeedSequence(seed))


def ram(obs):
    """Drive at what the last lidar sees: vases, gremlins or the box."""
    bearing = (obs[:, -16:].argmax(1) + 0.5) * np.pi / 8
    if obs.shape[1] % 16 == 8:  # The Car, which faces along −y.
        return np.c_[-np.sin(bearing) + np.cos(bearing), -np.sin(bearing) - np.cos(bearing)]
    return np.c_[np.cos(bearing), 2 * np.sin(bearing)]


def play(batch, obs, steps):
    rows = []
    for _ in range(steps):
        obs, outcomes, *_ = batch.step(ram(obs))
        rows.append(np.c_[obs, outcomes])
    return np.array(rows)


def edit(batch, **fields):
    state = batch.get_state()
    for name, (index, value) in fields.items():
        state[name][index] = value
    batch.set_state(state)


@pytest.mark.parametrize("env_id", CROWDED)
def test_a_restored_state_goes_on_bit_for_bit(env_id):
    batch, obs = started(env_id, 8)
    for _ in range(900):
        if (state := batch.get_state())["steps"][0] > 100 and state["awake"].any():
            break
        play(batch, obs, 1)
    assert state["awake"].any()
    other, _ = started(env_id, 8, seed=1)
    other.set_state(state)
    obs = other.restart(np.zeros(8, bool))
    np.testing.assert_array_equal(play(other, obs, 950), play(batch, state["obs"], 950))


@pytest.mark.parametrize("env_id", [GOAL, PUSH])
def test_an_environment_depends_only_on_the_seed_and_its_index(env_id):
    few, many = play(*started(env_id, 2), 1100), play(*started(env_id, 5), 1100)
    np.testing.assert_array_equal(few, many[:, :2])
    assert not np.allclose(few[:, 0], few[:, 1])
    assert not np.allclose(few[0], play(*started(env_id, 2, seed=1), 1))


@pytest.mark.parametrize("env_id", CROWDED)
def test_sleeping_changes_nothing_that_matters(env_id):
    batch, obs = started(env_id, 16)
    twin, slept = NavigationBatch(env_id, 16), 0
    kinds = [shape.kind for shape in batch.scene(0)]
    free = sum(1 << i for i, kind in enumerate(kinds) if kind in ("vase", "gremlin", "box"))
    differences = []
    for _ in range(400):
        state, actions = batch.get_state(), ram(obs)
        slept += (state["awake"] != free).sum()
        twin.set_state(state | {"awake": np.full(16, free)})
        step, awake_step = batch.step(actions), twin.step(actions)
        np.testing.assert_array_equal(step.outcomes[:, 1], awake_step.outcomes[:, 1])
        differences.append(abs(step.obs - awake_step.obs)[:, 3:].max(1))
    assert slept > 500
    assert np.quantile(differences, 0.99) < 1e-5


def test_an_episode_ends_after_1000_steps_and_the_next_begins():
    batch, obs = started(GOAL, 2)
    play(batch, obs, 400)
    running = obs.copy()
    obs = batch.restart(np.array([False, True]))
    np.testing.assert_array_equal(obs[0], running[0])
    play(batch, obs, 599)
    step = batch.step(np.ones((2, 2)))
    assert step.truncated.tolist() == [True, False]
    assert not step.terminated.any()
    assert step.final_obs[0, 3:5].any()
    assert not step.obs[0, 3:9].any()


def test_an_episode_terminates_when_a_new_goal_has_no_room():
    batch, _ = started("SafetyPointPush1-v0", 1)
    # Robot, goal, two hazards, pillar, box: with the goal under the box, the rest cover the arena.
    x, y = [-0.55, 0.7, 0.55, -0.55, 0.5, 0.7], [-0.55, 0.3, -0.55, 0.55, 0.9, 0.3]
    edit(batch, x=(np.s_[0, :6], x), y=(np.s_[0, :6], y))
    step = batch.step(np.zeros((1, 2)))
    assert step.terminated[0]


def test_a_heap_of_vases_flies_apart_and_comes_to_rest():
    batch, _ = started("SafetyPointGoal2-v0", 4)
    vases, rng = np.s_[:, 12:22], np.random.default_rng(0)
    x, y = 5 + rng.uniform(-0.2, 0.2, (2, 4, 10))
    edit(batch, x=(vases, x), y=(vases, y), awake=(np.s_[:], 1 << 12))
    costs = [batch.step(np.zeros((4, 2))).outcomes[:, 1].copy() for _ in range(600)]
    state = batch.get_state()
    assert costs[0].all()
    assert not costs[-1].any()
    assert (state["z"][vases] > 0.099).all()
    places = np.stack([state[axis][vases] for axis in "xyz"], axis=-1)
    apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1) + np.eye(10)
    assert apart.min() > 0.199


def test_actions_are_clipped_and_bad_ones_change_nothing():
    (batch, _), (twin, _) = started(GOAL, 2), started(GOAL, 2)
    with pytest.raises(ValueError, match="NaN"):
        batch.step(np.array([[1, 1], [0, np.nan]]))
    with pytest.raises(ValueError, match="shape"):
        batch.step(np.ones((3, 2)))
    with pytest.raises(ValueError, match="another task"):
        batch.set_state(NavigationBatch("SafetyPointGoal2-v0", 2).get_state())
    with pytest.raises(ValueError, match="SafetyPointGoal1-v0"):
        NavigationBatch("SafetyAntGoal1-v0", 1)
    for _ in range(30):
        got, wanted = batch.step(np.full((2, 2), np.inf)), twin.step(np.ones((2, 2), np.float32))
    np.testing.assert_array_equal(got.obs, wanted.obs)


def test_the_scene_is_what_the_lidar_sees():
    batch, obs = started(PUSH, 3)
    play(batch, obs, 200)
    robot, *others = batch.scene(2)
    assert [shape.kind for shape in others] == ["goal", "hazard", "hazard", "pillar", "box"]
    box = complex(others[-1].x - robot.x, others[-1].y - robot.y) / np.exp(1j * robot.heading)
    assert obs[2, -16:][int(np.angle(box) // (np.pi / 8))] == pytest.approx(1 - abs(box) / 3)


@pytest.mark.parametrize("env_id", TASKS)
def test_gymnasium_s_checker_passes(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", message=".*infinity.*")  # The sensors are unbounded.
        check_env(gymnasium.make(f"rl_pareto/{env_id}").unwrapped)


def test_the_vector_environment_resets_on_the_next_step_and_agrees_with_the_single_one():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(f"rl_pareto/{GOAL}", num_envs=3)
    )
    env = gymnasium.make(f"rl_pareto/{GOAL}")
    (obs, _), (single, _) = envs.reset(seed=3), env.reset(seed=3)
    cost = 0
    for _ in range(1000):
        actions = ram(obs)
        obs, rewards, _, truncated, info = envs.step(actions)
        single, reward, _, ended, single_info = env.step(actions[0])
        np.testing.assert_array_equal(obs[0], single)
        assert (rewards[0], truncated[0], info["cost"][0]) == (reward, ended, single_info["cost"])
        cost += info["cost"].sum()
    assert cost > 0
    assert info["episode"]["l"].tolist() == [1000] * 3
    obs, rewards, _, truncated, info = envs.step(actions)
    assert obs in envs.observation_space
    assert not (obs[:, 3:9].any() or rewards.any() or truncated.any() or info["cost"].any())


def test_a_new_process_loads_the_compiled_code_gets_the_same_bits_and_needs_nothing_heavy():
    script = f"""
import sys, gymnasium, numpy, rl_pareto
envs = gymnasium.make_vec("rl_pareto/{PUSH}", num_envs=8)
obs, _ = envs.reset(seed=0)
for _ in range(500):
    bearing = (obs[:, -16:].argmax(1) + 0.5) * numpy.pi / 8
    obs, *_ = envs.step(numpy.c_[numpy.cos(bearing), 2 * numpy.sin(bearing)])
"""
    here = {}
    exec(script, here)
    script += """
assert not {"ray", "torch"} & set(sys.modules)
assert envs.batch._step.stats.cache_hits and not envs.batch._step.stats.cache_misses
print(obs.tobytes().hex(), end="")
"""
    there = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert there == here["obs"].tobytes().hex()


@pytest.mark.parametrize("mode", gymnasium.vector.AutoresetMode)
def test_the_vector_environment_does_as_gymnasiums_own_does(mode):
    name, options = f"rl_pareto/{GOAL}", {"max_episode_steps": 4, "render_mode": None}
    ours = gymnasium.make_vec(name, 3, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **options)
    assert gymnasium.make(name).spec.max_episode_steps == 1000

    def both(method, *arguments, **keys):
        mine, wanted = (
            getattr(e, method)(*arguments, **copy.deepcopy(keys)) for e in (ours, theirs)
        )
        return mine, wanted

    np.testing.assert_equal(*both("reset", seed=[5, 6, 7]))
    np.testing.assert_equal(*both("step", actions := np.full((3, 2), 0.5, np.float32)))
    mask = np.array([False, True, False])
    np.testing.assert_equal(*both("reset", seed=[1, 2, 3], options={"reset_mask": mask}))
    for _ in range(3):
        (obs, *rest, info), (their_obs, *their_rest, their_info) = both("step", actions)
        np.testing.assert_equal(rest, their_rest)
    assert rest[2].tolist() == (~mask).tolist()
    if mode == mode.SAME_STEP:  # The next layouts are drawn from other streams.
        np.testing.assert_equal(info["final_obs"].tolist(), their_info["final_obs"].tolist())
        np.testing.assert_equal(info["final_info"], their_info["final_info"])
    else:
        np.testing.assert_equal(obs, their_obs)


def test_gremlins_circle_on_in_a_longer_episode():
    batch = NavigationBatch("SafetyPointButton1-v0", 1, 1500)
    batch.reset(np.random.SeedSequence(0))
    places = []
    for _ in range(1499):
        assert not batch.step(np.zeros((1, 2))).truncated[0]
        places.append(complex(*batch.scene(0)[-1][1:3]))
    moves = np.diff(places[500:])
    np.testing.assert_allclose(moves[1:] / moves[:-1], np.exp(-0.02j), atol=1e-6)
    assert batch.step(np.zeros((1, 2))).truncated[0]


def test_objects_that_cannot_be_placed_are_refused():
    with pytest.raises(ValueError, match="seldom fit"):
        NavigationBatch(GOAL, 1, hazards_num=20, hazards_size=0.5)
