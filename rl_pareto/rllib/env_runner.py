"""An EnvRunner around the columnar sampler. The policy travels with each call."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES, INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner

from rl_pareto.envs.catalogue import make_batch
from rl_pareto.results.policy import Policy
from rl_pareto.rllib.sampler import Sample, Sampler


class ColumnarEnvRunner(EnvRunner):
    config: Any

    @cached_property
    def sampler(self) -> Sampler:
        """Built on first use: beside remote runners, the local one never needs its own."""
        envs = make_batch(self.config.env_spec, self.config.num_envs_per_env_runner)
        seed = self.config.stream("runner", self.worker_index or 0)
        return Sampler(envs, seed, self.config.settings)

    def sample(self, *, policy: Policy) -> Sample:  # type: ignore[override]
        return self.sampler.sample(policy)

    def assert_healthy(self) -> None:
        """A failure shows in the call that meets it, with its cause."""

    def get_spaces(self) -> dict[str, Any]:
        envs = self.sampler.envs
        spaces = Box(-np.inf, np.inf, (envs.obs_size,), np.float32), envs.action_space
        return dict.fromkeys((INPUT_ENV_SPACES, INPUT_ENV_SINGLE_SPACES, DEFAULT_MODULE_ID), spaces)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """RLlib syncs weights and connectors through this pair; the runner holds neither."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        pass

    def stop(self) -> None:
        if "sampler" in vars(self):
            vars(self).pop("sampler").envs.close()
