import numpy as np
import pytest
from scipy import stats

from rl_pareto.maths.intervals import (
    interval_from_moments,
    pool_moments,
    probability_of_improvement,
    seed_interval,
    skewness,
)


def moments(values):
    return len(values), values.mean(), values.std(ddof=1), skewness(values)


def columns(samples):
    return map(np.array, zip(*map(moments, samples), strict=True))


def test_a_symmetric_sample_gets_students_interval():
    values = np.array([1.0, 2, 4, 6, 7])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert interval_from_moments(*moments(values))[1:] == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_long_tails_side_holds_where_students_fails(sign):
    samples = sign * np.random.default_rng(0).gamma(0.7, 1 / 0.7, (4000, 100))
    ours = np.array([interval_from_moments(*moments(sample))[1:] for sample in samples]).T
    students = stats.ttest_1samp(samples, 0, axis=1).confidence_interval()

    def missed(ends):
        return np.mean(ends[1] < 1 if sign > 0 else ends[0] > -1)

    assert missed(ours) < 0.035 < missed(students)


def test_one_value_bounds_nothing():
    assert interval_from_moments(1, 3.0, 0.0) == (3, -np.inf, np.inf)


def test_pooled_moments_are_those_of_the_joined_sample():
    rng = np.random.default_rng(0)
    samples = [rng.gamma(0.5, scale, size) for scale, size in [(1, 5), (9, 40), (3, 17)]]
    joined = np.concatenate(samples)
    expected = len(joined), joined.mean(), joined.std(ddof=1), stats.skew(joined)
    assert pool_moments(*columns(samples)) == pytest.approx(expected)


@pytest.mark.parametrize("spread_of_seeds", [0, 8])
def test_five_seeds_of_twenty_skewed_episodes_cover_the_truth(spread_of_seeds):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        means = 25 + spread_of_seeds * rng.uniform(-1.7, 1.7, (5, 1))
        _, low, high = seed_interval(*columns(means * rng.gamma(0.7, 1 / 0.7, (5, 20))))
        covered.append(low < 25 < high)
    assert 0.94 < np.mean(covered) < 0.995


def test_seeds_weigh_equally_and_chance_agreement_does_not_narrow_the_interval():
    uneven = seed_interval(*columns([np.resize([9.0, 11], 1000), np.resize([19.0, 21], 10)]))
    assert uneven.mean == 15
    _, low, high = seed_interval(*columns([np.resize([0.0, 40], 20)] * 5))
    assert (high - low) / 2 == pytest.approx(1.984 * 2.01, rel=0.01)


def test_probability_of_improvement_matches_mann_whitney_and_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0.5, 1, 12), rng.normal(0, 1, 9)

    def chance(a, b, axis=-1):
        return stats.mannwhitneyu(a, b, axis=axis, method="asymptotic").statistic / (12 * 9)

    plain = stats.bootstrap((first, second), chance, method="percentile", rng=rng, n_resamples=2000)
    wins = (first[:, None] > second).astype(float)
    mean, *ends = probability_of_improvement([wins])
    assert mean == pytest.approx(chance(first, second))
    assert ends == pytest.approx(plain.confidence_interval, abs=0.03)
    assert probability_of_improvement([wins, np.ones((2, 2))]).mean == pytest.approx((mean + 1) / 2)
