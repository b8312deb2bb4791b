import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from rl_pareto.maths.pareto import min_norm_share, pareto_weights, rebalanced_share


def random_gradients(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(2, 4)) * 10 ** rng.uniform(-1, 1, size=(2, 1))


def shortest_mix(gradients):
    def length(share):
        return np.linalg.norm([share, 1 - share] @ gradients)

    return minimize_scalar(length, bounds=(0, 1), options={"xatol": 1e-9}).x


@pytest.mark.parametrize("seed", range(50))
def test_shares_solve_problems_4_and_5(seed):
    gradients = random_gradients(seed)
    gram = gradients @ gradients.T
    normalised = gradients / gram.diagonal()[:, None]

    assert min_norm_share(gram) == pytest.approx(shortest_mix(gradients), abs=1e-5)
    assert rebalanced_share(gram) == pytest.approx(shortest_mix(normalised), abs=1e-5)


def test_normalised_weights_mix_the_normalised_gradients():
    gradients = random_gradients(0)
    gram = gradients @ gradients.T
    direction = pareto_weights(gram, 0.3, normalised=True) @ gradients
    expected = [0.3, 0.7] @ (gradients / gram.diagonal()[:, None])

    assert direction / np.linalg.norm(direction) == pytest.approx(
        expected / np.linalg.norm(expected)
    )


@pytest.mark.parametrize("lengths", [(2, 0), (0, 2), (0, 0)])
@pytest.mark.parametrize("share", [0, 1])
def test_a_flat_objective_leaves_the_other_to_be_followed(lengths, share):
    weights = pareto_weights(np.diag(lengths).astype(float), share, normalised=True)
    assert weights.tolist() == np.sign(lengths).tolist()
