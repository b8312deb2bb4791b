"""Figures and a table for docs/cpo-study.md, from the three CPO sweeps in experiments/.

python benchmarks/cpo_study.py runs/cpo-cartpole runs/cpo-lander runs/cpo-lander-long --out DIR
"""

import argparse
from collections import defaultdict
from pathlib import Path

import gymnasium
import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from rl_pareto.store.trials import list_trials

LABELS = {
    "return": "Return",
    "cost": "Cost",
    "cg_residual": "Relative residual, reward",
    "cg_residual_cost": "Relative residual, cost",
    "cg_error_bound": "Forward-error bound, reward",
}


def cells(trials, setting):
    """The trials by their value of one setting, with the other that is studied at its default."""
    other, default = ("max_kl", 0.01) if setting == "cg_iterations" else ("cg_iterations", 10)
    groups = defaultdict(list)
    for trial in trials:
        if trial.record.settings[other] == default:
            groups[trial.record.settings[setting]].append(trial)
    return dict(sorted(groups.items()))


def draw(panel, trials, key, label=None):
    values = np.array([trial.curves()[key] for trial in trials])
    iterations = np.arange(1, values.shape[1] + 1)
    if key.startswith("cg_"):  # A batch with no cost has nothing to solve for.
        panel.semilogy(iterations, np.ma.median(np.ma.masked_equal(values, 0), 0), label=label)
    else:
        values = np.ma.masked_invalid(values)
        panel.plot(iterations, values.mean(0), label=label)
        panel.fill_between(iterations, values.min(0), values.max(0), alpha=0.15)
    if key == "cost":
        panel.axhline(trials[0].record.cost_limit, color="black", linestyle="--", linewidth=1)
    panel.set(xlabel="Iteration", title=LABELS[key])


def compare(sweeps, setting, keys):
    figure = Figure((2.9 * len(keys), 5), layout="constrained")
    for panels, trials in zip(figure.subplots(len(sweeps), len(keys)), sweeps, strict=True):
        panels[0].set_ylabel(trials[0].record.env)
        for value, group in cells(trials, setting).items():
            for panel, key in zip(panels, keys, strict=True):
                draw(panel, group, key, f"{value:g}")
            describe(group, f"`{setting}` {value:g}")
    figure.legend(*panels[0].get_legend_handles_labels(), title=setting, loc="outside right center")
    return figure


def describe(trials, name):
    tests = np.array([[trial.result[key] for key in ("return", "cost")] for trial in trials])
    curves = [trial.curves() for trial in trials]
    spent = np.mean([curve["cost_spent"][-1] for curve in curves])
    residual = np.median([curve["cg_residual"] for curve in curves])
    bound = np.median([curve.get("cg_error_bound", np.nan) for curve in curves])
    print(
        f"| {trials[0].record.env} | {name} | {tests[:, 0].mean():.0f} ({tests[:, 0].min():.0f}) "
        f"| {tests[:, 1].mean():.2f} ({tests[:, 1].max():.2f}) | {spent:,.0f} "
        f"| {residual:.1g} | {bound:.2g} |"
    )


def landings(trials):
    figure = Figure((10, 2.8), layout="constrained")
    *panels, speeds = figure.subplots(1, 3)
    for panel, key in zip(panels, ("return", "cost"), strict=True):
        draw(panel, trials, key)
    describe(trials, "300 iterations")
    env, rng = gymnasium.make(trials[0].record.env), np.random.default_rng(0)
    policies, landed, speeding = [trial.policy() for trial in trials], 0, 0
    for episode in range(100):
        obs, _ = env.reset(seed=episode)
        trace, over = [], False
        while not over:
            action = int(policies[episode % len(policies)].act(obs, rng))
            obs, reward, terminated, truncated, _ = env.step(action)
            trace.append(abs(obs[2]) + abs(obs[3]))
            over = terminated or truncated
        landed += terminated and reward == 100  # The task's prize for coming to rest.
        speeding += max(trace) > 1.5
        speeds.plot(trace, color="C0", alpha=0.25, linewidth=0.7)
    speeds.axhline(1.5, color="black", linestyle="--", linewidth=1)
    speeds.set(xlabel="Step", title="Speed, in 100 episodes")
    print(f"\nOf 100 episodes, {landed} came to rest and {speeding} passed a speed of 1.5.")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs=3)
    parser.add_argument("--out", type=Path, default=Path("docs/images"))
    arguments = parser.parse_args()
    *short, long = map(list_trials, arguments.sweeps)
    style.use("tableau-colorblind10")
    print("| Task | Run | Return (worst) | Cost (worst) | Cost in training | Residual | Bound |")
    print("| --- " * 7 + "|")
    compare(short, "cg_iterations", LABELS).savefig(arguments.out / "cpo-cg.png", dpi=80)
    compare(short, "max_kl", ("return", "cost")).savefig(arguments.out / "cpo-region.png", dpi=90)
    landings(long).savefig(arguments.out / "cpo-lander.png", dpi=90)
