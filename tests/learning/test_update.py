from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from parts import learner, settings

from rl_pareto import ControlLearner, EpisodeStats
from rl_pareto.learning.advantages import estimate
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.critics import Critics
from rl_pareto.learning.debiasing import Debiasing
from rl_pareto.learning.monitor import Monitor
from rl_pareto.learning.normaliser import Normaliser
from rl_pareto.maths.totals import totals_type

SAFE = EpisodeStats(mean_return=0, cost=1, length=1, target=25, steps=100)
both_rules = pytest.mark.parametrize("name", ["control", "cpo"])


def small(name="control", **changes):
    sizes = {"hidden": 8, "critic_hidden": 8, "bootstrap_truncation": True}
    sizes |= {"critic_recalls_start": False}
    return learner(Discrete(2), name=name, **sizes | changes)


def update(learner, rollout):
    """How far the actor moved, and the diagnostics."""
    before = learner.actor.network.params.copy()
    result = learner.update(
        training_data=SimpleNamespace(batch=rollout), steps=100, episode_stats=SAFE
    )
    stats = {key: value for row in result["diagnostics"] for key, value in row.items()}
    return learner.actor.network.params - before, stats


def totals(*costs):
    return np.array([(0, cost, 5, 0) for cost in costs], totals_type())


def random_rollout(actions, size=3):
    rng, never = np.random.default_rng(0), np.zeros((20, 10), bool)
    actions.seed(0)
    taken = np.array([[actions.sample() for _ in row] for row in never])
    obs, elapsed = rng.standard_normal((21, 10, size), np.float32), np.indices(never.shape)[0]
    return Rollout(obs, taken, rng.random((20, 10, 2)), elapsed, never, never, never, obs[0, :0])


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
        ~ended,
        obs[1:][cut],
    )


@pytest.mark.parametrize("shared_critic", [True, False])
@pytest.mark.parametrize(("time_limit", "horizon"), [(True, 2), (False, 1)])
def test_only_cut_episodes_bootstrap_for_reward_and_cost(time_limit, horizon, shared_critic):
    own = small(gamma=0.5, critic_lr=0.025, critic_epochs=20, shared_critic=shared_critic)
    for _ in range(200):
        update(own, one_step_episodes(time_limit=time_limit))

    values = own.model.critics(np.zeros((1, 1), np.float32))[0]

    assert values == pytest.approx([horizon, 3 * horizon], rel=0.01)


def test_a_cut_episode_takes_its_value_from_its_own_last_observation(monkeypatch):
    monkeypatch.setattr(Critics, "__call__", lambda _, obs: np.tile(obs, 2).astype(float))
    rollout = one_step_episodes(time_limit=True, outcome=(0.0, 0.0))
    rollout = rollout._replace(cut_obs=np.arange(100, dtype=np.float32)[:, None])

    estimates = estimate(small(gamma=1).model, rollout, None)
    advantages = estimates.targets - estimates.values

    assert advantages.T.tolist() == [list(range(100))] * 2


@both_rules
def test_a_non_finite_gradient_stops_training_before_it_is_applied(name):
    own = small(name)
    before = own.actor.network.params.copy()

    with pytest.raises(FloatingPointError, match="gradient is not finite"):
        update(own, one_step_episodes(time_limit=False, outcome=(np.nan, 1.0)))

    assert (own.actor.network.params == before).all()


def test_the_line_search_keeps_the_policy_when_no_step_is_acceptable(monkeypatch):
    own, rollout = small("cpo"), one_step_episodes(time_limit=False)
    monkeypatch.setattr(type(own.combiner), "accepts", lambda *_: False)
    rollout.outcomes[..., 0] = rollout.actions

    moved, stats = update(own, rollout)

    assert stats["accepted_step"] == 0 and not moved.any()


@both_rules
@pytest.mark.parametrize("actions", [Box(-1, 1, (2,)), Discrete(3)])
def test_a_torch_network_takes_the_compiled_ones_update(name, actions):
    both = {"entropy_coeff": 0.1} | ({"cg_iterations": 50} if name == "cpo" else {})
    compiled = learner(actions, (3,), name, hidden=8, **both)
    twin = learner(actions, (3,), name, network="own_parts:Twin", **both)
    compiled.actor.network.params[:] = twin.actor.network.params
    compiled.model.critics.networks[0].params[:] = twin.model.critics.networks[0].params

    ours, theirs = (update(own, random_rollout(actions))[0] for own in (compiled, twin))

    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(ours)


@pytest.mark.parametrize("network", ["gru", "own_parts:Lstm"])
def test_training_unrolls_a_memory_as_acting_did(network):
    own = learner(
        Discrete(2), (3,), network=network, sequence_length=4, normalise_observations=False
    )
    own.actor.network.params += np.random.default_rng(0).normal(
        0, 0.2, own.actor.network.params.shape
    )
    policy, rollout = own.networks.policy(), random_rollout(Discrete(2))
    elapsed = (rollout.elapsed + np.arange(10)) % 7
    states, outputs = np.zeros((21, 10, policy.state_size), np.float32), []
    for t in range(20):
        states[t, elapsed[t] == 0] = 0
        acted, states[t + 1] = policy.forward(rollout.obs[t], states[t])
        outputs.append(acted)
    rollout = rollout._replace(obs=np.dstack([rollout.obs, states]), elapsed=elapsed)

    batch = estimate(own.model, rollout, None).batch
    rows, _ = own.shard.sample(batch.groups, 50, own.rng)

    expected = np.concatenate(outputs)[rows]
    np.testing.assert_allclose(own.actor.policy(batch.take(rows, 0)).logits, expected, atol=1e-5)


@both_rules
def test_an_entropy_bonus_widens_the_noise(name):
    actions = Box(-1, 1, (2,))
    plain, bonus = (
        update(learner(actions, (3,), name, entropy_coeff=coeff), random_rollout(actions))[0][-2:]
        for coeff in (0, 10)
    )
    assert (bonus > np.maximum(plain, 0)).all()


class Reversed(ControlLearner):
    def compute_loss_for_module(self, **arguments):
        return -super().compute_loss_for_module(**arguments)


class Decayed(ControlLearner):
    def compute_loss_for_module(self, **arguments):
        return super().compute_loss_for_module(**arguments) + 100 * self.actor.parameter.norm()


class Scalar(ControlLearner):
    def compute_loss_for_module(self, *, fwd_out, batch, **_):
        return torch.nn.functional.cross_entropy(fwd_out["action_dist_inputs"], batch["actions"])


class Swapped(ControlLearner):
    def compute_gradients(self, losses):
        return {key: rows.flip(0) for key, rows in super().compute_gradients(losses).items()}


class Summed(ControlLearner):
    def postprocess_gradients(self, gradients):
        return {key: rows[0] for key, rows in gradients.items()}


class Frozen(ControlLearner):
    def apply_gradients(self, gradients):
        pass


@pytest.mark.parametrize("kind", [Reversed, Decayed, Scalar, Swapped, Summed, Frozen])
def test_overriding_any_of_the_learners_hooks_changes_the_step(kind):
    usual, changed = (
        update(
            learner(Discrete(2), (3,), learner_class=own, initial_threshold=0.5),
            random_rollout(Discrete(2)),
        )[0]
        for own in (None, kind)
    )
    assert np.linalg.norm(changed - usual) > 0.1 * np.linalg.norm(usual)
    assert changed.any() == (kind is not Frozen)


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
    monitor = Monitor(10, 1000, settings(cost_window=2, cost_margin=0))
    monitor.add(totals(100, 2))
    assert monitor.take_stats(0).cost == 51
    monitor.add(totals())
    assert monitor.take_stats(0) is None
    monitor.add(totals(4))
    topped_up = monitor.take_stats(0)
    assert (topped_up.cost, topped_up.fresh) == (3, 0.5)


@pytest.mark.parametrize(
    ("costs", "saturated", "advice"),
    [
        ([30] * 20, True, "no longer fell"),
        ([30] * 20, False, "before the method pushed fully"),
        (range(60, 40, -1), True, "still falling"),
        ([*range(60, 45, -1), *[45] * 5], True, "still falling"),
    ],
)
def test_a_missed_limit_is_explained_by_the_end_of_training(costs, saturated, advice):
    monitor = Monitor(10, 1000, settings(cost_window=1))
    for rollout, cost in enumerate(costs, 1):
        monitor.add(totals(cost))
        monitor.take_stats(50 * rollout)
    assert advice in monitor.explain_miss([True], saturated)


@pytest.mark.parametrize(("bias", "low", "high"), [(0.0, 0, 0.5), (0.2, 0.9, 1)])
def test_only_a_correction_that_lasts_is_followed(bias, low, high):
    model, rng = small().model, np.random.default_rng(0)
    debiasing, batch = Debiasing(), estimate(model, random_rollout(Discrete(2), 1), None).batch
    for _ in range(200):
        corrections = bias * (2 * batch.columns["actions"] - 1) + rng.normal(size=len(batch))
        debiasing.measure(model.actor, batch, corrections)
    assert low <= debiasing.share(10 if not bias else 50) <= high


def test_the_critics_recall_how_each_episode_began_across_rollouts():
    model = small(critic_recalls_start=True).model
    obs = np.float32([10, 11, 12, 13, 14, 15, 16])[:, None, None]
    elapsed = np.array([0, 1, 0, 1, 2, 0, 1])[:, None]
    assert model.first_seen(obs[:4], elapsed[:4]).ravel().tolist() == [10, 10, 12, 12]
    assert model.first_seen(obs[3:], elapsed[3:]).ravel().tolist() == [12, 12, 15, 15]
