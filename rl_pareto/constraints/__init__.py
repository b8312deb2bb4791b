"""Limits as users state them: on a cost's mean, on a chance, or on a tail."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from rl_pareto.constraints.chance import Chance
from rl_pareto.constraints.cvar import CVaR
from rl_pareto.constraints.mean import Constraint
from rl_pareto.names import did_you_mean

MOST_COSTS = 16
LEAST_SHARE = 1e-4

CostLimit = float | dict[str, Any]
"""As it is typed and stored."""


class Limits(tuple[Constraint, ...]):
    """One point of the grid. The first cost is the one that a trial's `cost` speaks of."""

    @classmethod
    def of(cls, value: Any) -> Limits:
        if isinstance(value, cls):
            return value
        entries = value if isinstance(value, Mapping) else {"cost": value}
        if not 1 <= len({str(name) for name in entries}) == len(entries) <= MOST_COSTS:
            raise ValueError(f"Name 1 to {MOST_COSTS} different costs, not {len(entries)}.")
        return cls(_constraint(str(name), entry) for name, entry in entries.items())

    @property
    def is_plain(self) -> bool:
        """Whether it is one number: the mean of `cost`."""
        return len(self) == 1 and (self[0].name, self[0].kind) == ("cost", "mean")

    @property
    def budgets(self) -> dict[str, float]:
        """Under a limit on a tail, the best action depends on what the episode has spent."""
        return {own.name: own.limit for own in self if own.kind != "mean"}

    def excess(self, values: Iterable[float]) -> float:
        """The most by which one of these is over its bound, as a share of that."""
        return max((v - own.bound) / (own.bound or 1) for own, v in zip(self, values, strict=True))

    def to_json(self) -> CostLimit:
        return self[0].limit if self.is_plain else {c.name: c.to_json() for c in self}

    @property
    def sort_key(self) -> tuple[bool, float, str]:
        return not self.is_plain, self[0].limit, str(self)

    def __str__(self) -> str:
        return f"{self[0].limit:.12g}" if self.is_plain else ", ".join(map(str, self))

    def __format__(self, _: str) -> str:
        return str(self)


def _constraint(name: str, entry: Any) -> Constraint:
    keys = dict(entry) if isinstance(entry, Mapping) else {"limit": entry}
    for key in keys.keys() - {"limit", "chance", "cvar"}:
        raise ValueError(
            f"{name} has the key {key!r}.{did_you_mean(str(key), ('limit', 'chance', 'cvar'))}"
        )
    if "limit" not in keys or len(keys) > 2:
        raise ValueError(f"{name} takes a `limit`, and at most one of `chance` and `cvar`.")
    numbers = {key: _number(f"{name}'s {key}", value) for key, value in keys.items()}
    limit = numbers.pop("limit")
    for kind, share in numbers.items():
        if not LEAST_SHARE <= share < 1:
            raise ValueError(f"{name}'s {kind} is a share of episodes, such as 0.05 for 5%.")
        return (Chance if kind == "chance" else CVaR)(name, limit, share)
    return Constraint(name, limit)


def _number(what: str, value: Any) -> float:
    is_percent = isinstance(value, str) and value.endswith("%") and not what.endswith("limit")
    try:
        number = float(value[:-1]) / 100 if is_percent else float(value)
    except TypeError, ValueError:
        number = math.nan
    if isinstance(value, bool) or not 0 <= number < math.inf:
        raise ValueError(f"{what}: expected a number, finite and 0 or more, not {value!r}")
    return number
