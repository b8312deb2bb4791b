import numpy as np
import pytest
from scipy.optimize import minimize

from rl_pareto.maths.cpo import Case, cpo_weights

MAX_KL = 0.5


def solve(g, b, metric, c):
    natural = np.linalg.solve(metric, np.array([g, -b]).T).T
    weights, case = cpo_weights(natural @ metric @ natural.T, c, MAX_KL)
    return weights @ natural, case


def test_step_matches_slsqp_in_every_case():
    rng, cases = np.random.default_rng(0), []
    for _ in range(120):
        g, b, root = rng.normal(size=4), rng.normal(size=4), rng.normal(size=(4, 4))
        metric, c = root @ root.T + np.eye(4), 1.5 * rng.normal()
        region = {"type": "ineq", "fun": lambda x, h=metric: MAX_KL - x @ h @ x / 2}
        limit = {"type": "ineq", "fun": lambda x, b=b, c=c: -(c + b @ x)}
        options = {"method": "SLSQP", "options": {"ftol": 1e-10}}
        expected = minimize(b.dot, np.zeros(4), constraints=[region], **options).x
        if c + b @ expected < 0:
            expected = minimize((-g).dot, expected / 2, constraints=[region, limit], **options).x

        step, case = solve(g, b, metric, c)

        assert step == pytest.approx(expected, abs=2e-4)
        cases.append(case)
    assert min(map(cases.count, Case)) >= 10


@pytest.mark.parametrize("c", [-0.1, 0.0, 0.1])
@pytest.mark.parametrize(("g", "b"), [(0, 0), (0, 1), (1, 0), (1, 1), (1, -1)])
def test_zero_and_parallel_gradients_give_a_step_inside_the_region(g, b, c):
    step, _ = solve(np.array([g, 0.0]), np.array([b, 0.0]), np.eye(2), c)

    assert step @ step / 2 <= MAX_KL + 1e-12
    assert not b or c + b * step[0] <= 1e-12
