"""Everything of Ray's that we use and that Ray does not promise to keep. Check it on upgrading."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def machine_resources() -> tuple[float, int]:
    """Cores and bytes of memory, within any container's limits."""
    from ray._common.utils import get_system_memory
    from ray._private.utils import get_num_cpus

    return get_num_cpus(override_docker_cpu_warning=True), get_system_memory()


def autoscaler_limits() -> dict[str, int]:
    """The most of each resource that the cluster can grow to, if its autoscaler has said."""
    from ray._private.state import state

    return state.get_max_resources_from_cluster_config() or {}


def start_private(scratch: str, memory: int, **options: Any) -> None:
    """`ray.init`, on loopback and with no process that a single machine can do without."""
    import ray
    from ray._private import node, ray_constants

    with ExitStack() as stack:
        stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Even with no dashboard and no usage statistics, the first of these would ask the cloud
        # metadata addresses where it runs. No setting stops it. The second is the autoscaler.
        for name in ("start_api_server", "start_monitor"):
            stack.enter_context(_replaced(node.Node, name, lambda *_, **__: None))
        system = {
            "enable_metrics_collection": False,
            "task_events_report_interval_ms": 0,
            # Tune's actors have an environment of their own, so cannot use these.
            "enable_worker_prestart": False,
            "prestart_worker_first_driver": False,
        }
        ray.init(_temp_dir=scratch, _memory=memory, _system_config=system, **options)


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)  # If Ray has renamed it, fail before anything starts.
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


NOISY_LOGGERS = ("ray.rllib.algorithms.algorithm_config", "ray._common.deprecation")


def name_tasks(trial: Any, name: str) -> None:
    """The dashboard lists tasks by name. An actor's own name is fixed, and it runs many trials."""
    actor = trial.temporary_state.ray_actor
    vars(actor).pop("train", None)
    actor.train = actor.train.options(name=name)


def forget_failures(trial: Any) -> None:
    trial.run_metadata.num_failures = 0


def env_creator(name: str) -> Callable[[Any], Any] | None:
    """What `tune.register_env` was given."""
    from ray.tune.registry import ENV_CREATOR, _global_registry

    found = _global_registry.contains(ENV_CREATOR, name)
    return _global_registry.get(ENV_CREATOR, name) if found else None


CONFIG_FLAGS = {"_dont_auto_sync_env_runner_states": True}
CONFIG_STATE = {"_is_frozen", "_learner_class", "_is_atari", "_per_module_overrides"}
"""Private attributes of a config that may differ from RLlib's defaults."""
LEARNER_STEPS = ("_update", "_uncompiled_update")


def config_attribute(config: Any, key: str) -> str:
    return config._translate_special_keys(key, warn_deprecated=False)


class AlgorithmInternals:
    """Goes before RLlib's Algorithm among the bases."""

    _storage: Any

    def _setup_logdir(self) -> None:
        if self._storage:  # Outside Tune, RLlib would leave an empty folder in the user's home.
            super()._setup_logdir()  # type: ignore[misc]

    @staticmethod
    def _get_env_id_and_creator(env: Any, config: Any) -> tuple[Any, None]:
        return env, None  # RLlib would replace a class in the config by its name.

    def set_iteration(self, iteration: int) -> None:
        self._iteration = iteration


class LearnerInternals:
    """Goes before RLlib's TorchLearner among the bases."""

    def _make_modules_ddp_if_necessary(self) -> None:
        """DDP would average one summed gradient; `Shard` averages each objective's."""

    def _map_module_to_device(self, module: Any) -> None:
        """The flat parameters stay in main memory. A torch network has its own copy."""
