"""The suite's table, from result folders: python table.py DIR [DIR ...]"""

import sys
from importlib import import_module

from rl_pareto.report.cells import FINAL_TEST, load_cells
from rl_pareto.store.labels import group


def entry(cell, rule):
    score = cell.scores[FINAL_TEST]
    values = " / ".join(f"{value.mean:.3g}" for value in score.values)
    feasible = sum(seed["verdict"] == "feasible" for seed in score.seeds)
    gain = (score.returns.mean - rule) / abs(rule)
    against = "" if cell.record.is_rule else f" ({gain:+.1%})"
    return f"{score.returns.mean:.4g}{against} at {values}; {feasible} of {len(score.seeds)}"


if __name__ == "__main__":
    print("| Problem | Limits | Rule | CONTROL | PPO-Lag | Bound |\n" + "| --- " * 6 + "|")
    for env, cells in group(load_cells(sys.argv[1:]), lambda cell: cell.record.env).items():
        own = {"rule" if c.record.is_rule else c.record.algorithm: c for c in cells}
        rule, module = own["rule"].scores[FINAL_TEST].returns.mean, env.partition(":")[0]
        entries = [entry(own[k], rule) if k in own else "" for k in ("rule", "control", "ppo-lag")]
        bound = getattr(import_module(module), "bound", None)
        row = [module, str(cells[0].record.limits), *entries, f"{bound():.4g}" if bound else ""]
        print("| " + " | ".join(row).replace("-", "−") + " |")
