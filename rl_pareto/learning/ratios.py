"""A Gaussian policy's probability ratios and their derivatives, compiled.

Nearly every loss reaches the policy through these alone. Letting autograd stop at them saves a
fifth of the default training time. The tests hold them to autograd through `Gaussian.log_prob`.
"""

import numpy as np
from numba import njit

LARGEST_LOG_RATIO = 10.0
"""A new extreme in an observation can put an action so far out that its ratio overflows."""


@njit(cache=True, fastmath={"reassoc"})
def gaussian_log_ratios(
    means: np.ndarray, log_std: np.ndarray, actions: np.ndarray, old_log_prob: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[B] log-ratios, and [A, B] each action's error in standard deviations."""
    constant = np.float32(log_std.sum() + len(log_std) * np.log(2 * np.pi) / 2)
    log_ratios, errors = -constant - old_log_prob, np.empty(means.shape[::-1], np.float32)
    for a in range(means.shape[1]):
        precision = np.exp(-log_std[a])
        for row in range(len(means)):
            errors[a, row] = z = (actions[row, a] - means[row, a]) * precision
            log_ratios[row] -= np.float32(0.5) * z * z
    return np.minimum(log_ratios, np.float32(LARGEST_LOG_RATIO)), errors


@njit(cache=True, fastmath={"reassoc"})
def gaussian_slopes(
    by_log_ratio: np.ndarray, errors: np.ndarray, log_std: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chain rule, on to the [B, A] means and the [A] log noise."""
    by_mean, by_log_std = np.empty(errors.shape[::-1], np.float32), np.empty_like(log_std)
    for a in range(len(errors)):
        precision, total = np.exp(-log_std[a]), np.float32(0)
        for row in range(len(by_mean)):
            weighted = by_log_ratio[row] * errors[a, row]
            by_mean[row, a] = weighted * precision
            total += weighted * errors[a, row] - by_log_ratio[row]
        by_log_std[a] = total
    return by_mean, by_log_std
