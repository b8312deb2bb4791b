"""The AlgorithmConfig that all methods share. Every field of `Settings` is an attribute of it."""

import difflib
from typing import Any, ClassVar, Literal, Self

import numpy as np
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from rl_pareto.algorithms import settings_for
from rl_pareto.envs.catalogue import EnvSpec, resolve
from rl_pareto.rllib.env_runner import ColumnarEnvRunner
from rl_pareto.rllib.module import ActorAndCritics
from rl_pareto.settings import Settings
from rl_pareto.user_code.watchdog import TIMEOUT

_TRIAL_KEYS = ("cost_limit", "total_steps", "engine", "method", "timeout", "repeatable")
_STREAMS = ("runner", "learner", "weights")
_UNUSED = {
    "train_batch_size": "num_envs_per_env_runner and rollout_fragment_length",
    "_train_batch_size_per_learner": "num_envs_per_env_runner and rollout_fragment_length",
    "evaluation_interval": "Algorithm.evaluate()",
    "_model_config": "hidden, critic_hidden and activation",
}


class ConstrainedConfig(AlgorithmConfig):
    """A setting left at None takes the default of the method and the engine."""

    default_method: ClassVar[str]
    default_algorithm: ClassVar[type]
    default_learner: ClassVar[type]

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or self.default_algorithm)
        self.method = self.default_method
        self.cost_limit = 25.0
        self.total_steps = 10_000_000
        self.engine: str | None = None
        self.timeout = TIMEOUT
        self.repeatable: bool | None = None  # Found by trying the environment, unless given.
        vars(self).update(dict.fromkeys(Settings.model_fields), num_env_runners=0, num_learners=0)
        self.env_runners(env_runner_cls=ColumnarEnvRunner)
        self.restart_failed_env_runners = False  # A restart would silently shrink the batch.
        self.log_sys_usage = False
        self._dont_auto_sync_env_runner_states = True

    def training(self, **values: Any) -> Self:  # type: ignore[override]
        """Set `cost_limit`, `total_steps` (over which step sizes decay), `engine`, any setting."""
        for name in [name for name in values if name in (*Settings.model_fields, *_TRIAL_KEYS)]:
            setattr(self, name, values.pop(name))
        self._refuse_unknown(values)
        return super().training(**values)

    def update_from_dict(self, config_dict: dict[str, Any]) -> Self:
        self._refuse_unknown(config_dict)
        return super().update_from_dict(config_dict)

    def _refuse_unknown(self, values: dict[str, Any]) -> None:
        for name in values:
            known = self._translate_special_keys(name, warn_deprecated=False)
            if not (name.startswith("_") or known in vars(self) or hasattr(type(self), known)):
                nearest = difflib.get_close_matches(
                    name, [*Settings.model_fields, *_TRIAL_KEYS], 1, 0
                )
                raise ValueError(f"There is no setting {name!r}. Did you mean {nearest[0]!r}?")

    @property
    def env_spec(self) -> EnvSpec:
        if not isinstance(self.env, str):
            raise ValueError("Name the environment by its id, as in 'my_module:MyEnv-v0'.")
        return resolve(self.env, self.engine, dict(self.env_config))

    @property
    def settings(self) -> Settings:
        given = {name: vars(self)[name] for name in Settings.model_fields}
        overrides = {name: value for name, value in given.items() if value is not None}
        return settings_for(self.method, self.env_spec, overrides)

    def stream(
        self, use: Literal["runner", "learner", "weights"], index: int = 0
    ) -> np.random.SeedSequence:
        """A random stream that no other use, process or seed shares."""
        return np.random.SeedSequence(self.seed, spawn_key=(0, _STREAMS.index(use), index))

    def validate(self) -> None:
        if self.in_evaluation:  # RLlib's copy for evaluation runners, of which there are none.
            return
        if not (0 <= self.cost_limit < np.inf and 0 < self.total_steps < np.inf):
            raise ValueError("cost_limit must be 0 or more, total_steps above 0, and both finite.")
        stock = vars(AlgorithmConfig())
        for name, instead in _UNUSED.items():
            if vars(self)[name] != stock[name]:
                raise ValueError(f"{name.lstrip('_')} has no effect here: use {instead}.")
        vars(self).update(self.settings)
        if self.seed is None:  # Learners must agree on it.
            vars(self)["seed"] = int(np.random.default_rng().integers(2**31))
        super().validate()

    def get_default_learner_class(self) -> type:
        return self.default_learner

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        spec = self.env_spec
        model_config = {
            "settings": self.settings.model_dump(),
            "point_task": spec.point_task,
            "seed": self.stream("weights").generate_state(4).tolist(),
        }
        return RLModuleSpec(module_class=ActorAndCritics, model_config=model_config)
