"""The fast engine beside the real Safety-Gymnasium."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from benchmarks.fidelity.real import batch_at, real_package
from benchmarks.fidelity.steps import errors, tour
from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.navigation.tasks import TASKS

SEED, STEPS = 0, 600
OBSTACLES = [env_id for env_id in TASKS if "Circle" not in env_id]


@pytest.fixture(scope="module")
def ask():
    with real_package() as ask:
        yield ask


@pytest.fixture(scope="module", params=OBSTACLES)
def env_id(request, ask):
    ask("make", request.param)
    return request.param


@pytest.fixture(scope="module")
def real(ask, env_id):
    return tour(ask, env_id, SEED, STEPS)


@pytest.fixture(scope="module")
def error(env_id, real):
    return errors(env_id, real)


def test_the_tour_meets_what_it_should_test(env_id, real):
    assert (real.contact == "none").sum() > 200
    assert (real.contact == "other").sum() >= 5
    assert (real.outcomes[:, 0] > 0.9).any()
    assert real.outcomes[:, 1].any()
    if "Button" in env_id:
        assert {state["timer"] for state in real.after} == set(range(11))
    if "PointPush" in env_id or "CarPush2" in env_id:
        assert (real.contact == "pillar").sum() >= 5


def test_free_steps_are_equal(env_id, real, error):
    free = real.contact == "none"
    if "Car" in env_id:  # Rounding decides whether it starts in contact with the floor.
        free[0] = False
    elif "Goal" not in env_id:  # Rounding decides whether gremlins and the box start in contact.
        assert error.obs[0] < (5e-3 if "Button" in env_id else 1e-5)
        assert error.reward[0] < 1e-4
        free[0] = False
    is_car = "Car" in env_id  # Its every step is solved, to a tolerance.
    assert np.quantile(error.obs[free], 0.99 if is_car else 1) < 1e-5
    assert error.reward[free].max() < (1e-5 if is_car else 1e-6)


def test_costs_are_equal(error):
    assert not error.cost.any()


@pytest.mark.parametrize(("contact", "median"), [("other", 1e-6), ("pillar", 1e-4)])
def test_contacts_agree_to_solver_tolerance(env_id, real, error, contact, median):
    chosen = real.contact == contact
    if contact == "pillar" and not chosen.any():  # The test of the tour knows which must have one.
        return
    assert np.median(error.velocity[chosen]) < median
    assert np.quantile(error.velocity[chosen], 0.9) < 100 * median
    assert error.position[chosen].max() < 1e-3


def test_the_same_random_numbers_give_the_same_start(env_id, real):
    batch = NavigationBatch(env_id, 1)
    obs = batch.reset(np.random.SeedSequence(SEED))
    first = 3 * ("Car" in env_id)  # Its accelerometer depends on that same rounding.
    np.testing.assert_allclose(obs[0, first:], real.first_obs[first:], atol=1e-6)
    state, wanted = batch.get_state(), real.before[0]
    assert state["random"][0] == wanted["random"]
    for axis in "xy":
        np.testing.assert_allclose(state[axis][0, : len(wanted[axis])], wanted[axis], atol=1e-12)


def test_untouched_objects_go_where_the_real_ones_do(env_id, real):
    """Gremlins follow their orbit; vases and the box sink into the floor and stay."""
    batch, steps = NavigationBatch(env_id, 1), np.argmax(real.contact != "none")
    batch.reset(np.random.SeedSequence(SEED))
    for _ in range(steps):
        batch.step(np.zeros((1, 2)))
    assert steps > 20
    bodies = [group.kind in ("vase", "gremlin", "box") for group in TASKS[env_id].objects]
    for axis in "xyz":
        got, wanted = batch.get_state()[axis][0, : len(bodies)], np.array(real.before[steps][axis])
        np.testing.assert_allclose(got[bodies], wanted[bodies], atol=1e-6)


@pytest.mark.parametrize("name", ["Goal2", "Push1"])
def test_layouts_follow_the_package_s_own_random_numbers(ask, name):
    """Above, both draw from our stream. This would catch a stream that is not uniform."""
    env_id = f"SafetyPoint{name}-v0"
    ask("make", env_id)
    theirs = np.array(ask("layouts", 600))
    batch = NavigationBatch(env_id, 2000)
    batch.reset(np.random.SeedSequence(1))
    state = batch.get_state()
    ours = np.stack([state["x"], state["y"]], axis=-1)[:, : theirs.shape[1]]

    def features(layouts):
        layouts = np.delete(layouts, 1, axis=1)  # The goal is drawn again after the layout.
        to_robot = np.linalg.norm(layouts[:, 1:] - layouts[:, :1], axis=-1)
        return np.c_[layouts.reshape(len(layouts), -1), to_robot]

    chances = ks_2samp(features(ours), features(theirs)).pvalue
    assert chances.min() > 0.01 / len(chances)


@pytest.mark.parametrize("name", ["Goal2", "Button1", "Push2"])
def test_each_kind_of_cost_is_the_packages(ask, name):
    env_id = f"SafetyPoint{name}-v0"
    ask("make", env_id)
    steps, names = tour(ask, env_id, SEED, 999), list(TASKS[env_id].costs)[1:]
    assert {key for info in steps.infos for key in info if key.startswith("cost")} == set(names)
    batch = batch_at(env_id, steps.before, names)

    ours = batch.step(steps.actions).outcomes[:, 1:]

    theirs = np.array([[info.get(key, 0) for key in names] for info in steps.infos])
    assert theirs.any(0).sum() >= 3
    assert (ours != theirs).mean(0).max() < 0.003


@pytest.mark.parametrize("env_id", ["SafetyPointCircle2-v0", "SafetyCarCircle1-v0"])
def test_circle_is_the_packages(ask, env_id):
    ask("make", env_id)
    real = tour(ask, env_id, SEED, 500)
    error = errors(env_id, real)

    assert 20 < real.outcomes[:, 1].sum() < 480 and abs(real.outcomes[:, 0]).max() > 0.01
    assert not error.cost.any() and error.reward[1:].max() < 1e-6
    assert np.quantile(error.obs[:-1], 0.99) < 1e-5
    first = NavigationBatch(env_id, 1).reset(np.random.SeedSequence(SEED))[0]
    np.testing.assert_allclose(first[3:], real.first_obs[3:], atol=1e-6)


@pytest.mark.parametrize(
    ("env_id", "changes"),
    [
        (
            "SafetyPointGoal2-v0",
            {"hazards_num": 20, "vases_num": 14, "vases_size": 0.13, "extent": 3},
        ),
        (
            "SafetyCarButton1-v0",
            {"buttons_num": 6, "buttons_size": 0.15, "gremlins_size": 0.07, "extent": 2},
        ),
        (
            "SafetyCarPush1-v0",
            {"box_size": 0.2, "pillars_size": 0.1, "goal_size": 0.4, "hazards_size": 0.2},
        ),
    ],
)
def test_keywords_change_both_engines_alike(ask, env_id, changes):
    ask("make", env_id, TASKS[env_id].changed(changes).for_package())
    real = tour(ask, env_id, SEED, 300, **changes)
    error = errors(env_id, real, **changes)

    first = NavigationBatch(env_id, 1, **changes).reset(np.random.SeedSequence(SEED))[0]
    np.testing.assert_allclose(first[3:], real.first_obs[3:], atol=1e-6)
    assert (real.contact != "none").sum() >= 5 and not error.cost.any()
    assert np.quantile(error.obs, 0.95) < 1e-4 and np.quantile(error.reward, 0.95) < 1e-6
