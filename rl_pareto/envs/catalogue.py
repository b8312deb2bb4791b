"""Which environments exist, which engines run them, and how to build them."""

import difflib
import re
import time
import traceback
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import gymnasium
import numpy as np

from rl_pareto.envs import reference
from rl_pareto.envs.batch import EnvBatch
from rl_pareto.envs.point.tasks import TASKS
from rl_pareto.envs.registered import make_registered, source_digest

ENGINES = ("fast", "reference", "gymnasium")
NAMESPACE = "rl_pareto/"

_CLASSIC = {  # The function that builds it, and its time limit.
    "ConstrainedCartPole-v0": ("cart_pole", 500),
    "ConstrainedLunarLander-v0": ("lunar_lander", 1000),
}
_CHECK_STEPS, _CHECK_SECONDS = 1000, 3.0


@dataclass(frozen=True)
class EnvSpec:
    """An environment, the engine that runs it, and its keyword arguments."""

    id: str
    engine: str
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)


def known_ids() -> dict[str, str]:
    """Every built-in environment, with its default engine."""
    ids = dict.fromkeys(TASKS, "fast") | dict.fromkeys(_CLASSIC, "gymnasium")
    return ids | {name: "reference" for name in reference.IDS if name not in ids}


def resolve(id: str, engine: str | None = None, kwargs: Mapping[str, Any] | None = None) -> EnvSpec:
    """Settle the id's spelling and its engine. Nothing is imported or built: `check` does that."""
    id, kwargs = _spelling(id.strip()), dict(kwargs or {})
    default = known_ids().get(id, "gymnasium")
    engines = ("fast", "reference") if default == "fast" else (default,)
    engine = engine or default
    if engine not in engines:
        raise ValueError(
            f"{id} runs on the {' or '.join(engines)} engine, not {engine!r}. "
            "Leave the engine out, and each environment gets its default."
        )
    if kwargs and engine == "fast":
        raise ValueError(
            f"The fast engine runs {id} as published and takes no keyword arguments "
            f"({', '.join(kwargs)}). Use the reference engine to change the task."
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

        return PointBatch(spec.id, num_envs)
    if spec.engine == "reference":
        from rl_pareto.envs.reference.bridge import ReferenceBatch

        return ReferenceBatch(spec.id, spec.kwargs, num_envs, auto_reset)
    register()
    return make_registered(spec.id, spec.kwargs, num_envs, auto_reset)


def check(spec: EnvSpec) -> None:
    """Raise a ValueError now, before training, for an environment that would fail later."""
    if spec.engine == "reference":
        reference.prepare()
    if spec.engine != "gymnasium" and not spec.kwargs:
        return
    try:
        with closing(make_batch(spec, 1)) as batch:
            batch.reset(np.random.SeedSequence(0))
            batch.action_space.seed(0)
            # With no time limit, go on to see whether the episode ever ends.
            open_ended, steps = batch.max_episode_steps is None, 0
            deadline = time.monotonic() + _CHECK_SECONDS
            while not steps or (
                (open_ended or steps < _CHECK_STEPS) and time.monotonic() < deadline
            ):
                step = batch.step(np.asarray(batch.action_space.sample())[None])
                open_ended &= not (step.terminated[0] or step.truncated[0])
                steps += 1
    except Exception as error:
        if isinstance(error, ValueError) and spec.id.partition(":")[0] in str(error):
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise ValueError(
            f"{spec.id} failed its check with {type(error).__name__}: {error} "
            f"({place.filename}, line {place.lineno})"
        ) from error


def versions(spec: EnvSpec) -> dict[str, str]:
    """The versions of the packages that decide how the environment behaves."""
    if spec.engine == "reference":
        return reference.versions()
    packages = ["rl-pareto", "numpy"]
    packages += ["numba"] if spec.engine == "fast" else ["gymnasium"]
    packages += ["box2d"] if spec.id == "ConstrainedLunarLander-v0" else []
    return {name: version(name) for name in packages} | source_digest(spec.id)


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
        )
    for name, (function, limit) in _CLASSIC.items():
        for prefix in (NAMESPACE, ""):
            gymnasium.register(
                prefix + name, f"rl_pareto.envs.classic:{function}", max_episode_steps=limit
            )
