"""PPO-Lag and TRPO-Lag: a Lagrange multiplier on the cost."""

from dataclasses import dataclass, field

import numpy as np

from rl_pareto.algorithms.base import Method
from rl_pareto.learning.combiner import Combiner, EpisodeStats
from rl_pareto.settings import Settings

_MAX = 100.0  # Here the reward's share is under 1%; going on would only delay the way back.
_SATURATED = 10.0


@dataclass
class Lagrange(Combiner):
    multiplier: float = field(init=False)

    needs_gradients = False

    def __post_init__(self) -> None:
        self.multiplier = self.settings.initial_multiplier

    def weights(self, gram: np.ndarray) -> np.ndarray:
        return np.array([1, self.multiplier]) / (1 + self.multiplier)

    def saturated(self) -> bool:
        return self.multiplier >= _SATURATED

    def diagnostics(self) -> dict[str, float]:
        return {"multiplier": self.multiplier}


@dataclass
class PID(Lagrange):
    """After Stooke et al. (2020). The gains grow with the multiplier, whose effect shrinks."""

    integral: float = field(init=False)
    last_excess: float = 1.0

    def __post_init__(self) -> None:
        self.multiplier = self.integral = self.settings.initial_multiplier

    def observe(self, episodes: EpisodeStats) -> None:
        s, excess, scale = self.settings, episodes.excess, max(self.integral, 1.0)
        self.integral = min(
            max(self.integral + scale * s.pid_ki * excess * episodes.fresh, 0.0), _MAX
        )
        rise, self.last_excess = max(excess - self.last_excess, 0.0), excess
        self.multiplier = max(self.integral + scale * (s.pid_kp * excess + s.pid_kd * rise), 0.0)


@dataclass
class DualAscent(Lagrange):
    """One Adam step an iteration, on the multiplier or on its softplus parameter."""

    moments: np.ndarray = field(default_factory=lambda: np.zeros(2))
    steps: int = 0

    def observe(self, episodes: EpisodeStats) -> None:
        softplus = self.settings.multiplier_rule == "softplus"
        parameter, slope = self.multiplier, episodes.cost - episodes.target
        if softplus:
            parameter = np.log(np.expm1(max(self.multiplier, 1e-8)))
            slope /= 1 + np.exp(-parameter)
        self.steps += 1
        decays = np.array([0.9, 0.999])
        self.moments = decays * self.moments + (1 - decays) * [slope, slope**2]
        mean, square = self.moments / (1 - decays**self.steps)
        parameter += self.settings.multiplier_lr * mean / (np.sqrt(square) + 1e-8)
        self.multiplier = float(
            np.clip(np.logaddexp(0, parameter) if softplus else parameter, 0, _MAX)
        )


def _multiplier(settings: Settings) -> Lagrange:
    return PID(settings) if settings.multiplier_rule == "pid" else DualAscent(settings)


PPO_LAG = Method("PPO with a Lagrange multiplier on cost", _multiplier)
TRPO_LAG = Method("TRPO with a Lagrange multiplier on cost", _multiplier, "trust-region")
