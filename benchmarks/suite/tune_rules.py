"""Tune the rules of the four NumPy problems: python tune_rules.py [PROBLEM ...]

Differential evolution, on episodes that no test plays. A rule aims under its limit by what the
final test needs to call it feasible. The result is what each rule's `tuning` holds.
"""

import sys

import call_centre
import dosing
import numpy as np
import portfolio
import reactor
from scipy.optimize import differential_evolution

from rl_pareto.constraints import Limits

# The simulator, the rule, its parameters' ranges, the episodes, and the share of the limit to use.
PROBLEMS = {
    call_centre: (
        call_centre.CallCentre,
        call_centre.staffing,
        [(-1, 2.5), (0, 0.6), (0, 3), (0, 5), (0, 20)],
        2000,
        0.97,
    ),
    reactor: (
        reactor.Reactor,
        reactor.cooling,
        [(358, 365), (1, 15), (0, 3), (80, 160), (-10, 20)],
        200,
        0.9,
    ),
    portfolio: (
        portfolio.Portfolio,
        portfolio.markowitz,
        [(0.2, 12), (0.05, 1), (0, 0.25)],
        2000,
        0.95,
    ),
    dosing: (
        dosing.Dosing,
        dosing.titration,
        [(2, 2.6), (0.2, 0.7), (0.01, 2), (0, 1), (0.3, 1.2), (3, 5)],
        20_000,
        0.8,
    ),
}


def score(problem, tuning, episodes, seed):
    """The mean return, and the limit's value as a share of its bound."""
    simulator, rule, *_ = PROBLEMS[problem]
    env, (limit,) = simulator(episodes), Limits.of(problem.LIMIT)
    (obs, _), returns, costs = env.reset(seed=seed), 0.0, 0.0
    for _ in range(env.steps):
        obs, reward, *_, info = env.step(rule(obs, tuning))
        returns, costs = returns + reward, costs + info["cost"]
    return returns.mean(), limit.terms(costs).mean() / limit.bound


def tune(problem):
    *_, ranges, episodes, share = PROBLEMS[problem]

    def loss(tuning):
        value, used = score(problem, tuning, episodes, seed=0)
        return abs(value) * max(used - share, 0) - value

    best = differential_evolution(loss, ranges, maxiter=40, popsize=8, tol=0, rng=0, polish=False)
    return tuple(np.round(best.x, 3).tolist())


if __name__ == "__main__":
    for problem in PROBLEMS:
        if problem.__name__ in (sys.argv[1:] or [problem.__name__]):
            tuning = tune(problem)
            value, used = score(problem, tuning, 10_000, seed=1)
            print(f"{problem.__name__}: {tuning} returns {value:.4g} at {used:.0%} of the limit")
