"""What an RLlib user does by habit either works or is refused."""

import math
from pathlib import Path

import numpy as np
import pytest
from known_optima import Effort
from ray import tune
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.tune.schedulers import ASHAScheduler

import rl_pareto
from rl_pareto import ControlConfig, ControlLearner

pytestmark = pytest.mark.usefixtures("ray_session")
EXPECTED = {
    "return": -10.88,
    "kl": 4.359e-05,
    "std": 0.6029,
    "reward_explained": 0.0005116,
    "threshold": 0.945,
}


def effort():
    return (
        ControlConfig()
        .environment("known_optima:Effort-v0")
        .training(repeatable=True)
        .debugging(seed=0)
    )


class Configured(Effort):
    def __init__(self, config):
        super().__init__(fee=config["fee"] + 0 * config.worker_index)


@pytest.mark.parametrize("env", ["registered", Configured, Effort, "known_optima:Effort"])
def test_an_environment_may_be_a_class_or_a_creator(env):
    tune.register_env("registered", Configured)
    config = effort().environment(env, env_config={"fee": 100, "max_episode_steps": 3})
    algo = config.training(total_steps=1000, test_episodes=2).build_algo()
    result = algo.train()
    assert result["episode_len_mean"] == 3 and 300 < result["cost"] < 348
    assert algo.final_policy()[1]["cost"] > 300


def test_episode_callbacks_see_every_episode_and_can_log():
    seen = []

    class Watcher(RLlibCallback):
        def on_episode_end(self, *, episode, metrics_logger, **kwargs):
            cost = sum(info["cost"] for info in episode.get_infos()[1:])
            seen.append((episode.get_return(), cost, len(episode)))
            metrics_logger.log_value("longest", len(episode), reduce="max")

    counts = dict.fromkeys(["environment_created", "episode_step", "sample_end", "evaluate_end"], 0)
    hooks = {f"on_{k}": lambda k=k, **_: counts.update({k: counts[k] + 1}) for k in counts}
    watched = effort().training(test_episodes=2).callbacks(Watcher, **hooks).build_algo()

    result = watched.train()
    watched.evaluate()

    row = result["curve"]
    assert np.mean(seen, axis=0) == pytest.approx([row["return"], row["cost"], row["length"]])
    assert list(counts.values()) == [1, row["steps"], 1, 1]
    assert result["env_runners"]["longest"] == 10
    np.testing.assert_equal(effort().training(test_episodes=2).build_algo().train()["curve"], row)


class OldStack(RLlibCallback):
    def on_learn_on_batch(self, **kwargs):
        pass


class OwnOptimiser(ControlLearner):
    def configure_optimizers_for_module(self, module_id, config):
        pass


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.env_runners(env_to_module_connector=lambda *_: []), "connector has no effect"),
        (lambda c: c.learners(learner_connector=lambda *_: []), "connector has no effect"),
        (lambda c: c.environment(clip_rewards=True), "clip_rewards has no effect"),
        (lambda c: c.env_runners(explore=False), "explore has no effect"),
        (lambda c: c.rl_module(model_config={"use_lstm": True}), "use network"),
        (lambda c: c.callbacks(OldStack), "on_learn_on_batch"),
        (lambda c: c.learners(learner_class=OwnOptimiser), "configure_optimizers_for_module"),
        (lambda c: c.training(max_kl=0.1), "'max_kl' has no effect on control"),
        (lambda c: c.training(symmetry=False), "'symmetry' has no effect"),
    ],
)
def test_what_would_be_ignored_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        change(effort()).build_algo()


def test_a_scheduler_gets_finite_metrics_before_any_episode_has_ended(tmp_path):
    config = ControlConfig().environment("SafetyPointGoal1-v0").debugging(seed=0)
    config.training(total_steps=1600, num_envs_per_env_runner=1, rollout_fragment_length=100)
    config.training(lr=tune.loguniform(1e-4, 1e-2))
    search = tune.TuneConfig(
        mode="max", metric="episode_return_mean", scheduler=ASHAScheduler(), num_samples=1
    )
    run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)

    grid = tune.Tuner(
        config.algo_class, param_space=config, tune_config=search, run_config=run
    ).fit()

    history = grid.get_best_result().metrics_dataframe
    assert math.isnan(history["curve/return"][0])
    for key in ("episode_return_mean", "episode_cost_mean", "env_runners/episode_return_mean"):
        assert np.isfinite(history[key]).all()


def test_an_rllib_checkpoint_of_format_2_goes_on_as_that_release_did():
    algo = rl_pareto.Control.from_checkpoint(Path(__file__).with_name("format2"))
    row = algo.train()["curve"]
    assert (row["steps"], algo.iteration) == (3600, 3)
    assert {key: row[key] for key in EXPECTED} == pytest.approx(EXPECTED, rel=0.02)
