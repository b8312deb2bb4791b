"""The solvers for several costs, against SciPy's general one and against the closed forms."""

import numpy as np
import pytest
from parts import settings
from scipy.optimize import minimize

from rl_pareto import EpisodeStats, method
from rl_pareto.maths.cpo import Case, cpo_weights, joint_cpo_weights
from rl_pareto.maths.pareto import min_norm_shares

seeds = pytest.mark.parametrize("seed", range(40))
EXACT = {"method": "SLSQP", "tol": 1e-13, "options": {"maxiter": 500}}


@seeds
def test_min_norm_shares(seed):
    rng = np.random.default_rng(seed)
    gradients = rng.normal(0.3, size=(count := rng.integers(2, 18), 12))
    gram, whole = gradients @ gradients.T, {"type": "eq", "fun": lambda s: s.sum() - 1}
    best = minimize(
        lambda s: s @ gram @ s,
        np.full(count, 1 / count),
        bounds=[(0, 1)] * count,
        constraints=whole,
        **EXACT,
    )

    shares = min_norm_shares(gram)

    assert shares.min() >= 0 and shares.sum() == pytest.approx(1)
    assert shares @ gram @ shares == pytest.approx(best.fun, abs=1e-6)


@seeds
def test_cpos_step_under_several_constraints_of_any_size(seed):
    rng = np.random.default_rng(seed)
    gradients = rng.normal(size=(1 + (count := rng.integers(2, 8)), 10))
    violations, sizes = rng.normal(-0.1, 0.5, count), 10 ** rng.uniform(-3, 3, count + 1)
    holds = {"type": "ineq", "fun": lambda x: gradients[1:] @ x - violations}
    inside = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    nearest = minimize(lambda x: x @ x, np.zeros(10), constraints=holds, **EXACT).x
    scaled = gradients * sizes[:, None]

    weights, case = joint_cpo_weights(scaled @ scaled.T, violations * sizes[1:], 0.5)

    assert (case == Case.RECOVERY) == (nearest @ nearest >= 1)
    if case == Case.RECOVERY:
        expected = nearest / np.linalg.norm(nearest)
    else:
        expected = minimize(
            lambda x: -gradients[0] @ x, nearest, constraints=[holds, inside], **EXACT
        ).x
    np.testing.assert_allclose(weights @ scaled, expected, atol=1e-3)


@seeds
def test_with_one_cost_they_are_the_closed_forms(seed):
    rng = np.random.default_rng(seed)
    gradients, violation = (
        rng.normal(size=(2, 4)) * 10 ** rng.uniform(-1, 1, (2, 1)),
        rng.normal(0, 0.3),
    )
    gram, values = gradients @ gradients.T, settings()
    joint, closed = (
        joint_cpo_weights(gram, np.array([violation]), 0.02),
        cpo_weights(gram, violation, 0.02),
    )
    np.testing.assert_allclose(joint[0], closed[0], rtol=1e-3, atol=1e-6)

    control = method("control")
    alone = control.build(values)[1]
    alone.observe(EpisodeStats(0, rng.uniform(0, 50), 1, 25, 0))
    several = control.joint(values, parts=(alone,), names=("cost",))
    np.testing.assert_allclose(several.weights(gram), alone.weights(gram), atol=1e-6)
