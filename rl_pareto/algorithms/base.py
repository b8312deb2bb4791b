"""A method is a combiner and a step rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rl_pareto.learning.combiner import Combiner
from rl_pareto.settings import Settings


@dataclass(frozen=True)
class Method:
    summary: str
    combiner: Callable[[Settings], Combiner]
    step_rule: Literal["adam", "trust-region"] = "adam"
    constrained: bool = True
    """Whether it heeds the limit. If not, its last policy is its final one."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
