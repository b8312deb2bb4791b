"""The steps that each method needs to come within 5% of on-policy CONTROL's final return.

python benchmarks/steps_needed.py DIR [DIR ...]

A method has got there at the first of the 50 points of its training curves, averaged over seeds,
at which the return is that high and the limit holds, provided that its final policies hold the
limit on average. There must be just one limit.
"""

import sys
import warnings

import numpy as np

from rl_pareto.report.cells import FINAL_TEST, load_cells
from rl_pareto.store.curves import POINTS
from rl_pareto.store.labels import group, show


def needed(cell, goal):
    (limit,) = cell.record.limits
    names = "return", "cost" if limit.kind == "mean" else f"{limit.kind}/{limit.name}"
    with warnings.catch_warnings(action="ignore"):  # A span in which no episode ended.
        returns, costs = (np.nanmean(cell.curves[name], axis=0) for name in names)
    reached = np.flatnonzero((returns >= goal) & (costs <= limit.bound))
    if not (len(reached) and cell.scores[FINAL_TEST].within):
        return None
    return (reached[0] + 1) * cell.record.total_steps // POINTS


def rows(cells):
    (on_policy,) = (cell for cell in cells if cell.record.algorithm == "control")
    final = on_policy.scores[FINAL_TEST].returns.mean
    goal = final - 0.05 * abs(final)
    theirs = needed(on_policy, goal)
    for cell in sorted(cells, key=lambda cell: (cell.record.algorithm, cell.record.total_steps)):
        score, steps = cell.scores[FINAL_TEST], needed(cell, goal)
        feasible = sum(seed["verdict"] == "feasible" for seed in score.seeds)
        yield (
            cell.task.partition(":")[0],
            cell.method,
            show(cell.record.total_steps),
            f"{score.returns.mean:.4g} / {score.values[0].mean:.3g}",
            f"{feasible} of {len(score.seeds)}",
            show(int(steps)) if steps else "Not reached",
            f"{steps / theirs:.2g}" if steps and theirs else "",
        )


if __name__ == "__main__":
    print("| Task | Method | Budget | Return / cost | Feasible | Steps needed | Over CONTROL's |")
    print("| --- " * 7 + "|")
    places = group(load_cells(sys.argv[1:]), lambda cell: (cell.task, str(cell.record.limits)))
    for cells in places.values():
        if any("replay_size" in cell.settings for cell in cells):
            for row in rows([cell for cell in cells if not cell.record.is_rule]):
                print("| " + " | ".join(row) + " |")
