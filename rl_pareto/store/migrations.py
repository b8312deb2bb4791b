"""From the formats of earlier releases to today's. Nothing else knows what those looked like."""

import hashlib
import json
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from rl_pareto.envs.navigation.tasks import NAVIGATION
from rl_pareto.maths.totals import totals_type
from rl_pareto.user_code import secrets
from rl_pareto.user_code.sources import Digests, locate

ADDED_SETTINGS = {
    "initial_drive": 0.0,
    "bootstrap_truncation": True,
    "entropy_coeff": 0.0,
    "network": "mlp",
    "critic_network": "mlp",
    "num_gpus_per_learner": 0.0,
    "reward_floor": 0.0,
    "action_masks": False,
    "normaliser_share": 1.0,
    "final_std": 0.0,
    "debias_horizon": 0,
    "critic_recalls_start": False,
    "use_vector_env": False,
    "num_env_processes": 0,
}
"""The settings that earlier formats lack, at the values with which those trained."""

_NO_PRIORS = {"symmetry": False, "obstacle_powers": [1], "box_powers": [1], "initial_drive": 0.0}
_WHOLE_FILE, _UNKNOWN = "sha256:", "unknown"


def _had_no_priors(env: Any, kwargs: Any) -> bool:
    """Only the Point's Goal, Button and Push had them, and only as published."""
    return env in NAVIGATION and bool(kwargs or NAVIGATION[env].robot != "Point")


def upgraded_record(stored: dict[str, Any], written: Callable[[], float]) -> dict[str, Any]:
    """Formats 1 and 2 knew of a user's code only the hash of the environment's first file."""
    if stored.get("format_version", 1) > 2:
        return stored
    settings, kwargs = ADDED_SETTINGS | stored.get("settings", {}), stored.get("env_kwargs", {})
    if _had_no_priors(stored["env"], kwargs):
        settings |= _NO_PRIORS  # Whatever the record said.
    versions, code = dict(stored.get("versions", {})), {}
    for part in ("env", "algorithm"):
        if module := stored[part].rpartition(":")[0]:
            code[part] = {module: stored.get("versions", {}).get(module, _UNKNOWN)}
            versions.pop(module, None)
    changes = {"settings": settings, "env_kwargs": secrets.hide(kwargs, {}), "versions": versions}
    return stored | changes | {"code": code, "created": written() if code else 0.0}


def is_undivided(settings: Collection[str]) -> bool:
    """Whether a trial recorded every method's settings, not just its own."""
    return "cost_weight" in settings and "band_kp" in settings


def is_partial(code: Digests) -> bool:
    return any(digest.startswith((_WHOLE_FILE, _UNKNOWN)) for digest in code.values())


def edited_since(then: Digests, now: Digests, created: float) -> list[str]:
    """A file with no hash on record is taken to be the same if it is older than the trial."""

    def is_edited(name: str) -> bool:
        if not (file := locate(name)):
            return False
        if then.get(name, _UNKNOWN) == _UNKNOWN:
            return file.stat().st_mtime > created
        return then[name] != _WHOLE_FILE + hashlib.sha256(file.read_bytes()).hexdigest()

    return [name for name in now if is_edited(name)]


def upgraded_config(
    state: dict[str, Any], used: Collection[str], known: Collection[str]
) -> dict[str, Any]:
    """The changes to an RLlib config that had every setting, whether its method used it or not."""
    values = ADDED_SETTINGS | state
    if _had_no_priors(state["env"], state["env_config"]):
        values |= _NO_PRIORS
    return {name: values.get(name) if name in used else None for name in known} | {
        "repeatable": True
    }


_SNAPSHOT_KEYS = (
    (r"progress\.monitor\.recent", "recent_episodes"),
    (r"progress\.monitor\.unseen", "unseen_episodes"),
    (r"progress\.monitor\.target", "cost_target"),
    (r"progress\.saved", "candidates"),
    (r"progress\.(steps|cost_spent)", r"\1"),
    (r"trainer\.model\.actor\.network\.params", "learner.actor_weights"),
    (r"trainer\.model\.critics\.networks\.(\d)\.params", r"learner.critic\1_weights"),
    (r"trainer\.model\.critics\.optimisers\.(\d)\.", r"learner.critic\1_adam_"),
    (r"trainer\.model\.critics\.", "learner.value_"),
    (r"trainer\.model\.normaliser\.", "learner.obs_"),
    (r"trainer\.rng", "learner.learner_random"),
    (r"trainer\.", "learner."),
    (r"(runner\d+)\.rng", r"\1.random"),
)


def upgraded_snapshot(arrays: dict[str, np.ndarray], algorithm: str) -> dict[str, np.ndarray]:
    if arrays["version"] > 1:
        return arrays
    renamed = {}
    for key, array in arrays.items():
        for old, new in _SNAPSHOT_KEYS:
            key = re.sub(f"^{old}", new, key)
        if key.endswith(("recent_episodes", ".running")):  # Four unnamed columns.
            array = unstructured_to_structured(array, totals_type())
        elif array.dtype.kind == "U" and array.item().startswith('{"bit_generator"'):
            array = np.array(f'{{"__type__": "generator", "items": {array.item()}}}')
        elif key.endswith(("adam_moments", "adam.moments")) and array.size:
            array = array * np.array(
                [[-1], [1]], np.float32
            )  # Adam went up the gradient of a gain.
        renamed[key] = array
    added: dict[str, Any] = {
        "largest_costs": [float(renamed["recent_episodes"]["cost"].max(initial=0))],
        "cost_targets": [json.loads(renamed["cost_target"].item())],
        "closing_costs": [],
        "critics_only_until": 0,
        "learner.horizon": 1.0,
        "learner.debiasing.lasting": 0.0,
        "learner.debiasing.whole": 0.0,
        "learner.episode_stats": None,
    }
    renamed |= {
        f"learner.{k}": np.empty(0)
        for k in ("starts", "baseline.means", "baseline.counts", "debiasing.direction")
    }
    if algorithm == "cpo":
        added |= {"learner.combiner.most_odds": np.inf, "learner.combiner.is_floored": False}
    if algorithm in ("ppo-lag", "trpo-lag"):  # Each rule for the multiplier had its own fields.
        added |= {"learner.combiner.integral": 0.0, "learner.combiner.last_excess": 1.0}
        moments = renamed.pop("learner.combiner.moments", np.zeros(2))
        renamed["learner.combiner.adam.moments"] = np.float32(moments * [-1, 1]).reshape(2, 1)
        renamed["learner.combiner.adam.steps"] = renamed.pop(
            "learner.combiner.steps", np.array("0")
        )
    return {name: np.array(json.dumps(value)) for name, value in added.items()} | renamed


def upgraded_score(score: dict[str, Any], cost_limit: Any) -> dict[str, Any]:
    """A test or evaluation of the one mean that there used to be."""
    if "constraints" in score:
        return score
    only = {"name": "cost", "kind": "mean", "limit": cost_limit, "value": score.get("cost")}
    only |= {key: score.get(f"cost_{key}") for key in ("interval", "std", "skew")}
    costs = score.get("per_episode", {}).get("costs", ())
    only |= {"verdict": score.get("verdict"), "ceiling": 0.0}
    return score | {"constraints": [only | {"largest_cost": max(costs, default=0.0)}]}
