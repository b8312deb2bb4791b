"""The AlgorithmConfig that all methods share. Every built-in setting is an attribute of it."""

from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from pydantic_core import to_jsonable_python
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.env_context import EnvContext

from rl_pareto import ray_internals
from rl_pareto.algorithms import method
from rl_pareto.algorithms.resolve import built_in_settings, declared_for, settings_for
from rl_pareto.constraints import CostLimit, Limits
from rl_pareto.envs.registry import EnvSpec, resolve
from rl_pareto.names import did_you_mean
from rl_pareto.rllib import callbacks
from rl_pareto.rllib.env_runner import ColumnarEnvRunner
from rl_pareto.rllib.learner import ConstrainedLearner
from rl_pareto.rllib.module import ActorAndCritics
from rl_pareto.seeds import Stream
from rl_pareto.settings import Settings
from rl_pareto.store.migrations import upgraded_config
from rl_pareto.user_code.watchdog import TIMEOUT

_TRIAL_KEYS = ("cost_limit", "total_steps", "engine", "method", "timeout", "repeatable")
_HONOURED = (
    "algo_class", "env", "env_config", "seed", "log_level", "log_sys_usage",
    "learner_config_dict", "own_settings", "placement_strategy", "num_cpus_for_main_process",
    "custom_resources_for_main_process", "num_cpus_per_env_runner",
    "custom_resources_per_env_runner", "num_cpus_per_learner", "local_gpu_idx",
    "custom_resources_per_learner", "extra_python_environs_for_driver",
    "extra_python_environs_for_worker", "disable_env_checking", "stats_cls_lookup", "policies",
    "policy_mapping_fn", "simple_optimizer", "callbacks_class", "callbacks_on_algorithm_init",
    "callbacks_on_checkpoint_loaded", "callbacks_on_train_result",
    "callbacks_on_evaluate_start", "callbacks_on_evaluate_end",
    "callbacks_on_environment_created",
    *(f"callbacks_{hook}" for hook in callbacks.EPISODE_HOOKS),
)  # fmt: skip
"""RLlib's options that work here, besides the settings. Changing any other is refused."""
_INSTEAD = {
    "train_batch_size": "num_envs_per_env_runner and rollout_fragment_length",
    "evaluation_interval": "Algorithm.evaluate()",
    "model": "network, hidden and activation",
    "rl_module": "network",
    "connector": "a wrapper of the environment, or a network of your own",
    "num_gpus": "num_gpus_per_learner",
}
_UNCALLED = (
    "configure_optimizers",
    "configure_optimizers_for_module",
    "update_from_batch",
    "update_from_episodes",
    *ray_internals.LEARNER_STEPS,
)


class ConstrainedConfig(AlgorithmConfig):
    """A setting left at None takes the default of the method and the environment."""

    default_method: ClassVar[str] = ""
    default_algorithm: ClassVar[type | None] = None
    default_learner: ClassVar[type] = ConstrainedLearner

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or self.default_algorithm)
        self.method = self.default_method
        self.cost_limit: CostLimit = 25.0
        self.total_steps = 10_000_000
        self.engine: str | None = None
        self.timeout = TIMEOUT
        self.repeatable: bool | None = None  # Found by trying the environment, unless given.
        self.own_settings: dict[str, Any] = {}  # Of the user's own parts, and of `gru`.
        vars(self).update(dict.fromkeys(built_in_settings()), **ray_internals.CONFIG_FLAGS)
        vars(self).update(num_env_runners=0, num_learners=0, num_gpus_per_learner=0)
        self.env_runners(env_runner_cls=ColumnarEnvRunner)
        self.restart_failed_env_runners = False  # A restart would silently shrink the batch.
        self.log_sys_usage = False

    def training(self, **values: Any) -> Self:  # type: ignore[override]
        """Set `cost_limit`, `total_steps` (over which step sizes decay), `engine`, any setting."""
        return super().training(**self._take_ours(values))

    def update_from_dict(self, config_dict: dict[str, Any]) -> Self:
        return super().update_from_dict(self._take_ours(dict(config_dict)))

    def _take_ours(self, values: dict[str, Any]) -> dict[str, Any]:
        """Set what is ours, and leave RLlib's."""
        known = (*built_in_settings(), *_TRIAL_KEYS, "own_settings")
        for name in [name for name in values if name in known]:
            setattr(self, name, values.pop(name))
        own = self._own_names()
        for name in list(values):
            stock = ray_internals.config_attribute(self, name)
            is_stock = name.startswith("_") or stock in vars(self) or hasattr(type(self), stock)
            if name in own or (not is_stock and "*" in own):
                self.own_settings = self.own_settings | {name: values.pop(name)}
            elif not is_stock:
                raise ValueError(
                    f"There is no setting {name!r}.{did_you_mean(name, [*known, *own])}"
                )
        return values

    def _own_names(self) -> set[str]:
        """Or "*" while Tune has yet to choose the parts."""
        choices = {key: vars(self)[key] or "mlp" for key in ("network", "critic_network")}
        if not all(isinstance(choice, str) for choice in (self.method, *choices.values())):
            return {"*"}
        return declared_for(self.method or "ppo", None, choices).keys() - built_in_settings().keys()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Any:
        config = super().from_state(state)
        if "own_settings" not in state:
            used = declared_for(config.method, config.env_spec, {})
            vars(config).update(upgraded_config(state, used, built_in_settings()))
        return config

    @property
    def limits(self) -> Limits:
        return Limits.of(self.cost_limit)

    @property
    def env_spec(self) -> EnvSpec:
        spec = self._environment().with_settings(vars(self)).under(self.limits)
        return replace(spec, timeout=self.timeout)

    def _environment(self) -> EnvSpec:
        env, kwargs = self.env, dict(self.env_config)
        if env is None:
            raise ValueError("Name the environment: config.environment('SafetyPointGoal1-v0').")
        creator = ray_internals.env_creator(env) if isinstance(env, str) else env
        if creator is None:
            return resolve(env, self.engine, kwargs)
        if self.engine not in (None, "gymnasium") or isinstance(creator, gymnasium.Env):
            raise ValueError("An environment's class or creator runs on the gymnasium engine.")
        name = env if isinstance(env, str) else env.__name__
        return EnvSpec(name, "gymnasium", EnvContext(kwargs, worker_index=0), creator)

    @property
    def settings(self) -> Settings:
        given = {name: vars(self)[name] for name in built_in_settings()}
        overrides = {name: value for name, value in given.items() if value is not None}
        overrides |= self.own_settings
        return settings_for(self.method, self.env_spec, self.total_steps, overrides)

    def validate(self) -> None:
        if self.in_evaluation:  # RLlib's copy for evaluation runners, of which there are none.
            return
        if not 0 < self.total_steps < np.inf:
            raise ValueError("total_steps must be above 0, and finite.")
        method(self.method).require_costs(self.method, len(self.limits))
        self._refuse_ignored()
        vars(self).update({k: v for k, v in self.settings.items() if k in built_in_settings()})
        if self.seed is None:  # Learners must agree on it.
            vars(self)["seed"] = int(np.random.default_rng().integers(2**31))
        super().validate()

    def _refuse_ignored(self) -> None:
        ours = {*_HONOURED, *_TRIAL_KEYS, *built_in_settings(), *ray_internals.CONFIG_STATE}
        for name, default in _defaults().items():
            if name not in ours and vars(self).get(name, default) != default:
                instead = next((f": use {v}" for k, v in _INSTEAD.items() if k in name), "")
                raise ValueError(f"{name.lstrip('_')} has no effect here{instead}.")
        if self.is_multi_agent:
            raise ValueError("These methods train a single agent.")
        for hook in callbacks.overridden(self, callbacks.OLD_STACK_HOOKS):
            raise ValueError(
                f"The callback {hook} is of RLlib's old API stack, and is never called."
            )
        if not issubclass(learner := self.learner_class, ConstrainedLearner):
            raise ValueError(
                f"learner_class must be a subclass of {self.default_learner.__name__}."
            )
        for hook in _UNCALLED:
            if getattr(learner, hook, None) is not getattr(ConstrainedLearner, hook, None):
                raise ValueError(f"{learner.__name__}.{hook} is never called: use apply_gradients.")

    def get_default_learner_class(self) -> type:
        return self.default_learner

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        model_config = {
            "settings": to_jsonable_python(dict(self.settings)),
            "point_task": self.env_spec.id if self.env_spec.is_standard else None,
            "cost_limit": self.limits.to_json(),
            "seed": Stream.WEIGHTS.of(self.seed, 0).generate_state(4).tolist(),  # type: ignore[arg-type]
        }
        return RLModuleSpec(module_class=ActorAndCritics, model_config=model_config)


@cache
def _defaults() -> dict[str, Any]:
    return vars(ConstrainedConfig())
