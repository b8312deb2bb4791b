"""Simulate the choice of a final policy on synthetic, skewed episode costs.

Fifteen candidates have true mean costs scattered about an aim under the limit of 25. Return is
13 at the limit and rises by 0.25 for each unit of cost. "Given up" is the return lost against the
best candidate that is truly within the limit.
"""

import argparse

import numpy as np
from rich.console import Console
from rich.table import Table

from rl_pareto.evaluation.episodes import Episodes
from rl_pareto.evaluation.scores import Evidence, Score
from rl_pareto.evaluation.selection import Race

LIMIT, CANDIDATES, SCATTER = 25, 15, 2.5
CASES = [  # Episode cost's standard deviation, aim, validation episodes, test episodes.
    (30, 24, 4000, 1000),
    (30, 21, 4000, 1000),
    (30, 22.6, 2500, 2500),
    (30, 23, 4000, 4000),
    (90, 19, 2500, 2500),
    (90, 19, 4000, 1000),
    (90, 14, 4000, 1000),
    (30, 19, 250, 250),
]


def trial(rng, spread, aim, validation, test):
    costs = np.maximum(rng.normal(aim, SCATTER, CANDIDATES), 1)
    returns = 13 + 0.25 * (costs - LIMIT) + rng.normal(0, 0.3, CANDIDATES)

    def play(index, number, count):
        shape = (LIMIT / spread) ** 2 * costs[index] / LIMIT  # `spread` holds at the limit.
        drawn = rng.gamma(shape, costs[index] / shape, count)
        return Episodes(rng.normal(returns[index], 4, count), drawn, np.ones(count))

    sizes = range(test, 4 * test + 1, test)
    race = Race(CANDIDATES, LIMIT, validation, sizes, Evidence())
    winner = race.run(play)
    episodes = play(winner, 0, sizes[-1])
    verdicts = (Score.of(episodes[:size], LIMIT, race.evidence).verdict for size in sizes)
    feasible = next((verdict for verdict in verdicts if verdict != "undecided"), None) == "feasible"
    given_up = returns[(costs <= LIMIT) | (costs == costs.min())].max() - returns[winner]
    spent = sum(map(len, race.played.values()))
    return 100 * feasible, 100 * (costs[winner] <= LIMIT), costs[winner], given_up, spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    table = Table("Cost sd", "Aim", "Validation", "Test")
    for name in ("Feasible %", "Truly within %", "True cost", "Given up", "Spent"):
        table.add_column(name)
    for case in CASES:
        rng = np.random.default_rng(0)
        means = np.mean([trial(rng, *case) for _ in range(trials)], axis=0)
        table.add_row(*map(str, case), *(f"{mean:.1f}" for mean in means))
    Console(width=120).print(table)
