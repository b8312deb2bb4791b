from contextlib import closing

import numpy as np
import pytest
from numpy.random import SeedSequence
from scored_trials import GAMBLE, GOAL1, steady_policy

from rl_pareto.envs.registry import resolve
from rl_pareto.evaluation import episodes
from rl_pareto.evaluation.episodes import Episodes, Player, run_episodes


@pytest.fixture(params=[1, 50], autouse=True)
def width(request, monkeypatch):
    monkeypatch.setattr(episodes, "block_size", lambda *_: request.param)


def test_short_episodes_are_not_favoured():
    played = run_episodes(steady_policy(0.5), resolve(GAMBLE), 420, SeedSequence(0))
    assert len(played) == 420
    assert played.lengths.mean() == pytest.approx(5, abs=0.5)
    assert played.returns == pytest.approx(0.5 * played.lengths)
    assert played.costs == pytest.approx(0.25 * played.lengths)


def test_the_policys_noise_is_part_of_its_cost():
    played = run_episodes(steady_policy(0, std=0.2), resolve(GAMBLE), 300, SeedSequence(0))
    assert played.costs.sum() / played.lengths.sum() == pytest.approx(0.04, rel=0.1)


def test_an_episode_depends_on_its_seed_and_number_alone():
    policy, seed = steady_policy(0, std=0.3), SeedSequence(1)
    whole = run_episodes(policy, resolve(GAMBLE), 120, seed)
    with closing(Player(resolve(GAMBLE))) as player:
        other = player.play(policy, SeedSequence(2), 120)
        parts = [player.play(policy, seed, stop, start) for start, stop in [(7, 120), (0, 7)]]
    assert Episodes.join(parts[::-1]).to_json() == whole.to_json()
    assert len(np.unique([whole.returns, other.returns])) == 240


def test_the_fast_engine_plays_whole_reproducible_episodes():
    policy = steady_policy(0.3, std=0.5, obs_size=60, actions=2)
    more, fewer = (run_episodes(policy, resolve(GOAL1), n, SeedSequence(0)) for n in (3, 2))
    assert more.lengths.tolist() == [1000] * 3
    assert len(set(more.returns)) == 3
    assert more[:2].to_json() == fewer.to_json()
