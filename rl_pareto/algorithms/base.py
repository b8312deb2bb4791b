"""A method is a combiner and a step rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from rl_pareto.learning.combiner import Combiner
from rl_pareto.settings import Settings

StepRule = Literal["adam", "trust-region"]


@dataclass(frozen=True)
class Method:
    summary: str
    combiner: Callable[[Settings], Combiner]
    step_rule: StepRule = "adam"
    constrained: bool = True
    """Whether it heeds the limit. If not, its last policy is its final one."""
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.step_rule not in get_args(StepRule):
            known = " or ".join(map(repr, get_args(StepRule)))
            raise ValueError(f"A method's step rule is {known}, not {self.step_rule!r}.")
