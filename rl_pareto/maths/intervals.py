"""Confidence intervals for means of skewed samples, and for comparisons across tasks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

CONFIDENCE = 0.95


class Interval(NamedTuple):
    """An estimate and its 95% interval, whose ends are infinite when the data cannot set them."""

    mean: float
    low: float
    high: float


def skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    squares = centred * centred
    variance = squares.mean()
    return float((squares * centred).mean() / variance**1.5) if variance > 0 else 0.0


def reach(count: ArrayLike, skew: ArrayLike = 0.0) -> np.ndarray:
    """How many standard errors a mean's interval extends upwards; negate `skew` for downwards.

    A sample that misses a long tail has both a low mean and a low spread, so Student's interval
    falls short on that side. This adds the first Cornish-Fisher term of the t statistic there,
    and leaves the other side as Student's.
    """
    quantile = stdtrit(np.subtract(count, 1), (1 + CONFIDENCE) / 2)
    return quantile + np.maximum(skew, 0) * (2 * quantile**2 + 1) / (6 * np.sqrt(count))


def interval_from_moments(count: int, mean: float, std: float, skew: float = 0.0) -> Interval:
    if count < 2:
        return Interval(mean, -np.inf, np.inf)
    below, above = reach(count, [-skew, skew]) * std / np.sqrt(count)
    return Interval(mean, float(mean - below), float(mean + above))


def pool_moments(
    counts: np.ndarray, means: np.ndarray, stds: np.ndarray, skews: np.ndarray
) -> tuple[int, float, float, float]:
    """The count, mean, standard deviation and skewness of several samples joined into one."""
    total = int(counts.sum())
    mean = counts @ means / total
    shift, variances = means - mean, stds**2 * (counts - 1) / counts
    second = counts @ (variances + shift**2) / total
    third = counts @ (skews * variances**1.5 + 3 * variances * shift + shift**3) / total
    std = np.sqrt(second * total / max(total - 1, 1))
    return total, float(mean), float(std), float(third / second**1.5 if second > 0 else 0)


def seed_interval(
    counts: np.ndarray, means: np.ndarray, stds: np.ndarray, skews: np.ndarray
) -> Interval:
    """The mean over training seeds, given the moments of each seed's episodes.

    Seeds weigh equally. The interval is Student's over their means, which covers the luck of both
    training and episodes. A few seeds can agree by chance, so it is never narrower than the
    episodes alone allow; with one seed, that is all there is.
    """
    mean = float(means.mean())
    _, _, std, skew = pool_moments(counts, means, stds, skews)
    # An equally weighted mean of uneven samples is as precise as this many episodes.
    effective = round(len(counts) ** 2 / (1 / counts).sum())
    episodes = interval_from_moments(effective, mean, std, skew)
    if len(means) < 2:
        return episodes
    seeds = interval_from_moments(len(means), mean, means.std(ddof=1))
    return Interval(mean, min(seeds.low, episodes.low), max(seeds.high, episodes.high))


def probability_of_improvement(wins: Sequence[np.ndarray], resamples: int = 2000) -> Interval:
    """The chance that a run of one method beats a run of another, on a task drawn at random.

    Args:
        wins: for each task, [runs of the first, runs of the second]: 1 a win, 0.5 a tie, 0 a loss.

    The interval is a percentile bootstrap that redraws each method's runs within each task. A
    redraw only reweights the rows and columns of `wins`, so all of them are one product.
    """
    rng = np.random.default_rng(0)
    draws = np.zeros(resamples)
    for table in wins:
        rows, columns = (rng.multinomial(n, np.full(n, 1 / n), resamples) / n for n in table.shape)
        draws += ((rows @ table) * columns).sum(1) / len(wins)
    mean = float(np.mean([table.mean() for table in wins]))
    if all(min(table.shape) < 2 for table in wins):
        return Interval(mean, -np.inf, np.inf)
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(mean, float(low), float(high))
