"""Which environments exist, which engines run them, and how to build them."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import gymnasium

from rl_pareto.envs import reference
from rl_pareto.envs.batch import EnvBatch
from rl_pareto.envs.point.tasks import EPISODE_STEPS, TASKS
from rl_pareto.envs.registered import make_registered
from rl_pareto.user_code.secrets import reveal

ENGINES = ("fast", "reference", "gymnasium")
NAMESPACE = "rl_pareto/"

_CLASSIC = {  # The function that builds it, and its time limit.
    "ConstrainedCartPole-v0": ("cart_pole", 500),
    "ConstrainedLunarLander-v0": ("lunar_lander", 1000),
}


@dataclass(frozen=True)
class EnvSpec:
    """An environment, the engine that runs it, and its keyword arguments."""

    id: str
    engine: str
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def point_task(self) -> str | None:
        """The id, if it is one of the six Point tasks with its sensors and objects as published."""
        return self.id if self.id in TASKS and self.kwargs.keys() <= {"max_episode_steps"} else None


def known_ids() -> dict[str, str]:
    """Every built-in environment, with its default engine."""
    ids = dict.fromkeys(TASKS, "fast") | dict.fromkeys(_CLASSIC, "gymnasium")
    return ids | {name: "reference" for name in reference.IDS if name not in ids}


def resolve(id: str, engine: str | None = None, kwargs: Mapping[str, Any] | None = None) -> EnvSpec:
    """Settle the id's spelling and its engine. Nothing is imported or built: `checks` does that."""
    id, kwargs = _spelling(id.strip()), dict(kwargs or {})
    default = known_ids().get(id, "gymnasium")
    engines = ("fast", "reference") if default == "fast" else (default,)
    engine = engine or default
    if engine not in engines:
        raise ValueError(
            f"{id} runs on the {' or '.join(engines)} engine, not {engine!r}. "
            "Leave the engine out, and each environment gets its default."
        )
    if engine == "fast" and (others := kwargs.keys() - {"max_episode_steps"}):
        raise ValueError(
            f"The fast engine runs {id} as published, and takes no keyword arguments but "
            f"max_episode_steps ({', '.join(others)}). The reference engine takes the package's."
        )
    limit = kwargs.get("max_episode_steps", 1)
    if type(limit) is not int or limit < 1:
        raise ValueError(f"max_episode_steps must be a whole number above 0, not {limit!r}.")
    return EnvSpec(id, engine, kwargs)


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
    nearest = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
    hint = f"Did you mean {known[nearest[0]]}? " if nearest else ""
    raise ValueError(
        f"Unknown environment {id!r}. {hint}`rl-pareto list` shows the built-in ones; "
        "name your own as my_module:MyEnv-v0."
    )


def make_batch(spec: EnvSpec, num_envs: int, *, auto_reset: bool = True) -> EnvBatch:
    """Build `num_envs` copies of an environment.

    `auto_reset=False` suits a caller that calls `reset` after each episode of one environment: it
    spares the slow engines the reset that nobody would use. The fast engine always resets.
    """
    if spec.engine == "fast":
        from rl_pareto.envs.point.batch import PointBatch

        return PointBatch(spec.id, num_envs, **spec.kwargs)
    if spec.engine == "reference":
        from rl_pareto.envs.reference.bridge import ReferenceBatch

        return ReferenceBatch(spec.id, reveal(dict(spec.kwargs)), num_envs, auto_reset)
    register()
    return make_registered(spec.id, spec.kwargs, num_envs, auto_reset)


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
    for name in TASKS:
        gymnasium.register(
            NAMESPACE + name,
            entry_point="rl_pareto.envs.point.gym:PointEnv",
            vector_entry_point="rl_pareto.envs.point.gym:PointVectorEnv",
            kwargs={"env_id": name},
            max_episode_steps=EPISODE_STEPS,
        )
    for name, (function, limit) in _CLASSIC.items():
        for prefix in (NAMESPACE, ""):
            gymnasium.register(
                prefix + name, f"rl_pareto.envs.classic:{function}", max_episode_steps=limit
            )
