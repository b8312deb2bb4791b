"""The Algorithm that all methods share: sample, tell the combiner, update, report one row."""

import sys
import traceback
import warnings
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import cache
from operator import methodcaller
from typing import Any

import numpy as np
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import COMPONENT_LEARNER_GROUP
from ray.rllib.utils import metrics as keys
from threadpoolctl import ThreadpoolController

from rl_pareto.algorithms import method
from rl_pareto.envs.checks import try_out
from rl_pareto.envs.registry import known_ids
from rl_pareto.evaluation.episodes import run_episodes
from rl_pareto.evaluation.rules import Tested, better_of, score_rule
from rl_pareto.evaluation.scores import Evidence
from rl_pareto.evaluation.selection import choose_and_test
from rl_pareto.learning import imitation
from rl_pareto.learning.batch import Rollout
from rl_pareto.learning.monitor import Monitor
from rl_pareto.learning.state import Arrays, Slots, load, nest, save, unnest
from rl_pareto.maths.totals import mean_totals
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.ray_internals import AlgorithmInternals
from rl_pareto.rllib import callbacks
from rl_pareto.seeds import Stream
from rl_pareto.store.migrations import upgraded_snapshot
from rl_pareto.user_code.watchdog import UserCodeError, watching

SNAPSHOT_VERSION = 2
_CANDIDATE_GAP = 0.025  # The share of training between candidates for the final policy.

_thread_pools = cache(ThreadpoolController)


def _one_thread() -> Any:
    """Threads slow matrices this small, and would change the order of their sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


class ConstrainedAlgorithm(AlgorithmInternals, Algorithm):  # type: ignore[misc]
    config: Any
    metrics: Any
    learner_group: Any
    env_runner_group: Any
    _policy: Policy

    def setup(self, config: Any) -> None:
        if self.config.repeatable is None:
            spec = self.config.env_spec
            is_known = spec.id in known_ids() and spec.costs == ("cost",)
            reason = None if is_known else try_out(spec).unrepeatable
            vars(self.config)["repeatable"] = reason is None
            if reason:
                warnings.warn(reason, stacklevel=1)
        super().setup(config)
        self.settings = self.config.settings
        self.monitor = Monitor(self.config.cost_limit, self.config.total_steps, self.settings)
        self.steps, self.cost_spent, self._candidates_due = 0, 0.0, 0
        self._candidates: list[Policy] = []
        self._critics_only_until = 0
        self.rule: Rule | None = None
        """One that training began from, and that the final policy must beat."""
        self._fetch_policy()
        self._policy.portable()  # A network that cannot be saved is refused now.

    def training_step(self) -> None:
        s, finished, diagnostics = self.settings, [], []
        with _one_thread():
            for index in range(s.rollouts_per_iteration):
                rollout, ended = self._sample()
                finished.append(ended)
                last = index == s.rollouts_per_iteration - 1 or self._done
                result = self.learner_group.update(
                    batches=[rollout] * s.num_learners or None,
                    batch=None if s.num_learners else rollout,
                    steps=self.steps,
                    episode_stats=self.monitor.take_stats(self.steps) if last else None,
                    critics_only=self.steps <= self._critics_only_until,
                )[0]
                self._policy = result["policy"]
                diagnostics += result["diagnostics"]
                self._keep_candidate()
                if last:
                    break
        self._curve = self._row(np.concatenate(finished), diagnostics)
        self._gather_logged()

    def _sample(self, how: str = "sample", **more: Any) -> tuple[Rollout, np.ndarray]:
        policy, anchors = self._policy, self.monitor.anchors
        samples = self._on_runners(methodcaller(how, policy=policy, anchors=anchors, **more))
        rollouts, episodes, largest, running, spent = zip(*samples, strict=True)
        rollout, finished = Rollout.join(list(rollouts)), np.concatenate(episodes)
        self.steps += rollout.steps
        self.cost_spent += sum(spent)
        self.monitor.add(finished, np.max(largest, axis=0))
        self._running = np.concatenate(running)
        return rollout, finished

    def _gather_logged(self) -> None:
        """Whatever a user's callbacks or Learner gave to their MetricsLoggers."""
        config = self.config
        if callbacks.overridden(config, callbacks.EPISODE_HOOKS):
            logged = self._on_runners(lambda runner: runner.metrics.reduce())
            self.metrics.aggregate(logged, key=keys.ENV_RUNNER_RESULTS)
        if config.learner_class is not config.default_learner:
            logged = self._on_learners(lambda learner: learner.metrics.reduce())
            self.metrics.aggregate(logged, key=keys.LEARNER_RESULTS)

    def _row(self, episodes: np.ndarray, diagnostics: list[dict[str, float]]) -> dict[str, float]:
        """Plain means over this iteration alone; NaN where there was nothing to average."""
        means = mean_totals(episodes)
        row = {
            "steps": self.steps,
            "return": means["reward"],
            "cost": means["cost"],
            "episodes": len(episodes),
            "length": means["length"],
            "cost_spent": self.cost_spent,
            "discounted_cost": means["discounted_cost"],
            "cost_target": self.monitor.targets[0],
        }
        limits = self.monitor.limits
        for k, own in enumerate(() if limits.is_plain else limits):
            value = own.terms(episodes["cost"][:, k]).mean() if len(episodes) else np.nan
            row |= {
                f"{own.kind}/{own.name}": float(value),
                f"target/{own.name}": self.monitor.targets[k],
            }
        for name in dict.fromkeys(name for stats in diagnostics for name in stats):
            values = [float(stats[name]) for stats in diagnostics if name in stats]
            values = [value for value in values if not np.isnan(value)]
            row[name] = sum(values) / len(values) if values else np.nan
        return row

    def step(self) -> dict[str, Any]:
        """Adds the row past RLlib's MetricsLogger, which would smooth it and skip its gaps."""
        result, row, recent = super().step(), self._curve, self.monitor.recent
        # Tune's schedulers need a number every time: the latest episodes', even unfinished ones'.
        count = int(row["episodes"]) or self.monitor.aim.cost_window
        means = mean_totals(recent[-count:] if len(recent) else self._running)
        scores = {
            keys.EPISODE_RETURN_MEAN: means["reward"],
            "episode_cost_mean": means["cost"],
            keys.EPISODE_LEN_MEAN: means["length"],
            keys.NUM_EPISODES: row["episodes"],
        }
        result |= scores | {"return": means["reward"], "cost": means["cost"]}
        runners = scores | {keys.NUM_ENV_STEPS_SAMPLED_LIFETIME: row["steps"]}
        result[keys.ENV_RUNNER_RESULTS] = result.get(keys.ENV_RUNNER_RESULTS, {}) | runners
        result[keys.NUM_ENV_STEPS_SAMPLED_LIFETIME] = result["timesteps_total"] = row["steps"]
        return result | {"curve": row, "done": self._done}

    @property
    def _done(self) -> bool:
        return bool(self.steps >= self.config.total_steps)

    def _keep_candidate(self) -> None:
        if "candidates" not in self.settings:
            return
        span = _CANDIDATE_GAP * self.settings.candidates
        left = (1 - self.steps / self.config.total_steps) / span
        due = min(int((1 - left) * self.settings.candidates), self.settings.candidates - 1)
        if due > self._candidates_due:
            self._candidates_due = due
            self._candidates.append(self._policy)

    def policy(self) -> Policy:
        """The policy as it stands."""
        return self._policy

    def candidates(self) -> list[Policy]:
        """The policies to choose the final one from, oldest first; the last is the current one."""
        return [*(p for p in self._candidates if p.steps < self._policy.steps), self._policy]

    def final_policy(self) -> Tested:
        """The best candidate that holds the limit, and the record of its test."""
        config, monitor = self.config, self.monitor
        if self._done and config.env_spec.engine == "gymnasium":
            self._on_runners(lambda runner: runner.stop())  # Some simulators allow only one copy.
        with _one_thread():
            policy, test = choose_and_test(
                self.candidates(),
                config.env_spec,
                config.cost_limit,
                config.seed,
                validation_episodes=monitor.validation_episodes,
                test_sizes=monitor.test_sizes,
                evidence=Evidence(monitor.largest_costs, config.repeatable),
            )
        if test["verdict"] == "infeasible" and method(config.method).constrained:
            saturated = self._on_learners(lambda learner: learner.combiner.saturated())[0]
            test["advice"] = monitor.explain_miss(
                [own["verdict"] == "infeasible" for own in test["constraints"]], saturated
            )
        if not self.rule:
            return policy, test
        about = config.limits, config.seed, config.total_steps, monitor.test, config.repeatable
        return better_of((policy, test), (self.rule, score_rule(self.rule, *about)))

    def start_from(self, start: Policy | Rule | Callable[[Any], Any]) -> None:
        """Begin with another run's actor and normaliser, or by imitating a rule.

        The actor then waits for the critics: advantages from untrained ones would ruin it.
        """
        if isinstance(start, Policy):
            self._on_learners(lambda learner: learner.networks.start_from(start))
            self._fetch_policy()
        else:
            spec = self.config.env_spec
            self.rule = start if isinstance(start, Rule) else Rule(repr(start), spec, start)
            self._imitate()
        self._critics_only_until = self.steps + imitation.warm_up_steps(self.config.total_steps)

    def _imitate(self) -> None:
        """The rule plays the first round, and corrects the policy in the others."""
        lessons = []
        steps = imitation.round_steps(self.config.total_steps, self._policy.obs_size)
        with _one_thread():
            for index in range(imitation.ROUNDS):
                end = self.steps + steps
                while self.steps < end:
                    lesson = self._sample("sample_lesson", rule=self.rule, rule_leads=not index)
                    lessons.append(lesson[0])
                is_last = index == imitation.ROUNDS - 1
                self._on_learners(methodcaller("imitate", Rollout.join(lessons), is_last))
                self._fetch_policy()

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Mean return and cost of the current policy, over held-out episodes."""
        about = {"algorithm": self, "metrics_logger": self.metrics}
        callbacks.call("on_evaluate_start", self.config, self.callbacks, **about)
        seed = Stream.INSPECTION.of(self.config.seed)
        count = self.monitor.test_episodes
        episodes = run_episodes(self._policy, self.config.env_spec, count, seed)
        scores = {
            keys.EPISODE_RETURN_MEAN: float(episodes.returns.mean()),
            "episode_cost_mean": float(episodes.by_cost[0].mean()),
            keys.NUM_EPISODES: count,
        }
        result = {keys.ENV_RUNNER_RESULTS: scores}
        callbacks.call(
            "on_evaluate_end", self.config, self.callbacks, evaluation_metrics=result, **about
        )
        return result

    def get_module(self, module_id: Any = None) -> Any:
        """A copy of the RLModule as it stands."""
        spaces = self.spaces or {}
        spec = self.config.get_rl_module_spec(spaces=spaces)
        module = spec.build()
        module.set_state(self._on_learners(lambda learner: learner.networks.get_state())[0])
        return module

    def _slots(self) -> Slots:
        own = {"steps": "steps", "cost_spent": "cost_spent", "candidates": "_candidates_due"}
        own |= {"critics_only_until": "_critics_only_until"}
        return {key: (self, name) for key, name in own.items()} | self.monitor.slots()

    def snapshot(self) -> Arrays:
        """Everything that decides the rest of the run but `replay_blocks`, as plain arrays."""
        arrays = {"version": np.array(SNAPSHOT_VERSION), "iteration": np.array(self.iteration)}
        arrays |= save(self._slots())
        arrays |= nest("learner", self._on_learners(lambda learner: save(learner.slots()))[0])
        for index, state in enumerate(self._on_runners(lambda r: r.sampler.get_state())):
            arrays |= nest(f"runner{index}", state)
        for index, policy in enumerate(self._candidates):
            arrays |= nest(f"candidate{index}", _candidate_arrays(policy))
        return arrays

    def replay_blocks(self, known: Container[int] = ()) -> dict[int, np.ndarray | None]:
        """An off-policy method's buffer, in blocks that never change; None for a known one."""
        return self._on_learners(methodcaller("replay_blocks", known))[0]

    def load_snapshot(self, arrays: Arrays, blocks: Iterable[tuple[int, np.ndarray]] = ()) -> None:
        if arrays["version"] > SNAPSHOT_VERSION:
            raise ValueError("This checkpoint was saved by a newer rl_pareto: upgrade to open it.")
        arrays = upgraded_snapshot(arrays, self.config.method)
        self.set_iteration(int(arrays["iteration"]))
        load(self._slots(), arrays)
        self._on_learners(lambda learner: load(learner.slots(), unnest("learner", arrays)))
        for block in blocks:
            self._on_learners(methodcaller("load_replay_block", *block))
        self._on_runners(
            lambda r: r.sampler.set_state(unnest(f"runner{max(r.worker_index - 1, 0)}", arrays))
        )
        saved = (unnest(f"candidate{index}", arrays) for index in range(self._candidates_due))
        self._fetch_policy()
        self._candidates = [_candidate(own, self._policy) for own in saved if own]

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        if components is None:
            return {"snapshot": self.snapshot(), "replay": self.replay_blocks()}
        return super().get_state(components, **kwargs)

    def set_state(self, state: dict[str, Any]) -> None:
        if "snapshot" in state:
            self.load_snapshot(state["snapshot"], state.get("replay", {}).items())
        else:
            super().set_state(state)
            self._fetch_policy()

    def get_checkpointable_components(self) -> list[tuple[str, Any]]:
        """The snapshot holds everything; this also writes the RLModule where RLlib's tools look."""
        return [(COMPONENT_LEARNER_GROUP, self.learner_group)]

    def _fetch_policy(self) -> None:
        steps = self.steps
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


def _candidate_arrays(policy: Policy) -> Arrays:
    """A torch network is saved by its parameters: tracing it each time would be slow."""
    graph = {"params": policy.graph.params} if policy.graph else {}
    return replace(policy, graph=None).to_arrays() | graph


def _candidate(arrays: Arrays, like: Policy) -> Policy:
    graph = like.graph and replace(like.graph, params=arrays["params"])
    return replace(Policy.from_arrays(arrays), graph=graph)


def _raise_errors(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results
