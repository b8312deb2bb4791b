import numpy as np
import pytest
from scipy.sparse.linalg import cg

from rl_pareto.maths.krylov import conjugate_gradient, largest_eigenvalue

ROOT = np.random.default_rng(0).normal(size=(12, 12))
MATRIX, TARGET = ROOT @ ROOT.T + np.eye(12), np.arange(12.0)


def test_truncated_solve_matches_scipy():
    expected, _ = cg(MATRIX, TARGET, maxiter=4, rtol=0)
    assert conjugate_gradient(MATRIX.dot, TARGET, 4) == pytest.approx(expected)


def test_spare_iterations_and_a_zero_target_do_no_harm():
    assert conjugate_gradient(MATRIX.dot, TARGET, 500) == pytest.approx(
        np.linalg.solve(MATRIX, TARGET)
    )
    assert not conjugate_gradient(MATRIX.dot, 0 * TARGET, 5).any()


def test_power_iteration_finds_the_largest_eigenvalue():
    expected = np.linalg.eigvalsh(MATRIX)[-1]
    assert largest_eigenvalue(MATRIX.dot, TARGET, 200) == pytest.approx(expected)
