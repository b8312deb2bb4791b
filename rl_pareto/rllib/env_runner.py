"""An EnvRunner around the columnar sampler. The policy travels with each call."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES, INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils import force_list

from rl_pareto.envs.batch import shape_of
from rl_pareto.envs.registry import make_batch
from rl_pareto.learning.imitation import Lesson
from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.rllib import callbacks
from rl_pareto.rllib.sampler import Sample, Sampler
from rl_pareto.seeds import Stream


class ColumnarEnvRunner(EnvRunner):
    config: Any

    @cached_property
    def sampler(self) -> Sampler:
        """Built on first use: beside remote runners, the local one never needs its own."""
        config, spec = self.config, self.config.env_spec
        if spec.creator:
            context: Any = spec.kwargs
            context.worker_index, context.num_workers = self.worker_index or 0, self.num_workers
        envs = make_batch(spec, config.num_envs_per_env_runner)
        sampler = Sampler(
            envs,
            Stream.RUNNER.of(config.seed, self.worker_index or 0),
            config.settings,
            config.limits,
        )
        objects = [kind() for kind in force_list(config.callbacks_class)]
        about = {"env_runner": self, "metrics_logger": self.metrics, "env": envs}
        callbacks.call("on_environment_created", config, objects, env_context=spec.kwargs, **about)
        if callbacks.overridden(config, callbacks.EPISODE_HOOKS):
            sampler.callbacks = callbacks.EpisodeCallbacks(self, objects, envs)
        return sampler

    def sample(self, *, policy: Policy, anchors: list[float]) -> Sample:  # type: ignore[override]
        return self.sampler.sample(policy, anchors)

    def sample_lesson(
        self, *, policy: Policy, anchors: list[float], rule: Rule, rule_leads: bool
    ) -> Sample:
        """A rollout whose actions are those that the rule would have taken."""
        lesson: Any = Lesson(policy, rule.within(self.sampler.envs), rule_leads)
        sample = self.sampler.sample(lesson, anchors)
        return sample._replace(rollout=lesson.marked(sample.rollout))

    def assert_healthy(self) -> None:
        """A failure shows in the call that meets it, with its cause."""

    def get_spaces(self) -> dict[str, Any]:
        envs = self.sampler.envs
        spaces = Box(-np.inf, np.inf, shape_of(envs), np.float32), envs.action_space
        return dict.fromkeys((INPUT_ENV_SPACES, INPUT_ENV_SINGLE_SPACES, DEFAULT_MODULE_ID), spaces)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """RLlib syncs weights and connectors through this pair; the runner holds neither."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        pass

    def stop(self) -> None:
        if "sampler" in vars(self):
            vars(self).pop("sampler").envs.close()
