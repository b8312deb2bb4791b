"""From the formats of earlier releases to today's. Nothing else knows what those looked like."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from rl_pareto.envs.point.tasks import TASKS
from rl_pareto.user_code import secrets
from rl_pareto.user_code.sources import Digests, locate

ADDED_SETTINGS = {"initial_drive": 0.0, "bootstrap_truncation": True}
"""The settings that earlier formats lack, at the values with which those trained."""

_NO_PRIORS = {"symmetry": False, "obstacle_powers": [1], "box_powers": [1], "initial_drive": 0.0}
_WHOLE_FILE, _UNKNOWN = "sha256:", "unknown"


def upgraded_record(stored: dict[str, Any], written: Callable[[], float]) -> dict[str, Any]:
    """Formats 1 and 2 knew of a user's code only the hash of the environment's first file."""
    if stored.get("format_version", 1) > 2:
        return stored
    settings, kwargs = ADDED_SETTINGS | stored.get("settings", {}), stored.get("env_kwargs", {})
    if kwargs and stored["env"] in TASKS:
        settings |= _NO_PRIORS  # Whatever the record said.
    versions, code = dict(stored.get("versions", {})), {}
    for part in ("env", "algorithm"):
        if module := stored[part].rpartition(":")[0]:
            code[part] = {module: stored.get("versions", {}).get(module, _UNKNOWN)}
            versions.pop(module, None)
    changes = {"settings": settings, "env_kwargs": secrets.hide(kwargs, {}), "versions": versions}
    return stored | changes | {"code": code, "created": written() if code else 0.0}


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


def upgraded_snapshot(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if arrays["version"] > 1:
        return arrays
    largest = float(arrays["progress.monitor.recent"][:, 1].max(initial=0))
    added: dict[str, Any] = {
        "progress.monitor.largest_cost": largest,
        "progress.monitor.closing_costs": [],
        "trainer.model.horizon": 1.0,
    }
    for name, value in arrays.items():  # A generator's state was a bare object.
        if value.dtype.kind == "U" and '"bit_generator"' in value.item()[:20]:
            added[name] = {"__type__": "generator", "items": json.loads(value.item())}
    return arrays | {name: np.array(json.dumps(value)) for name, value in added.items()}
