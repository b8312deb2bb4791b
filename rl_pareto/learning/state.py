"""Saving and restoring, written once: each owner lists its entries as `Slots`."""

import json
from collections import deque
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from rl_pareto.settings import TRANSIENT

Arrays = dict[str, np.ndarray]

Slots = dict[str, tuple[Any, str]]
"""For each key of a checkpoint, the object and the attribute that hold its value."""

_TYPE = "__type__"
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, deque, dict)}


def _fields(part: Any) -> Slots:
    """A method's parts are dataclasses, whose fields' names are their keys."""
    names = [f.name for f in fields(part) if not f.metadata.items() >= TRANSIENT.items()]
    if getattr(part, "saves_attributes", False):
        names += [name for name in vars(part) if name not in part.__dataclass_fields__]
    return {name: (part, name) for name in names}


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


def _are_parts(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and all(map(is_dataclass, value))


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": value for name, value in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in arrays.items() if name.startswith(start)}


def save(slots: Slots) -> Arrays:
    """A copy of each value: an array, anything that `_encode` takes, or a dataclass of those."""
    arrays: Arrays = {}
    for key, (owner, name) in slots.items():
        if is_dataclass(value := getattr(owner, name)):
            arrays |= nest(key, flatten(value))
        elif _are_parts(value):
            for index, part in enumerate(value):
                arrays |= nest(f"{key}.{index}", flatten(part))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays[key] = value.copy()
        else:
            arrays[key] = np.array(json.dumps(_encode(value)))
    return arrays


def load(slots: Slots, arrays: Arrays) -> None:
    """Undo `save`. Arrays that keep their shape are filled in place, so views stay valid."""
    for key, (owner, name) in slots.items():
        if is_dataclass(value := getattr(owner, name, None)):
            restore(value, unnest(key, arrays))
        elif _are_parts(value):
            for index, part in enumerate(value or ()):
                restore(part, unnest(f"{key}.{index}", arrays))
        elif (saved := arrays[key]).dtype.kind == "U":
            setattr(owner, name, json.loads(saved.item(), object_hook=_decode))
        elif isinstance(value, np.ndarray) and (value.shape, value.dtype) == (
            saved.shape,
            saved.dtype,
        ):
            value[...] = saved
        else:
            setattr(owner, name, saved.copy())


def flatten(part: Any) -> Arrays:
    return save(_fields(part))


def restore(part: Any, arrays: Arrays) -> None:
    """An attribute that is no field may have been first set in training, or be newer than it."""
    declared = {
        key: slot for key, slot in _fields(part).items() if key in part.__dataclass_fields__
    }
    others = (key for key in arrays if "." not in key and key not in part.__dataclass_fields__)
    load(declared | {key: (part, key) for key in others}, arrays)
