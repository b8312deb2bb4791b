"""Saving and restoring, written once: whatever must survive a resume is a dataclass field."""

import json
from collections import deque
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

TRANSIENT = {"transient": True}
"""Field metadata for what is rebuilt rather than saved."""

_TYPE = "__type__"
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, deque, dict)}


def _saved(owner: Any) -> list[tuple[str, Any]]:
    if isinstance(owner, tuple):
        return [(str(index), part) for index, part in enumerate(owner)]
    names = [f.name for f in fields(owner) if f.metadata != TRANSIENT]
    if getattr(owner, "saves_attributes", False):
        names += [name for name in vars(owner) if name not in owner.__dataclass_fields__]
    return [(name, getattr(owner, name)) for name in names]


def _encode(value: Any) -> Any:
    """As JSON, in which an object names the type that plain JSON would lose."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {_TYPE: kind, "items": value.tolist(), "with": [value.dtype.str, value.shape]}
    if isinstance(value, np.random.Generator):
        return {_TYPE: "generator", "items": value.bit_generator.state}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) is list:
        return [_encode(item) for item in value]
    if type(value) in _CONTAINERS.values():
        items = [*map(_encode, value.items() if isinstance(value, dict) else value)]
        extra = [value.maxlen] if isinstance(value, deque) else []
        return {_TYPE: type(value).__name__, "items": items, "with": extra}
    raise ValueError(
        f"A checkpoint cannot hold a {type(value).__name__}. Keep state in numbers, text, NumPy "
        "arrays and generators, and in lists, tuples, sets, deques and dicts of them."
    )


def _decode(value: dict[str, Any]) -> Any:
    kind = value.get(_TYPE)
    if kind in ("array", "scalar"):
        array = np.array(value["items"], value["with"][0]).reshape(value["with"][1])
        return array if kind == "array" else array[()]
    if kind == "generator":
        rng = np.random.default_rng()
        rng.bit_generator.state = value["items"]
        return rng
    return _CONTAINERS[kind](value["items"], *value["with"]) if kind else value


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
            arrays[name] = np.array(json.dumps(_encode(value)))
    return arrays


def restore(owner: Any, arrays: Arrays) -> None:
    """Undo `flatten`. Arrays that keep their shape are filled in place, so views stay valid."""
    # An attribute may have been first set in the course of training.
    later = {
        name: None for name in arrays if "." not in name and hasattr(owner, "saves_attributes")
    }
    for name, value in (later | dict(_saved(owner))).items():
        if _has_parts(value):
            restore(value, unnest(name, arrays))
            continue
        if name not in arrays and name not in owner.__dataclass_fields__:
            continue
        saved = arrays[name]
        if saved.dtype.kind == "U":
            setattr(owner, name, json.loads(saved.item(), object_hook=_decode))
        elif isinstance(value, np.ndarray) and (value.shape, value.dtype) == (
            saved.shape,
            saved.dtype,
        ):
            value[...] = saved
        else:
            setattr(owner, name, saved.copy())
