"""Adam (Kingma and Ba, 2015) as one pass over a flat vector."""

from dataclasses import dataclass, field

import numpy as np
from numba import njit


@dataclass(eq=False)
class Adam:
    moments: np.ndarray = field(default_factory=lambda: np.empty(0))
    steps: int = 0

    def descend(self, params: np.ndarray, gradient: np.ndarray, lr: float, clip: float = 0) -> None:
        """Move `params` down the gradient, cut to a length of `clip` unless that is 0."""
        length = float(np.sqrt(gradient @ gradient))
        require_finite(length)
        if not self.steps:
            self.moments = np.zeros((2, params.size), np.float32)
        self.steps += 1
        scale = clip / length if 0 < clip < length else 1.0
        _step(params, gradient, self.moments[0], self.moments[1], scale, lr, self.steps)


def require_finite(values: np.ndarray | float) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(
            "A gradient is not finite, so training stopped before applying it. Check that the "
            "environment's observations, rewards and costs are finite, or lower lr and critic_lr."
        )


@njit(cache=True, error_model="numpy")
def _step(
    params: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    scale: float,
    lr: float,
    steps: int,
) -> None:
    f32 = np.float32
    rate, unbias = f32(lr / (1 - 0.9**steps)), f32(1 / (1 - 0.999**steps))
    for i in range(len(params)):
        slope = gradient[i] * f32(scale)
        first = f32(0.9) * mean[i] + f32(0.1) * slope
        second = f32(0.999) * square[i] + f32(0.001) * slope * slope
        # A dead unit's moments would decay into subnormal numbers, which are slow to work with.
        mean[i] = f32(0) if abs(first) < f32(1e-25) else first
        square[i] = f32(0) if second < f32(1e-30) else second
        params[i] -= rate * first / (np.sqrt(second * unbias) + f32(1e-8))
