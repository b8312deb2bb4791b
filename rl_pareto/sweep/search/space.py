"""The values that a search may draw for each setting."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from rl_pareto.settings import Declaration

_FIXED = (
    *("network", "critic_network", "num_env_runners", "num_learners", "num_gpus_per_learner"),
    *("num_env_processes", "use_vector_env", "action_masks", "test_episodes", "test_share"),
)
_FORMS = "write {log: [low, high]}, {range: [low, high]} or a list of two or more choices"


class Range(NamedTuple):
    low: float
    high: float
    is_log: bool = False

    def holds(self, value: Any) -> bool:
        return bool(self.low <= value <= self.high)

    def tidied(self, value: Any) -> Any:
        """With no more digits than a person would type."""
        rounded = value if isinstance(value, int) else float(f"{value:.3g}")
        return rounded if self.holds(rounded) else value

    @property
    def extremes(self) -> list[Any]:
        return [self.low, self.high]


class Choice(NamedTuple):
    extremes: list[Any]
    """All of them."""

    def holds(self, value: Any) -> bool:
        return value in self.extremes


Space = dict[str, Range | Choice]


def read_domain(name: str, entry: Any, declaration: Declaration) -> Range | Choice:
    """One entry of `search.space`."""

    def checked(values: list[Any]) -> list[Any]:
        return [to_jsonable_python(declaration.check(name, value)) for value in values]

    if name in _FIXED:
        raise ValueError(f"{name} cannot be searched: it changes how a trial is run or tested.")
    if isinstance(entry, list):
        if isinstance(declaration.default, tuple) and not all(isinstance(v, list) for v in entry):
            raise ValueError(f"{name}: each choice is a list, as in [[64, 64], [128, 128]].")
        if not 2 <= len({repr(value) for value in checked(entry)}) == len(entry):
            raise ValueError(f"{name}: give two or more choices, each once.")
        return Choice(checked(entry))
    if not (isinstance(entry, dict) and list(entry) in (["log"], ["range"])):
        raise ValueError(f"{name}: {_FORMS}.")
    ((kind, ends),) = entry.items()
    if type(declaration.default) not in (int, float):
        raise ValueError(f"{name} is not a number: list its choices.")
    if not (isinstance(ends, list) and len(ends) == 2):
        raise ValueError(f"{name}: {_FORMS}.")
    is_whole = type(declaration.default) is int and all(type(v) is int for v in checked(ends))
    low, high = map(int if is_whole else float, checked(ends))
    if not low < high or (kind == "log" and low <= 0):
        raise ValueError(f"{name}: {kind} needs {'0 < ' * (kind == 'log')}low < high.")
    return Range(low, high, kind == "log")


def default_space(settings: Mapping[str, Any]) -> Space:
    """Around a trial's own settings, and holding them."""

    def around(name: str, down: float, up: float) -> Space:
        value = settings.get(name)
        return {name: Range(value / down, value * up, True)} if value else {}

    def among(name: str, *others: Any) -> Space:
        own = settings.get(name)
        return {} if own is None else {name: Choice([own, *(v for v in others if v != own)])}

    # Undiscounted values are finite only if episodes are known to end.
    discounts = 0.97, 0.99, 0.997 if settings["bootstrap_truncation"] else 1.0
    return (
        around("lr", 4, 4)
        | around("max_kl", 4, 4)
        | around("critic_lr", 3, 3)
        | around("initial_std", 4, 1.5)
        | {"gae_lambda": Range(min(0.6, settings["gae_lambda"]), 1.0)}
        | among("gamma", *discounts)
        | among("num_epochs", 2, 4)
        | among("debias_horizon", 0, 500)
    )
