"""A method is a loss, a combiner and a step rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rl_pareto.learning.combiner import Combiner
from rl_pareto.learning.joint import Joint
from rl_pareto.learning.losses import Loss
from rl_pareto.learning.replay import Replay
from rl_pareto.learning.step_rules import AdamPasses, StepRule, TrustRegion
from rl_pareto.settings import Settings

STEP_RULES: dict[str, type[StepRule]] = {
    "adam": AdamPasses,
    "trust-region": TrustRegion,
    "replay": Replay,
}


@dataclass(frozen=True)
class Method:
    summary: str
    combiner: Callable[[Settings], Combiner]
    step_rule: str | type[StepRule] = "adam"
    constrained: bool = True
    """Whether it heeds the limit. If not, its last policy is its final one."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    loss: type[Loss] | None = None
    """By default, PPO's clipped surrogate with Adam, and the plain one in a trust region."""
    joint: type[Joint] | None = None
    """How it weighs several costs. Without one, it refuses them."""

    def __post_init__(self) -> None:
        if isinstance(self.step_rule, str) and self.step_rule not in STEP_RULES:
            known = " or ".join(map(repr, STEP_RULES))
            raise ValueError(f"A method's step rule is {known}, not {self.step_rule!r}.")

    @property
    def rule(self) -> type[StepRule]:
        return STEP_RULES[self.step_rule] if isinstance(self.step_rule, str) else self.step_rule

    @property
    def parts(self) -> dict[str, Any]:
        """By role. Of two settings with one name, the later gets its role before it."""
        return {
            "step_rule": self.rule,
            "loss": self.loss or self.rule.loss,
            "combiner": self.combiner,
        }

    def require_costs(self, name: str, count: int) -> None:
        if count > 1 and not self.joint:
            raise ValueError(
                f"{name} has no form for several costs. CONTROL, CPO and the Lagrangians do."
            )

    def require_actions(self, name: str, env: str, is_continuous: bool) -> None:
        if issubclass(self.rule, Replay) and not is_continuous:
            raise ValueError(
                f"{name} takes Box actions only, and {env} has others. Use control or ppo-lag."
            )

    def build(
        self, settings: Settings, costs: Sequence[str] = ("cost",)
    ) -> tuple[Loss, Combiner, StepRule]:
        built = {role: settings.build(role, part, settings) for role, part in self.parts.items()}
        if len(costs) > 1 and self.joint:
            parts = tuple(settings.build("combiner", self.combiner, settings) for _ in costs)
            built["combiner"] = self.joint(settings, parts=parts, names=tuple(costs))
        return built["loss"], built["combiner"], built["step_rule"]
