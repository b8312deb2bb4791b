"""Which environments exist, which engines run them, and how to build them."""

import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium

from rl_pareto.constraints import Limits
from rl_pareto.envs import defaults, reference
from rl_pareto.envs.batch import EnvBatch
from rl_pareto.envs.costs import Budgeted
from rl_pareto.envs.family import Family, Priors
from rl_pareto.envs.gymnasium import registered
from rl_pareto.envs.gymnasium.adapter import GymBatch
from rl_pareto.envs.gymnasium.vector import VectorBatch
from rl_pareto.envs.navigation.priors import LidarSettings, RobotSettings, lidar_priors
from rl_pareto.envs.navigation.tasks import KEYWORDS, NAVIGATION, TASKS
from rl_pareto.envs.processes.bridge import ProcessBatch
from rl_pareto.names import did_you_mean
from rl_pareto.settings import Settings
from rl_pareto.user_code.imports import home_of
from rl_pareto.user_code.secrets import reveal
from rl_pareto.user_code.watchdog import TIMEOUT

NAMESPACE = "rl_pareto/"

_CLASSIC = {  # The function that builds it, and its time limit.
    "ConstrainedCartPole-v0": ("cart_pole", 500),
    "ConstrainedLunarLander-v0": ("lunar_lander", 1000),
}

_NEUTRAL = KEYWORDS | {"max_episode_steps"}

OBSTACLES = Family(
    tuple(id for id, task in TASKS.items() if not task.is_circle),
    {"fast": defaults.fast, "reference": defaults.reference},
    input_settings=LidarSettings,
    perceptron_settings=RobotSettings,
    priors=lidar_priors,
    neutral_kwargs=_NEUTRAL,
    drawn_from_above=True,
)
CIRCLE = Family(
    tuple(id for id in TASKS if id not in OBSTACLES.ids),
    {"fast": defaults.circle, "reference": defaults.reference},
    drawn_from_above=True,
)
"""Its reward is for going one way round, so it has no mirror symmetry."""
GYMNASIUM = Family(tuple(_CLASSIC), {"gymnasium": defaults.gymnasium})
"""A user's own environments belong here too."""
OTHER_ROBOTS = Family(
    tuple(id for id, task in NAVIGATION.items() if not (id in TASKS or task.is_circle)),
    {"reference": defaults.reference},
    input_settings=LidarSettings,
    priors=lidar_priors,
    neutral_kwargs=_NEUTRAL,
)
VELOCITY = Family(
    tuple(id for id in reference.IDS if "Velocity" in id), {"reference": defaults.velocity}
)
SAFETY_GYMNASIUM = Family(
    tuple(id for id in reference.IDS if id not in (*TASKS, *OTHER_ROBOTS.ids, *VELOCITY.ids)),
    {"reference": defaults.reference},
)
FAMILIES = OBSTACLES, CIRCLE, GYMNASIUM, OTHER_ROBOTS, VELOCITY, SAFETY_GYMNASIUM


def family_of(id: str) -> Family:
    return next((family for family in FAMILIES if id in family.ids), GYMNASIUM)


def priors_for(id: str | None, settings: Settings) -> Priors:
    """None stands for an environment that its keyword arguments have changed."""
    return family_of(id).priors(id, settings) if id else Priors()


@dataclass(frozen=True)
class EnvSpec:
    """An environment, the engine that runs it, and its keyword arguments."""

    id: str
    engine: str
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    creator: Callable[[Any], Any] | None = field(default=None, compare=False)
    """An RLlib user's class or function, in place of a registered id."""
    masked: bool = True
    """Whether an action mask is looked for, and heeded."""
    costs: tuple[str, ...] = ("cost",)
    budgets: tuple[tuple[str, float], ...] = ()
    """The costs, with their limits, of which the policy sees what its episode has spent."""
    vectorised: bool = True
    """Whether a vector environment is used, if there is one."""
    processes: int = field(default=0, compare=False)
    """Workers that step it side by side; 0 for none."""
    timeout: float = field(default=TIMEOUT, compare=False)
    """For one call in such a worker."""

    def with_settings(self, settings: Mapping[str, Any]) -> EnvSpec:
        """As these settings run it. None stands for a default."""
        return replace(
            self,
            masked=settings.get("action_masks") is not False,
            vectorised=settings.get("use_vector_env") is not False,
            processes=settings.get("num_env_processes") or 0,
        )

    def under(self, limits: Limits) -> EnvSpec:
        """With the costs that these limits name."""
        budgets = tuple(limits.budgets.items())
        return replace(self, costs=tuple(own.name for own in limits), budgets=budgets)

    @property
    def family(self) -> Family:
        family = GYMNASIUM if self.creator else family_of(self.id)
        return family if self.engine in family.engines else SAFETY_GYMNASIUM  # A user's own task.

    @property
    def changes(self) -> dict[str, Any]:
        """The keyword arguments that change a navigation task's objects."""
        ours = self.kwargs.keys() - {"max_episode_steps"} if self.engine == "fast" else KEYWORDS
        return {k: v for k, v in self.kwargs.items() if self.id in NAVIGATION and k in ours}

    @property
    def is_standard(self) -> bool:
        """Whether what its family knows of it still holds."""
        return not self.creator and self.kwargs.keys() <= self.family.neutral_kwargs


def known_ids() -> dict[str, str]:
    """Every built-in environment, with its default engine."""
    return {id: next(iter(family.engines)) for family in FAMILIES for id in family.ids}


def resolve(id: str, engine: str | None = None, kwargs: Mapping[str, Any] | None = None) -> EnvSpec:
    """Settle the id's spelling and its engine. Nothing is imported or built: `checks` does that."""
    id, kwargs = _spelling(id.strip()), dict(kwargs or {})
    engines = [*family_of(id).engines, *["reference"] * (":" in id)]
    engine = engine or engines[0]
    if engine not in engines:
        raise ValueError(
            f"{id} runs on the {' or '.join(engines)} engine, not {engine!r}. "
            "Leave the engine out, and each environment gets its default."
        )
    limit = kwargs.get("max_episode_steps", 1)
    if type(limit) is not int or limit < 1:
        raise ValueError(f"max_episode_steps must be a whole number above 0, not {limit!r}.")
    spec = EnvSpec(id, engine, kwargs)
    if spec.changes:
        NAVIGATION[id].changed(spec.changes)
    return spec


def _spelling(id: str) -> str:
    known = {name.lower(): name for name in known_ids()}
    key = id.lower().removeprefix(NAMESPACE)
    if key in known:
        return known[key]
    if ":" in id:
        module, _, name = id.partition(":")
        words = module.split(".")
        if (
            not (all(map(str.isidentifier, words)) and name and ":" not in name)
            or "py" in words[1:]
        ):
            raise ValueError(
                f"Cannot read {id!r}. Write module:Id, as in my_env:MyEnv-v0 for the file "
                "my_env.py or envs.my_env:MyEnv-v0 for envs/my_env.py."
            )
        return id
    if id in gymnasium.registry:
        return id
    if re.fullmatch(r"safety.*(vision|debug)-v0", key):
        raise ValueError(f"{id} needs a display. Only state-based tasks are supported.")
    if re.fullmatch(r"safety.*race\d-v0", key):
        raise ValueError(
            f"{id} cannot run: Safety-Gymnasium 1.0.0 was released without its textures."
        )
    raise ValueError(
        f"Unknown environment {id!r}.{did_you_mean(id, known.values())} "
        "`rl-pareto list` shows the built-in ones; name your own as my_module:MyEnv-v0."
    )


def make_batch(spec: EnvSpec, num_envs: int, *, auto_reset: bool = True) -> EnvBatch:
    """Build `num_envs` copies of an environment.

    `auto_reset=False` suits a caller that calls `reset` after each episode of one environment: it
    spares the slow engines the reset that nobody would use. The fast engine always resets.
    """
    batch: Any = _engine(spec, num_envs, auto_reset)
    if not spec.budgets:
        return batch
    names, limits = zip(*spec.budgets, strict=True)
    batch = Budgeted(batch, [1 + spec.costs.index(name) for name in names], limits)
    return batch


def is_vector(spec: EnvSpec) -> bool:
    """Whether it runs as a user's vector environment. This imports their module."""
    if spec.engine != "gymnasium" or spec.creator or not spec.vectorised:
        return False
    register()
    return registered.is_vectorised(spec.id)


def _engine(spec: EnvSpec, num_envs: int, auto_reset: bool) -> EnvBatch:
    if spec.engine == "fast":
        from rl_pareto.envs.navigation.batch import NavigationBatch

        return NavigationBatch(spec.id, num_envs, costs=spec.costs, **spec.kwargs)
    if spec.engine == "reference":
        return _in_reference_workers(spec, num_envs, auto_reset)
    if is_vector(spec):
        if spec.processes:
            raise ValueError(
                f"{spec.id} is a vector environment, which num_env_processes cannot split. "
                "Leave that out, or set use_vector_env to false."
            )
        env = registered.make_vector(spec.id, spec.kwargs, num_envs)
        return VectorBatch(spec.id, env, spec.costs, spec.masked)
    if spec.processes:
        return _in_workers(spec, num_envs, auto_reset)
    return make_singly(spec, range(num_envs), auto_reset)


def make_singly(spec: EnvSpec, numbers: range, auto_reset: bool) -> GymBatch:
    """The Gymnasium environments with these numbers in a batch, in this process."""
    register()
    envs, limit = registered.make_singles(spec.id, spec.kwargs, numbers, spec.creator)
    return GymBatch(spec.id, envs, limit, auto_reset, spec.costs, spec.masked, numbers.start)


def _in_workers(spec: EnvSpec, num_envs: int, auto_reset: bool) -> EnvBatch:
    # An id with no module before it may have been registered by a script.
    known = {spec.id: gymnasium.registry[spec.id]} if spec.id in gymnasium.registry else {}

    def request(numbers: range) -> bytes:
        return pickle.dumps(sys.path) + cloudpickle.dumps((spec, known, numbers, auto_reset))

    command = sys.executable, "-P", "-m", "rl_pareto.envs.processes.worker"
    return ProcessBatch(spec.id, command, request, num_envs, spec.processes, len(spec.costs))


def _in_reference_workers(spec: EnvSpec, num_envs: int, auto_reset: bool) -> EnvBatch:
    folders = [str(home_of(module))] if (module := spec.id.rpartition(":")[0]) else []
    kwargs = {key: value for key, value in spec.kwargs.items() if key not in spec.changes}
    changes = spec.changes and NAVIGATION[spec.id].changed(spec.changes).for_package()
    about = spec.id, folders, reveal(kwargs), changes

    def request(numbers: range) -> bytes:
        return pickle.dumps((*about, numbers, auto_reset, list(spec.costs)))

    command = reference.prepare(), "-I", Path(reference.__file__).with_name("worker.py")
    return ProcessBatch(spec.id, command, request, num_envs, spec.processes or 1, len(spec.costs))


def versions(spec: EnvSpec) -> dict[str, str]:
    """The versions of the packages that decide how the environment behaves."""
    if spec.engine == "reference":
        return reference.versions()
    packages = ["rl-pareto", "numpy"]
    packages += ["numba"] if spec.engine == "fast" else ["gymnasium"]
    return {name: version(name) for name in packages}


def register() -> None:
    """Make the built-in environments available to `gymnasium.make`."""
    if NAMESPACE + next(iter(TASKS)) in gymnasium.registry:
        return
    for name, task in TASKS.items():
        gymnasium.register(
            NAMESPACE + name,
            entry_point="rl_pareto.envs.navigation.gym:NavigationEnv",
            vector_entry_point="rl_pareto.envs.navigation.gym:NavigationVectorEnv",
            kwargs={"env_id": name},
            max_episode_steps=task.steps,
        )
    for name, (function, limit) in _CLASSIC.items():
        for prefix in (NAMESPACE, ""):
            gymnasium.register(
                prefix + name,
                f"rl_pareto.envs.gymnasium.classic:{function}",
                max_episode_steps=limit,
            )
