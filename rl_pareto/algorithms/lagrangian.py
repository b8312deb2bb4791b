"""PPO-Lag and TRPO-Lag: a Lagrange multiplier on the cost."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.adam import Adam
from rl_pareto.learning.combiner import EpisodeStats, Floored
from rl_pareto.learning.joint import Joint
from rl_pareto.settings import setting

_MAX = 100.0  # Here the reward's share is under 1%; going on would only delay the way back.
_SATURATED = 10.0


@dataclass
class Lagrange(Floored):
    multiplier_rule: Literal["pid", "classic", "softplus"] = setting(
        "pid", "PID control, or Adam on the multiplier (clamped at 0) or on its softplus parameter."
    )
    initial_multiplier: float = setting(0.8, "The Lagrange multiplier at the start.", ge=0, le=_MAX)
    multiplier_lr: float = setting(0.035, "The step size of a classic or softplus one.", gt=0)
    pid_kp: float = setting(1.1, "Its proportional gain on the relative excess cost.", ge=0)
    pid_ki: float = setting(0.1, "Its integral gain, per iteration.", ge=0)
    pid_kd: float = setting(0.0, "Its gain on rises in cost.", ge=0)
    multiplier: float = field(init=False)
    integral: float = field(init=False)
    last_excess: float = field(default=1.0, init=False)
    adam: Adam = field(default_factory=Adam)

    needs_gradients = False

    def __post_init__(self) -> None:
        self.multiplier = self.integral = self.initial_multiplier

    def observe(self, episodes: EpisodeStats) -> None:
        (self._steer if self.multiplier_rule == "pid" else self._ascend)(episodes)
        self.multiplier = min(self.multiplier, episodes.most_odds)

    def _steer(self, episodes: EpisodeStats) -> None:
        """After Stooke et al. (2020). The gains grow with the multiplier, whose effect shrinks."""
        excess, scale = episodes.excess, max(self.integral, 1.0)
        change = scale * self.pid_ki * excess * episodes.fresh
        # While the floor holds it down, the integral waits: else it would be too high on arriving.
        most = max(episodes.most_odds - scale * self.pid_kp * max(excess, 0), self.integral)
        self.integral = min(max(self.integral + change, 0.0), most, _MAX)
        rise, self.last_excess = max(excess - self.last_excess, 0.0), excess
        push = self.pid_kp * excess + self.pid_kd * rise
        self.multiplier = max(self.integral + scale * push, 0.0)

    def _ascend(self, episodes: EpisodeStats) -> None:
        """One Adam step an iteration, on the multiplier or on its softplus parameter."""
        softplus = self.multiplier_rule == "softplus"
        parameter, slope = np.array([self.multiplier]), np.array([episodes.cost - episodes.target])
        if softplus:
            parameter = np.log(np.expm1(np.maximum(parameter, 1e-8)))
            slope = slope / (1 + np.exp(-parameter))
        self.adam.descend(parameter, -slope, self.multiplier_lr)
        value = np.logaddexp(0, parameter) if softplus else parameter
        self.multiplier = float(np.clip(value[0], 0, _MAX))

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([1, self.multiplier]) / (1 + self.multiplier)

    def saturated(self) -> bool:
        return self.multiplier >= _SATURATED

    def diagnostics(self) -> dict[str, float]:
        return {"multiplier": self.multiplier}


PPO_LAG = Method(
    "PPO with a Lagrange multiplier on cost; also named cppo-pid", Lagrange, joint=Joint
)
TRPO_LAG = Method("TRPO with a Lagrange multiplier on cost", Lagrange, "trust-region", joint=Joint)
