"""Saving and restoring, written once: whatever must survive a resume is a dataclass field."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

TRANSIENT = {"transient": True}
"""Field metadata for what is rebuilt rather than saved."""


def _saved(owner: Any) -> list[tuple[str, Any]]:
    if isinstance(owner, tuple):
        return [(str(index), part) for index, part in enumerate(owner)]
    return [(f.name, getattr(owner, f.name)) for f in fields(owner) if f.metadata != TRANSIENT]


def _has_parts(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else (value,)
    return bool(parts) and all(map(is_dataclass, parts))


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": value for name, value in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in arrays.items() if name.startswith(start)}


def flatten(owner: Any) -> Arrays:
    """A copy of a dataclass's fields: arrays, generators, JSON values and further dataclasses."""
    arrays: Arrays = {}
    for name, value in _saved(owner):
        if _has_parts(value):
            arrays |= nest(name, flatten(value))
        elif isinstance(value, np.ndarray):
            arrays[name] = value.copy()
        else:
            plain = value.bit_generator.state if isinstance(value, np.random.Generator) else value
            arrays[name] = np.array(json.dumps(plain, default=lambda number: number.tolist()))
    return arrays


def restore(owner: Any, arrays: Arrays) -> None:
    """Undo `flatten`. Arrays that keep their shape are filled in place, so views stay valid."""
    for name, value in _saved(owner):
        if _has_parts(value):
            restore(value, unnest(name, arrays))
            continue
        saved = arrays[name]
        if isinstance(value, np.random.Generator):
            value.bit_generator.state = json.loads(saved.item())
        elif saved.dtype.kind == "U":
            setattr(owner, name, json.loads(saved.item()))
        elif isinstance(value, np.ndarray) and (value.shape, value.dtype) == (
            saved.shape,
            saved.dtype,
        ):
            value[...] = saved
        else:
            setattr(owner, name, saved.copy())
