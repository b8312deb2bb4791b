"""Telling a folder's cells apart in words."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from rl_pareto.store.records import Record


def group[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def show(value: Any) -> str:
    """A setting as a user would type it."""
    if type(value) is int and value >= 10_000:
        for unit, suffix in ((10**6, "M"), (10**3, "k")):
            if value >= unit and value % (unit // 10) == 0:
                return f"{value / unit:.10g}{suffix}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differing_keys(traits: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that have more than one value. A setting that a cell lacks is no difference."""
    keys = dict.fromkeys(key for own in traits for key in own)
    return [key for key in keys if len({show(own[key]) for own in traits if key in own}) > 1]


def variants(records: Iterable[Record]) -> dict[str, str]:
    """For each cell, the values that set it apart from others of its algorithm and environment."""
    labels = {}
    for rivals in group(records, lambda record: (record.algorithm, record.env)).values():
        names = {key for record in rivals for key in record.env_kwargs}
        cells = {
            r.cell: {"engine": r.engine}
            | r.traits
            | {f"env.{key}": r.env_kwargs.get(key) for key in sorted(names)}
            for r in rivals
        }
        keys = [key for key in differing_keys([*cells.values()]) if key != "steps"]
        for cell, own in cells.items():
            labels[cell] = " ".join(f"{k}={show(own[k])}" for k in keys if own.get(k) is not None)
    return labels
