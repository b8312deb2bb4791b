"""Action distributions, given the actor's [B, A] outputs and, if Gaussian, its [A] log noise."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Scores(NamedTuple):
    """The log-probability of each action, and its derivatives."""

    log_prob: np.ndarray
    by_output: np.ndarray
    by_log_std: np.ndarray


class Gaussian:
    @staticmethod
    def scores(outputs: np.ndarray, log_std: np.ndarray, actions: np.ndarray) -> Scores:
        return Scores(*_gaussian_scores(outputs, log_std, actions))

    @staticmethod
    def kl(old: np.ndarray, old_log_std: np.ndarray, new: np.ndarray, log_std: np.ndarray) -> float:
        """The mean of KL(old ‖ new)."""
        shrink = (old_log_std - log_std).astype(np.float64)
        shift = np.mean((old - new) ** 2 @ np.exp(-2 * log_std))
        return float(np.sum(np.expm1(2 * shrink) / 2 - shrink) + shift / 2)

    @staticmethod
    def curvature(outputs: np.ndarray, log_std: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The KL's Hessian in the outputs, times a [B, A] change in them."""
        return change @ np.diag(np.exp(-2 * log_std))


class Categorical:
    @staticmethod
    def scores(outputs: np.ndarray, log_std: np.ndarray, actions: np.ndarray) -> Scores:
        log_probs, taken = _log_softmax(outputs), (np.arange(len(actions)), actions)
        by_output = -np.exp(log_probs)
        by_output[taken] += 1
        return Scores(log_probs[taken], by_output, by_output[:, :0])

    @staticmethod
    def kl(old: np.ndarray, old_log_std: np.ndarray, new: np.ndarray, log_std: np.ndarray) -> float:
        old, new = _log_softmax(old), _log_softmax(new)
        return float(np.sum(np.exp(old) * (old - new), dtype=np.float64) / len(old))

    @staticmethod
    def curvature(outputs: np.ndarray, log_std: np.ndarray, change: np.ndarray) -> np.ndarray:
        probs = np.exp(_log_softmax(outputs))
        return probs * (change - np.einsum("ba,ba->b", probs, change)[:, None])


@njit(cache=True)
def _gaussian_scores(
    means: np.ndarray, log_std: np.ndarray, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log-probability lacks its constant, which every ratio cancels."""
    log_prob = np.zeros(len(means), np.float32)
    by_mean, by_log_std = np.empty_like(means), np.empty_like(means)
    for a in range(means.shape[1]):
        precision = np.exp(-log_std[a])
        for row in range(len(means)):
            z = (actions[row, a] - means[row, a]) * precision
            log_prob[row] -= np.float32(0.5) * z * z + log_std[a]
            by_mean[row, a], by_log_std[row, a] = z * precision, z * z - np.float32(1)
    return log_prob, by_mean, by_log_std


@njit(cache=True)
def _log_softmax(logits: np.ndarray) -> np.ndarray:
    result = np.empty_like(logits)
    for row in range(len(logits)):
        top, total = logits[row, 0], np.float32(0)
        for a in range(logits.shape[1]):
            top = max(top, logits[row, a])
        for a in range(logits.shape[1]):
            total += np.exp(logits[row, a] - top)
        shift = top + np.log(total)
        for a in range(logits.shape[1]):
            result[row, a] = logits[row, a] - shift
    return result
