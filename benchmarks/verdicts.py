"""How often a policy whose true mean cost is exactly at its limit is called feasible.

Each simulated run meets four times as many episodes in training as it plans to test, as with the
default `test_share`, and an undecided test goes on as a trial's does.
"""

import argparse

import numpy as np
from rich.console import Console
from rich.table import Table

from rl_pareto.evaluation.episodes import Episodes
from rl_pareto.evaluation.scores import Evidence, Score
from rl_pareto.learning import monitor

# The limit, which is also the mean, and a draw of n costs.
DISTRIBUTIONS = {
    "crash 30%": (0.3, lambda rng, n: 1.0 * (rng.random(n) < 0.3)),
    "crash 3%": (0.03, lambda rng, n: 1.0 * (rng.random(n) < 0.03)),
    "crash 0.1%": (0.001, lambda rng, n: 1.0 * (rng.random(n) < 0.001)),
    "spike of 1,000 in 1%": (
        13,
        lambda rng, n: rng.uniform(2, 4, n) + 1000 * (rng.random(n) < 0.01),
    ),
    **{
        f"log-normal σ={sigma}": (1, lambda rng, n, s=sigma: rng.lognormal(-s * s / 2, s, n))
        for sigma in (1, 2, 3)
    },
    **{
        f"Pareto α={alpha}": (1, lambda rng, n, a=alpha: (rng.pareto(a, n) + 1) * (a - 1) / a)
        for alpha in (2.5, 1.5, 1.2)
    },
}


def false_passes(name, episodes, tests):
    (limit, draw), rng, passes = DISTRIBUTIONS[name], np.random.default_rng(episodes), 0
    sizes = monitor.TestSettings().sizes(episodes)
    for _ in range(tests):
        met = 1000 if "spike" in name else 0  # A spike that a run never meets is beyond any test.
        evidence = Evidence(met).including(draw(rng, 4 * episodes))
        costs = draw(rng, sizes[-1])
        played = Episodes(costs, costs, np.ones(len(costs)))
        # A mean over the limit cannot pass, and stopping there would only lower the count.
        under = (size for size in sizes if costs[:size].mean() < limit)
        passes += any(Score.of(played[:n], limit, evidence).verdict == "feasible" for n in under)
    return passes / tests


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=500)
    tests, counts = parser.parse_args().tests, (20, 100, 500, 4000)
    table = Table("Episode cost", *(f"{count:,} episodes" for count in counts))
    for name in DISTRIBUTIONS:
        table.add_row(name, *(f"{false_passes(name, count, tests):.1%}" for count in counts))
    Console(width=120).print(table)
