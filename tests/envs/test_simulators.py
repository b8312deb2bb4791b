"""Vector environments, and simulators in processes of their own."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from parts import settings

from rl_pareto import Policy
from rl_pareto.constraints import Limits
from rl_pareto.envs.registry import make_batch, resolve
from rl_pareto.evaluation.episodes import run_episodes
from rl_pareto.rllib.sampler import Sampler

SEED = np.random.SeedSequence(0)
MODES = pytest.mark.parametrize("mode", ["NEXT_STEP", "SAME_STEP", "DISABLED"])
LAYERS = ((np.zeros((4, 4), np.float32), np.zeros(4, np.float32)),)
NOISE = np.ones(1), np.float32([0]), np.float32([2])
RANDOM = Policy(LAYERS, "relu", np.zeros(4), np.ones(4), *NOISE, choices=(3,))


def sample(spec):
    with closing(make_batch(spec, 5)) as batch:
        own = settings(rollout_fragment_length=200)
        return Sampler(batch, SEED, own, Limits.of(1)).sample(RANDOM, [0.0])


@MODES
def test_a_vector_environments_resets_are_never_learnt_from(mode):
    rollout, episodes, *_ = sample(resolve("envs.tanks:Tanks-v0", kwargs={"mode": mode}))
    live = ~rollout.idle
    assert rollout.idle.any() == (mode == "NEXT_STEP")
    assert (rollout.outcomes[live, 0] == 1).all()
    assert (rollout.obs[:-1][live, 0] == rollout.elapsed[live]).all()
    assert (episodes["cost"] == 1).all() and (episodes["reward"] == episodes["length"]).all()
    assert episodes["length"].mean() == pytest.approx(1 / 0.3, rel=0.15)


@MODES
def test_a_test_of_a_vector_environment_favours_no_short_episode(mode):
    spec = resolve("envs.tanks:Tanks-v0", kwargs={"mode": mode})
    episodes = run_episodes(RANDOM, spec, 420, SEED)
    assert len(episodes) == 420 and (episodes.costs == 1).all()
    assert episodes.returns.mean() == pytest.approx(1 / 0.3, rel=0.12)


def test_a_wrongly_stated_autoreset_mode_is_refused():
    spec = resolve("envs.tanks:Tanks-v0", kwargs={"mode": "SAME_STEP", "claimed": "NEXT_STEP"})
    with pytest.raises(ValueError, match="say SAME_STEP"):
        sample(spec)


def test_processes_change_no_number():
    spec = resolve("envs.tanks:Tank-v0")
    apart = replace(spec, processes=2)
    np.testing.assert_equal(sample(apart), sample(spec))
    played = [run_episodes(RANDOM, own, 9, SEED).to_json() for own in (spec, apart)]
    assert played[0] == played[1]


def test_a_global_generator_is_refused_where_it_would_change_numbers():
    spec = replace(resolve("envs.tanks:Tank-v0", kwargs={"global_noise": True}), processes=2)
    with pytest.raises(RuntimeError, match=r"Draw from self\.np_random"):
        sample(spec)
