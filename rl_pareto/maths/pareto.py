"""Pareto weights for two objectives, from the Gram matrix of their ascent gradients."""

import numpy as np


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
