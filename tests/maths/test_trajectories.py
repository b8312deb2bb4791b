import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured
from scipy.signal import lfilter

from rl_pareto.maths.totals import totals_type
from rl_pareto.maths.trajectories import episode_totals, generalised_advantages


def test_advantages_are_discounted_sums_of_errors_within_each_episode():
    outcomes, values, next_values = np.random.default_rng(0).normal(size=(3, 9, 1, 2))
    ended = (np.arange(9) == 3)[:, None]
    errors = outcomes + 0.9 * next_values - values
    expected = [
        lfilter([1], [1, -0.9 * 0.8], e[::-1], axis=0)[::-1] for e in (errors[:4], errors[4:])
    ]

    advantages = generalised_advantages(outcomes, values, next_values, ended, 0.9, 0.8)

    assert advantages == pytest.approx(np.concatenate(expected))


def test_episode_totals_carry_over_between_rollouts():
    outcomes, running = np.tile([2.0, 1.0], (2, 1, 1)), np.zeros(1, totals_type())

    first = episode_totals(outcomes, np.array([[False], [False]]), running, 0.5)
    second = episode_totals(outcomes, np.array([[True], [True]]), running, 0.5)

    assert not len(first)
    assert structured_to_unstructured(second).tolist() == [[6, 3, 3, 1.75], [2, 1, 1, 1]]
