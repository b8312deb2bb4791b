"""Bounds on a mean that hold for any distribution under a ceiling, whenever sampling stops.

A gambler stakes a share of their wealth on each value being under m. If the mean is m or more the
game is at best fair, so the wealth ever grows 40-fold with a chance of at most 1 in 40 (Ville's
inequality). See Waudby-Smith and Ramdas (2024), Estimating means of bounded random variables by
betting.
"""

import numpy as np
from numpy.typing import ArrayLike

ODDS = 40
"""Each end of an interval is wrong in at most one test of this many."""

_STAKES = 0.5 ** np.arange(5)
_PURSES = np.array([8, 4, 2, 1, 1]) / 16
"""The wealth is split between several stakes, since the best depends on the variance."""
_HEADROOM = 1.5, 20.0
_LEAST_CEILING = 10
"""In limits. A short run may well never have met an episode this bad."""


def upper_bound(values: np.ndarray, ceiling: float, odds: float = ODDS) -> float:
    """The least mean that the values rule out, if none could be above `ceiling`."""
    low, high = float(values.mean()), ceiling
    for _ in range(30):
        mean = (low + high) / 2
        if not low < mean < high:
            break
        gains = np.outer(_STAKES, (mean - values) / (ceiling - mean))
        growth = np.log(np.maximum(1 + gains, 1e-300)).sum(1)
        is_ruled_out = np.logaddexp.reduce(growth + np.log(_PURSES)) >= np.log(odds)
        low, high = (low, mean) if is_ruled_out else (mean, high)
    return high


def unseen_share(count: int) -> float:
    """How common an event can be that `count` samples have all missed (Clopper and Pearson)."""
    return 1 - ODDS ** (-1 / count)


def expected_reach(count: ArrayLike, std: ArrayLike, headroom: ArrayLike) -> np.ndarray:
    """About how far `upper_bound` lies above a mean that is `headroom` under the ceiling."""
    evidence = np.log(ODDS / _PURSES[0]) / np.asarray(count)
    spread, room = np.asarray(std), np.asarray(headroom)
    whole_stake = evidence * room + spread**2 / (2 * np.maximum(room, 1e-300))
    return np.where(2 * evidence * room**2 > spread**2, whole_stake, spread * np.sqrt(2 * evidence))


def least_ceiling(largest: float, limit: float) -> float:
    """The cost that an episode is taken to be capable of, given the largest that a run has met.

    A run that has met no cost at all has yet to see a crash, which is usually counted as 1.
    """
    return max(largest if largest > 0 else 1.0, _LEAST_CEILING * limit)


def tail_ceiling(values: np.ndarray, largest: float = 0.0) -> float:
    """A ceiling that allows for what the sample has missed: the heavier its tail, the higher.

    Past the largest of n values, a tail of index ξ holds about ξ / (1 − ξ) times its share of the
    mean. ξ is Hill's estimate, from the √n largest, raised where those are few.

    Args:
        largest: a value met elsewhere, from which the tail goes on if it is the larger.
    """
    top = np.sort(values[values > 0])[-int(np.sqrt(len(values))) - 1 :]
    if not len(top):
        return 0.0
    index = np.log(top[1:] / top[0]).sum() / max(len(top) - 1, 1) * (1 + 4 / len(top))
    return float(max(top[-1], largest) * np.clip(3 * index / max(1 - index, 1e-9), *_HEADROOM))
