"""Pareto weights from the Gram matrix of ascent gradients: for two in closed form, or for more."""

import numpy as np
from scipy.optimize import nnls


def min_norm_share(gram: np.ndarray) -> float:
    """The reward's share in the shortest mix of the gradients (the CONTROL paper, Eq. 16).

    Args:
        gram: [2, 2] inner products of the (reward, safety) ascent gradients.
    """
    (rr, rc), (_, cc) = gram.tolist()
    squared_gap = rr - 2 * rc + cc
    return min(max((cc - rc) / squared_gap, 0.0), 1.0) if squared_gap > 0 else 0.5


def rebalanced_share(gram: np.ndarray) -> float:
    """The same for the gradients g / |g|² (Problem 5): inverting both lengths swaps the shares."""
    return 1.0 - min_norm_share(gram)


def pareto_weights(gram: np.ndarray, share: float, *, normalised: bool) -> np.ndarray:
    """[2] weights on the raw gradients, summing to 1; zeros if both gradients are.

    Args:
        gram: [2, 2] inner products of the (reward, safety) ascent gradients.
        share: the reward's part of the mix, in [0, 1].
        normalised: mix g / |g|² rather than g (Eq. 6).
    """
    (rr, _), (_, cc) = gram.tolist()
    if not (rr and cc):
        return np.sign([rr, cc])  # A flat objective has nothing to trade.
    if normalised:
        share = share * cc / (share * cc + (1 - share) * rr)
    return np.array([share, 1 - share])


def min_norm_shares(gram: np.ndarray) -> np.ndarray:
    """[K] shares, summing to 1, of the shortest mix of any number of gradients (Problem 4).

    Least squares with one more row, which asks that they sum to 1, gives a multiple of them.
    """
    root = factor(gram / (gram.diagonal().max() or 1))
    shares = nnls(np.vstack([root.T, np.ones(len(gram))]), np.eye(len(gram) + 1)[-1])[0]
    return shares / shares.sum()


def factor(gram: np.ndarray) -> np.ndarray:
    """[K, K] vectors, one to a row, that have these inner products."""
    lengths = np.sqrt(gram.diagonal())
    divisors = np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(gram / np.outer(divisors, divisors))
    return lengths[:, None] * vectors * np.sqrt(np.maximum(values, 0))
