import numpy as np
import pytest
from gymnasium.spaces import Discrete

from rl_pareto.algorithms import METHODS
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.critics import Critics
from rl_pareto.learning.model import Model
from rl_pareto.learning.monitor import Monitor
from rl_pareto.learning.normaliser import Normaliser
from rl_pareto.learning.step_rules import ClippedAdam, TrustRegion
from rl_pareto.learning.advantages import Trainer
from rl_pareto.settings import Settings


def make_trainer(name="control", rule=ClippedAdam, **changes):
    settings, rng = Settings(hidden=8, critic_hidden=8, **changes), np.random.default_rng(0)
    return Trainer(
        Model(1, Discrete(2), settings, rng),
        METHODS[name].combiner(settings),
        rule(),
        rng,
        settings,
    )


def one_step_episodes(*, time_limit, outcome=(1.0, 3.0)):
    ended, obs = np.ones((10, 10), bool), np.zeros((11, 10, 1), np.float32)
    cut = ended & time_limit
    actions = np.random.default_rng(0).integers(2, size=ended.shape)
    return Rollout(
        obs,
        actions,
        np.tile(outcome, (10, 10, 1)),
        np.zeros((10, 10)),
        ended & ~cut,
        cut,
        obs[1:][cut],
    )


@pytest.mark.parametrize("shared_critic", [True, False])
@pytest.mark.parametrize(("time_limit", "horizon"), [(True, 2), (False, 1)])
def test_only_cut_episodes_bootstrap_for_reward_and_cost(time_limit, horizon, shared_critic):
    trainer = make_trainer(gamma=0.5, critic_lr=0.05, critic_epochs=20, shared_critic=shared_critic)
    for _ in range(200):
        trainer.update(one_step_episodes(time_limit=time_limit), 0.5)

    values = trainer.model.critics(np.zeros((1, 1), np.float32))[0]

    assert values == pytest.approx([horizon, 3 * horizon], rel=0.01)


def test_a_cut_episode_takes_its_value_from_its_own_last_observation(monkeypatch):
    monkeypatch.setattr(Critics, "__call__", lambda _, obs: np.tile(obs, 2).astype(float))
    trainer = make_trainer(gamma=1)
    rollout = one_step_episodes(time_limit=True, outcome=(0.0, 0.0))
    rollout = rollout._replace(cut_obs=np.arange(100, dtype=np.float32)[:, None])

    advantages, _ = trainer.estimate(rollout, rollout.obs.reshape(-1, 1))

    assert advantages.T.tolist() == [list(range(100))] * 2


@pytest.mark.parametrize("rule", [ClippedAdam, TrustRegion])
def test_a_non_finite_gradient_stops_training_before_it_is_applied(rule):
    trainer = make_trainer(rule=rule)
    before = trainer.model.actor.network.params.copy()

    with pytest.raises(FloatingPointError, match="gradient is not finite"):
        trainer.update(one_step_episodes(time_limit=False, outcome=(np.nan, 1.0)), 0)

    assert (trainer.model.actor.network.params == before).all()


def test_the_line_search_keeps_the_policy_when_no_step_is_acceptable():
    trainer = make_trainer("trpo", TrustRegion)
    trainer.combiner.accepts = lambda gains, weights: False
    rollout = one_step_episodes(time_limit=False)
    rollout.outcomes[..., 0] = rollout.actions
    before = trainer.model.actor.network.params.copy()

    stats = trainer.update(rollout, 0)[0]

    assert stats["accepted_step"] == 0
    assert (trainer.model.actor.network.params == before).all()


def test_joined_rollouts_keep_each_cut_with_its_observation():
    def part(cut, labels):
        return one_step_episodes(time_limit=True)._replace(
            cut=np.array(cut), cut_obs=np.array(labels)
        )

    joined = Rollout.join([part([[False], [True]], [10]), part([[True], [True]], [1, 11])])

    assert joined.cut_obs.tolist() == [10 * t + env for t, env in np.argwhere(joined.cut)]


def test_normaliser_tracks_moments_in_any_units():
    rng, normaliser = np.random.default_rng(0), Normaliser(3)
    obs = (rng.normal(5, 1, (900, 1)) * [1e-4, 1e4, 0]).astype(np.float32)
    for part in np.split(obs, [100, 500]):
        normaliser.update(part)

    assert normaliser.mean == pytest.approx(obs.mean(0), rel=1e-4)
    assert normaliser.variance == pytest.approx(obs.var(0), rel=1e-4)
    assert normaliser(obs)[:, 0] == pytest.approx(normaliser(obs)[:, 1], abs=1e-4)
    assert not normaliser(obs)[:, 2].any()


def test_the_combiner_hears_nothing_until_an_episode_ends():
    monitor = Monitor(10, 1000, Settings(cost_window=2, cost_margin=0))
    monitor.add(np.array([[0, 100, 5, 0], [0, 2, 5, 0]]))
    assert monitor.take_stats(0).cost == 51
    monitor.add(np.empty((0, 4)))
    assert monitor.take_stats(0) is None
    monitor.add(np.array([[0, 4, 5, 0]]))
    topped_up = monitor.take_stats(0)
    assert (topped_up.cost, topped_up.fresh) == (3, 0.5)


@pytest.mark.parametrize(
    ("costs", "saturated", "advice"),
    [
        ([30] * 20, True, "no longer fell"),
        ([30] * 20, False, "before the method pushed fully"),
        (range(60, 40, -1), True, "still falling"),
    ],
)
def test_a_missed_limit_is_explained_by_the_end_of_training(costs, saturated, advice):
    monitor = Monitor(10, 1000, Settings(cost_window=1))
    for cost in costs:
        monitor.add(np.array([[0, cost, 5, 0]]))
        monitor.take_stats(900)
    assert advice in monitor.explain_miss(saturated)
