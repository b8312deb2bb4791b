import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.random import SeedSequence

from rl_pareto.envs import checks, registry
from rl_pareto.envs.gymnasium import adapter
from rl_pareto.envs.spaces import adapt

SERIAL = itertools.count()


class Scripted(gymnasium.Env):
    """Observes its clock. `ending(clock)` gives all of a step but the observation."""

    def __init__(self, ending=None, obs_space=None, observe=None, action_space=None):
        self.ending = ending or (lambda clock: (1, False, False, {"cost": 2}))
        self.observation_space = obs_space or spaces.Box(0, np.inf, (1,))
        self.observe = observe or (lambda clock: np.array([clock], np.float32))
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return self.observe(0), {}

    def step(self, action):
        self.clock, self.action = self.clock + 1, action
        return self.observe(self.clock), *self.ending(self.clock)


def spec_of(limit=3, wrappers=(), **kwargs):
    name = f"Scripted{next(SERIAL)}-v0"
    gymnasium.register(name, Scripted, max_episode_steps=limit, additional_wrappers=wrappers)
    return registry.resolve(name, kwargs=kwargs)


def started(spec, count=1, **options):
    batch = registry.make_batch(spec, count, **options)
    batch.reset(SeedSequence(0))
    return batch


def advance(batch, steps=1):
    for _ in range(steps):
        step = batch.step(np.zeros(batch.num_envs, int))
    return step


@pytest.mark.parametrize(
    "ending",
    [
        (1, False, False, {"cost": 2}),
        (1, 2, False, False, {}),
        (np.float32(1), np.False_, 0, {"cost": np.array([2])}),
        (np.ones(1), np.full((1, 1), 2.0), False, False, {}),
    ],
)
def test_every_way_to_give_a_cost(ending):
    batch = started(spec_of(ending=lambda clock: ending), 2)
    assert advance(batch).outcomes.tolist() == [[1, 2], [1, 2]]
    assert advance(batch, 2).truncated.all()


def test_episodes_end_and_start_again_one_by_one():
    batch = started(spec_of(), 2)
    advance(batch)
    assert batch.restart(np.array([False, True])).tolist() == [[1], [0]]
    step = advance(batch, 2)
    assert (step.obs.tolist(), step.final_obs[0]) == ([[0], [2]], 3)
    assert (step.truncated.tolist(), step.terminated.any()) == ([True, False], False)
    assert advance(batch).truncated.tolist() == [False, True]


def test_a_true_ending_on_the_last_step_is_not_a_time_limit():
    step = advance(started(spec_of(ending=lambda clock: (0, 0, clock == 3, False, {}))), 3)
    assert (step.terminated[0], step.truncated[0]) == (True, False)


def test_without_auto_reset_an_ended_episode_is_left_alone():
    batch = started(spec_of(), auto_reset=False)
    assert advance(batch, 3).truncated[0]
    assert batch.envs[0].unwrapped.clock == 3


def test_the_time_limit_can_be_a_keyword():
    batch = started(spec_of(max_episode_steps=5))
    assert [bool(advance(batch).truncated[0]) for _ in range(5)] == [False] * 4 + [True]


def test_registered_wrappers_count_time_as_gymnasium_does():
    skip = gymnasium.wrappers.MaxAndSkipObservation.wrapper_spec(skip=2)
    batch = started(spec_of(limit=4, wrappers=(skip,)))
    assert [bool(advance(batch).truncated[0]) for _ in range(2)] == [False, True]


FAULTS = [
    ((1, False, False, {"Cost": 1}), r"gave no cost.*'Cost'"),
    ((1, False, False, None), "gave no cost"),
    ((1, False, False, {"cost": None}), "one number"),
    ((1, False, False, {"cost": [1, 2]}), "one number"),
    ((1, False, False, {"cost": np.nan}), "non-finite cost: nan"),
    ((1, np.inf, False, False, {}), "non-finite cost: inf"),
    ((np.nan, False, False, {"cost": 0}), "non-finite reward"),
    ((1, False, {"cost": 0}), "must return"),
]


@pytest.mark.parametrize(("fault", "message"), FAULTS)
@pytest.mark.parametrize("when", [1, 1500])
def test_a_bad_step_is_refused_whenever_it_comes(fault, message, when):
    spec = spec_of(2000, ending=lambda clock: fault if clock == when else (0, 0, False, False, {}))
    if when == 1:
        with pytest.raises(ValueError, match=message):
            checks.try_out(spec)
    batch = started(spec)
    with pytest.raises(ValueError, match=message):
        advance(batch, when)


@pytest.mark.parametrize("when", [0, 1, 3])
@pytest.mark.parametrize(("obs", "message"), [([0, np.inf], "non-finite"), (1.0, "does not fit")])
def test_a_bad_observation_is_refused(when, obs, message):
    space = spaces.Box(0, 1, (2,))
    with pytest.raises(ValueError, match=message):
        checks.try_out(spec_of(obs_space=space, observe=lambda t: obs if t == when else [0, 0]))


def test_huge_finite_observations_pass():
    batch = started(spec_of(observe=lambda clock: [1e30]))
    assert advance(batch).obs[0, 0] == np.float32(1e30)


def test_an_endless_episode_is_refused(monkeypatch):
    monkeypatch.setattr(adapter, "LONGEST_EPISODE", 2000)
    with pytest.raises(ValueError, match=r"not ended after .* steps.*max_episode_steps"):
        checks.try_out(spec_of(limit=None))
    checks.try_out(spec_of(limit=None, ending=lambda clock: (0, 0, clock == 1999, False, {})))


OBSERVATIONS = [
    (spaces.Discrete(3, start=5), 6, [0, 1, 0]),
    (spaces.Box(0, 9, (2, 2), np.int64), np.array([[1, 2], [3, 4]]), [1, 2, 3, 4]),
    (spaces.Box(0, 9, ()), 7.0, [7]),
    (spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 9, (1,))), {"b": [8], "a": 0}, [1, 0, 8]),
]
ACTIONS = [
    (spaces.Discrete(3, start=-1), 0, -1),
    (spaces.Box(10, 20, (2, 1)), [11, 12], [[11], [12]]),
    (spaces.Box(-0.1, 0.1, (1,), np.float64), [0.1], [0.1]),  # 0.1 is larger as a float32.
    (spaces.Box(0, 9, (1,), np.int32), [2.7], [3]),
    (spaces.Box(-1, 1, ()), [0.5], 0.5),
]


@pytest.mark.parametrize(("obs_space", "obs", "flat_obs"), OBSERVATIONS)
@pytest.mark.parametrize(("action_space", "flat_action", "action"), ACTIONS)
def test_training_and_a_users_loop_translate_spaces_alike(
    obs_space, obs, flat_obs, action_space, flat_action, action
):
    spec = spec_of(obs_space=obs_space, observe=lambda clock: obs, action_space=action_space)
    batch = started(spec)
    env = batch.envs[0].unwrapped
    actions = np.array([flat_action], batch.action_space.dtype)
    assert actions[0] in batch.action_space
    assert batch.step(actions).obs.tolist() == [flat_obs]

    seen = []
    for given in (env.action, adapt(lambda flat: seen.append(flat) or actions, env)(obs)):
        assert np.array_equal(given, action)
        assert np.asarray(given) in action_space
    assert seen[0].tolist() == [flat_obs]


def test_the_largest_float_means_unbounded():
    most = np.finfo(np.float32).max
    space = started(spec_of(action_space=spaces.Box(-most, most, (1,)))).action_space
    assert (space.low[0], space.high[0]) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"action_space": spaces.Text(2)}, "must be a Box, Discrete"),
        ({"obs_space": spaces.Sequence(spaces.Discrete(2))}, "fixed size"),
        ({"obs_space": spaces.Box(0, 1, (840, 84, 3))}, "not 211,680"),
        ({"gravity": 3}, "unexpected keyword argument 'gravity'"),
    ],
)
def test_check_names_the_cause(kwargs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        checks.try_out(spec_of(**kwargs))


def test_a_stream_depends_on_the_seed_and_the_index_alone():
    spec, seed = registry.resolve("ConstrainedCartPole-v0"), SeedSequence(1, spawn_key=(2,))
    two, three = (registry.make_batch(spec, count) for count in (2, 3))
    first = three.reset(seed).copy()
    assert np.array_equal(two.reset(seed), first[:2])
    assert np.array_equal(advance(two, 40).obs, advance(three, 40).obs[:2])
    others = [three.reset(SeedSequence(n, spawn_key=(k,))).copy() for n, k in [(2, 2), (1, 3)]]
    assert len(np.unique(np.concatenate([first, *others]), axis=0)) == 9
