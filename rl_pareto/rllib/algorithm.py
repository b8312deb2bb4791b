"""The Algorithm that all methods share: sample, tell the combiner, update, report one row."""

import sys
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import COMPONENT_LEARNER_GROUP
from ray.rllib.utils import metrics as keys
from threadpoolctl import ThreadpoolController

from rl_pareto.algorithms import method
from rl_pareto.envs.checks import why_unrepeatable
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.monitor import Monitor
from rl_pareto.learning.state import Arrays, flatten, nest, restore, unnest
from rl_pareto.results.episodes import INSPECTION, run_episodes
from rl_pareto.results.migrations import upgraded_snapshot
from rl_pareto.results.policy import Policy
from rl_pareto.results.scores import Evidence
from rl_pareto.results.selection import choose_and_test
from rl_pareto.user_code.watchdog import UserCodeError, watching

SNAPSHOT_VERSION = 2
_CANDIDATE_GAP = 0.025  # The share of training between candidates for the final policy.

_thread_pools = cache(ThreadpoolController)


def _one_thread() -> Any:
    """Threads slow matrices this small, and would change the order of their sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


@dataclass
class Progress:
    monitor: Monitor
    steps: int = 0
    cost_spent: float = 0.0
    saved: int = 0


class ConstrainedAlgorithm(Algorithm):
    config: Any
    learner_group: Any
    env_runner_group: Any
    _policy: Policy

    def setup(self, config: Any) -> None:
        if self.config.repeatable is None:
            reason = why_unrepeatable(self.config.env_spec)
            vars(self.config)["repeatable"] = reason is None
            if reason:
                warnings.warn(reason, stacklevel=1)
        super().setup(config)
        self.settings = self.config.settings
        self.progress = Progress(
            Monitor(self.config.cost_limit, self.config.total_steps, self.settings)
        )
        self._candidates: list[Policy] = []
        self._fetch_policy()

    def training_step(self) -> None:
        s, progress, monitor = self.settings, self.progress, self.progress.monitor
        finished, diagnostics = [], []
        with _one_thread():
            for index in range(s.rollouts_per_iteration):
                done_before = progress.steps / self.config.total_steps
                rollout, ended = self._sample()
                finished.append(ended)
                last = index == s.rollouts_per_iteration - 1 or self._done
                episodes = monitor.take_stats(progress.steps) if last else None
                result = self.learner_group.update(
                    batches=[rollout] * s.num_learners or None,
                    batch=None if s.num_learners else rollout,
                    progress=done_before,
                    steps=progress.steps,
                    episode_stats=episodes,
                )[0]
                self._policy = result["policy"]
                diagnostics += result["diagnostics"]
                self._keep_candidate()
                if last:
                    break
        self._curve = self._row(np.concatenate(finished), diagnostics)

    def _sample(self) -> tuple[Rollout, np.ndarray]:
        policy = self._policy
        samples = self._on_runners(lambda runner: runner.sample(policy=policy))
        rollouts, episodes, largest = zip(*samples, strict=True)
        rollout, finished = Rollout.join(list(rollouts)), np.concatenate(episodes)
        self.progress.steps += rollout.cut.size
        self.progress.cost_spent += float(rollout.outcomes[..., 1].sum())
        self.progress.monitor.add(finished, max(largest))
        return rollout, finished

    def _row(self, episodes: np.ndarray, diagnostics: list[dict[str, float]]) -> dict[str, float]:
        """Plain means over this iteration alone; NaN where there was nothing to average."""
        means = episodes.mean(0).tolist() if len(episodes) else [np.nan] * 4
        row = {
            "steps": self.progress.steps,
            "return": means[0],
            "cost": means[1],
            "episodes": len(episodes),
            "length": means[2],
            "cost_spent": self.progress.cost_spent,
            "discounted_cost": means[3],
            "cost_target": self.progress.monitor.target,
        }
        for name in dict.fromkeys(name for stats in diagnostics for name in stats):
            values = [float(stats[name]) for stats in diagnostics if name in stats]
            values = [value for value in values if not np.isnan(value)]
            row[name] = sum(values) / len(values) if values else np.nan
        return row

    def step(self) -> dict[str, Any]:
        """Adds the row past RLlib's MetricsLogger, which would smooth it and skip its gaps."""
        result, row = super().step(), self._curve
        result[keys.ENV_RUNNER_RESULTS] = {
            keys.EPISODE_RETURN_MEAN: row["return"],
            "episode_cost_mean": row["cost"],
            keys.EPISODE_LEN_MEAN: row["length"],
            keys.NUM_EPISODES: row["episodes"],
            keys.NUM_ENV_STEPS_SAMPLED_LIFETIME: row["steps"],
        }
        result[keys.NUM_ENV_STEPS_SAMPLED_LIFETIME] = result["timesteps_total"] = row["steps"]
        return result | {"curve": row, "done": self._done}

    @property
    def _done(self) -> bool:
        return bool(self.progress.steps >= self.config.total_steps)

    def _keep_candidate(self) -> None:
        if not method(self.config.method).constrained:
            return
        span = _CANDIDATE_GAP * self.settings.candidates
        left = (1 - self.progress.steps / self.config.total_steps) / span
        due = min(int((1 - left) * self.settings.candidates), self.settings.candidates - 1)
        if due > self.progress.saved:
            self.progress.saved = due
            self._candidates.append(self._policy)

    def policy(self) -> Policy:
        """The policy as it stands."""
        return self._policy

    def candidates(self) -> list[Policy]:
        """The policies to choose the final one from, oldest first; the last is the current one."""
        return [*(p for p in self._candidates if p.steps < self._policy.steps), self._policy]

    def final_policy(self) -> tuple[Policy, dict[str, Any]]:
        """The best candidate that holds the limit, and the record of its test."""
        config, monitor = self.config, self.progress.monitor
        if self._done and config.env_spec.engine == "gymnasium":
            self._on_runners(lambda runner: runner.stop())  # Some simulators allow only one copy.
        with _one_thread():
            policy, test = choose_and_test(
                self.candidates(),
                config.env_spec,
                config.cost_limit,
                config.seed,
                validation_episodes=self.settings.validation_episodes or monitor.test_episodes,
                test_sizes=monitor.test_sizes,
                evidence=Evidence(monitor.largest_cost, config.repeatable),
            )
        if test["verdict"] == "infeasible" and method(config.method).constrained:
            saturated = self._on_learners(lambda learner: learner.trainer.combiner.saturated())[0]
            test["advice"] = monitor.explain_miss(saturated)
        return policy, test

    def start_from(self, policy: Policy) -> None:
        """Begin with another run's actor and normaliser. The critics start afresh."""
        self._on_learners(lambda learner: learner.networks.start_from(policy))
        self._fetch_policy()

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Mean return and cost of the current policy, over held-out episodes."""
        seed = np.random.SeedSequence(self.config.seed, spawn_key=(INSPECTION,))
        count = self.progress.monitor.test_episodes
        episodes = run_episodes(self._policy, self.config.env_spec, count, seed)
        scores = {
            keys.EPISODE_RETURN_MEAN: float(episodes.returns.mean()),
            "episode_cost_mean": float(episodes.costs.mean()),
            keys.NUM_EPISODES: count,
        }
        return {keys.ENV_RUNNER_RESULTS: scores}

    def get_module(self, module_id: Any = None) -> Any:
        """A copy of the RLModule as it stands."""
        spaces = self.spaces or {}
        spec = self.config.get_rl_module_spec(spaces=spaces)
        module = spec.build()
        module.set_state(self._on_learners(lambda learner: learner.networks.get_state())[0])
        return module

    def snapshot(self) -> Arrays:
        """Everything that decides the rest of the run, as arrays that need no pickle."""
        arrays = {"version": np.array(SNAPSHOT_VERSION), "iteration": np.array(self.iteration)}
        arrays |= nest("progress", flatten(self.progress))
        arrays |= nest("trainer", self._on_learners(lambda learner: flatten(learner.trainer))[0])
        for index, state in enumerate(self._on_runners(lambda r: r.sampler.get_state())):
            arrays |= nest(f"runner{index}", state)
        for index, policy in enumerate(self._candidates):
            arrays |= nest(f"candidate{index}", policy.to_arrays())
        return arrays

    def load_snapshot(self, arrays: Arrays) -> None:
        if arrays["version"] > SNAPSHOT_VERSION:
            raise ValueError("This checkpoint was saved by a newer rl_pareto: upgrade to open it.")
        arrays = upgraded_snapshot(arrays)
        self._iteration = int(arrays["iteration"])
        restore(self.progress, unnest("progress", arrays))
        self._on_learners(lambda learner: restore(learner.trainer, unnest("trainer", arrays)))
        self._on_runners(
            lambda r: r.sampler.set_state(unnest(f"runner{max(r.worker_index - 1, 0)}", arrays))
        )
        saved = (unnest(f"candidate{index}", arrays) for index in range(self.progress.saved))
        self._candidates = [Policy.from_arrays(policy) for policy in saved if policy]
        self._fetch_policy()

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        if components is None:
            return {"snapshot": self.snapshot()}
        return super().get_state(components, **kwargs)

    def set_state(self, state: dict[str, Any]) -> None:
        if "snapshot" in state:
            self.load_snapshot(state["snapshot"])
        else:
            super().set_state(state)
            self._fetch_policy()

    def get_checkpointable_components(self) -> list[tuple[str, Any]]:
        """The snapshot holds everything; this also writes the RLModule where RLlib's tools look."""
        return [(COMPONENT_LEARNER_GROUP, self.learner_group)]

    def _setup_logdir(self) -> None:
        if self._storage:  # Outside Tune, RLlib would leave an empty folder in the user's home.
            super()._setup_logdir()

    def _fetch_policy(self) -> None:
        steps = self.progress.steps
        self._policy = self._on_learners(lambda learner: learner.networks.policy(steps))[0]

    def _on_learners(self, call: Callable[[Any], Any]) -> list[Any]:
        return _raise_errors([result.get() for result in self.learner_group.foreach_learner(call)])

    def _on_runners(self, call: Callable[[Any], Any]) -> list[Any]:
        if not self.settings.num_env_runners:
            return [call(self.env_runner_group.local_env_runner)]
        group = self.env_runner_group
        return _raise_errors(group.foreach_env_runner(self._guarded(call), local_env_runner=False))

    def _guarded(self, call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """For another process. RLlib would log an error there, and report only a dead actor."""
        timeout = self.config.timeout

        def guarded(actor: Any) -> Any:
            try:
                with watching((), timeout, sys.__stderr__):
                    return call(actor)
            except Exception as error:
                failure = UserCodeError(f"{type(error).__name__}: {error}")
                failure.add_note(traceback.format_exc())
                return failure

        return guarded


def _raise_errors(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results
