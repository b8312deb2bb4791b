import numpy as np
import pytest
from parts import combiner

from rl_pareto.learning.combiner import EpisodeStats


def grams(count=300):
    rng = np.random.default_rng(0)
    gradients = rng.normal(size=(count, 2, 4)) * 10 ** rng.uniform(-2, 2, size=(count, 2, 1))
    return gradients @ gradients.swapaxes(1, 2)


def episodes(cost, mean_return=0.0, steps=0):
    return EpisodeStats(mean_return, cost, 1000, 25, steps)


def test_lemma_4_1_the_rebalanced_direction_improves_both_objectives():
    for gram in grams():
        assert (gram @ combiner("control-p").weights(gram) > 0).all()


def test_theorem_4_2_gains_are_equal_under_mgda_and_follow_squared_lengths_when_rebalanced():
    conflicting = [gram for gram in grams() if gram[0, 1] < 0]
    assert len(conflicting) > 100
    for gram in conflicting:
        plain, rebalanced = (gram @ combiner(name).weights(gram) for name in ("mgda", "control-p"))
        assert plain[0] / plain[1] == pytest.approx(1, rel=1e-4)
        assert rebalanced[0] / rebalanced[1] == pytest.approx(gram[0, 0] / gram[1, 1], rel=1e-4)


def test_the_raw_reading_breaks_the_lemma():
    gram = np.array([[9, -1.5], [-1.5, 1]])
    gains = gram @ combiner("control-p", rebalance_on="raw").weights(gram)
    assert gains == pytest.approx([6.981, -1.019], abs=1e-3)


@pytest.mark.parametrize(("cost", "weights"), [(100, [0, 1]), (0, [1, 0])])
@pytest.mark.parametrize("name", ["control", "control-r"])
def test_the_band_ends_up_following_one_objective_alone(name, cost, weights):
    control = combiner(name)
    for _ in range(1000):
        control.observe(episodes(cost))
    assert control.weights(grams(1)[0]) == pytest.approx(weights)
    assert control.saturated() == (cost > 25)


def test_the_stepped_rule_clips_by_side_and_moves_by_trend():
    threshold = combiner("control", threshold_rule="stepped", initial_threshold=0.5).threshold
    history = []
    for check, (cost, gain) in enumerate([(40, 9), (50, 9), (45, 9), (25, 9), (20, 8)], 1):
        threshold.observe(episodes(cost, gain, check * 100_000))
        history.append([threshold.low, threshold.high])
    np.testing.assert_allclose(history, [[0, 0.5], [0, 0.45], [0, 0.45], [0.45, 1], [0.5, 1]])


def test_the_printed_rule_clips_only_on_a_bad_trend():
    threshold = combiner("control", threshold_rule="printed", initial_threshold=0.3).threshold
    history = []
    for cost, gain in [(40, 9), (50, 9), (45, 9), (20, 9), (20, 8)]:
        threshold.observe(episodes(cost, gain))
        history.append([threshold.low, threshold.high])
    np.testing.assert_allclose(history, [[0, 1], [0, 0.3], [0, 1], [0, 1], [0.7, 1]])
