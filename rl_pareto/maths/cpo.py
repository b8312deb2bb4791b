"""The step of Constrained Policy Optimization (Achiam et al., 2017)."""

from enum import IntEnum
from math import sqrt

import numpy as np
from scipy.optimize import nnls

from rl_pareto.maths.pareto import factor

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


def joint_cpo_weights(
    gram: np.ndarray, violations: np.ndarray, max_kl: float
) -> tuple[np.ndarray, Case]:
    """The same for K constraints, with [1 + K] weights.

    The answer is the feasible point nearest to t·g, for the t that puts it on the region's edge.
    Each such projection is a least-squares problem in the constraints' multipliers (Lawson and
    Hanson, 1974, chapter 23). If even t = 0 is outside the region, the step heads for that point.
    """
    lengths = np.sqrt(gram.diagonal())
    units = np.where(lengths > 0, lengths, np.inf)  # A cost with no gradient cannot be helped.
    vectors, needs = factor(gram) / units[:, None], violations / units[1:] / sqrt(2 * max_kl)

    def projected(t: float) -> tuple[np.ndarray, float]:
        shortfalls = needs - t * vectors[1:] @ vectors[0]
        scale = max(shortfalls.max(), 1e-12)
        system = np.vstack([vectors[1:].T, shortfalls / scale])
        dual, residual = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(system))
        if residual < 1e-6:  # They contradict each other: ease those that are broken.
            return np.r_[0, np.maximum(needs, 0)], np.inf
        weights = np.r_[t, scale * dual / residual**2]
        return weights, float(np.linalg.norm(weights @ vectors))

    weights, reach = projected(0.0)
    case = Case.RECOVERY if reach >= 1 else Case.BINDING
    if case == Case.RECOVERY:
        weights /= np.linalg.norm(weights @ vectors) or np.inf
    elif (needs <= vectors[1:] @ vectors[0]).all():
        weights, case = np.eye(len(gram))[0], Case.SLACK
    else:
        low, high = 1e-4, 1e4
        for _ in range(30):
            tried, reach = projected(middle := sqrt(low * high))
            low, high, weights = (middle, high, tried) if reach <= 1 else (low, middle, weights)
    return weights * sqrt(2 * max_kl) / units, case
