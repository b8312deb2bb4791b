"""The step of Constrained Policy Optimization (Achiam et al., 2017), for one constraint."""

from enum import IntEnum
from math import sqrt

import numpy as np

_PARALLEL = 1e-10  # Gradients count as parallel when the squared sine of their angle is less.


class Case(IntEnum):
    SLACK = 1
    RECOVERY = 2
    BINDING = 3


def cpo_weights(gram: np.ndarray, violation: float, max_kl: float) -> tuple[np.ndarray, Case]:
    """Maximise gᵀx subject to c + bᵀx ≤ 0 and ½ xᵀHx ≤ δ; if nothing is feasible, minimise bᵀx.

    Args:
        gram: [2, 2] inner products, in the metric H⁻¹, of the reward's ascent gradient g and the
            safety's, −b.
        violation: c, the cost above the limit, in the units of b.
        max_kl: δ.

    Returns:
        [2] weights of H⁻¹g and −H⁻¹b in x, and which case gave them.
    """
    q, r, s, c = float(gram[0, 0]), -float(gram[0, 1]), float(gram[1, 1]), violation
    free_step = sqrt(2 * max_kl / q) if q > 0 else 0.0
    if s <= 0 or c + r * free_step <= 0:
        return np.array([free_step, 0.0]), Case.SLACK
    if c > 0 and c * c >= 2 * max_kl * s:
        return np.array([0.0, sqrt(2 * max_kl / s)]), Case.RECOVERY
    gain, room = q - r * r / s, max(2 * max_kl - c * c / s, 0.0)
    k = sqrt(room / gain) if gain > _PARALLEL * q else 0.0
    return np.array([k, (c + k * r) / s]), Case.BINDING
