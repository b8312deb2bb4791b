"""A search's trials: where they are kept, and how they rank."""

import math
from collections.abc import Sequence

import numpy as np

from rl_pareto.store.folder import Folder
from rl_pareto.store.trials import Trial, find_trials

FOLDER = "search"
BEST = "best.yaml"
FIRST_SEED = 10**9
"""A search's trial n has this seed plus n."""
RUNGS = (0.25, 0.5)
"""The shares of its steps at which a trial goes on only if it is in the better half."""

_TIER = 1000.0  # More than the asinh of any number.
_WINDOW = 0.2  # Of the steps to a rung: those over which its scores are averaged.
_TOLERANCE = 1.0  # Up to twice its limit, a cost can still be brought down.


def search_trials(sweep: Folder) -> list[Trial]:
    return sorted(find_trials(sweep / FOLDER), key=lambda t: (t.record.algorithm, t.record.seed))


def every_trial(sweep: Folder) -> list[Trial]:
    return [*search_trials(sweep), *find_trials(sweep)]


def place(trial: Trial) -> str:
    """Its path within the sweep's folder."""
    return f"{FOLDER}/{trial.folder.name}" if trial.record.searched else trial.folder.name


def number(trial: Trial) -> int:
    return trial.record.seed - FIRST_SEED


def drawn(trial: Trial) -> dict[str, object]:
    return {name: trial.record.settings[name] for name in trial.record.searched}


def rungs_passed(trial: Trial) -> list[float]:
    return [rung for rung in RUNGS if trial.progress.steps >= rung * trial.record.total_steps]


def merit(trial: Trial) -> float:
    """Higher is better: the feasible by return, then the undecided, the infeasible, the stopped."""
    if not trial.result:
        return merit_at(trial, max(rungs_passed(trial), default=RUNGS[0]))
    excess = trial.record.limits.excess(own["value"] for own in trial.result["constraints"])
    doubt = _TIER * (trial.result["verdict"] != "feasible")
    return _ranked(trial.result["return"], excess) - doubt


def merit_at(trial: Trial, rung: float) -> float:
    """By the training episodes just before a rung."""
    curves, limits = trial.curves(), trial.record.limits
    steps = rung * trial.record.total_steps
    ended = np.flatnonzero(curves["episodes"][: np.searchsorted(curves["steps"], steps) + 1])
    if not len(ended):
        return -6 * _TIER
    rows = ended[(curves["steps"][ended] >= (1 - _WINDOW) * steps) | (ended == ended[-1])]
    names = ["cost"] if limits.is_plain else [f"{own.kind}/{own.name}" for own in limits]
    returns, *values = (
        np.average(curves[name][rows], weights=curves["episodes"][rows])
        for name in ("return", *names)
    )
    return _ranked(returns, limits.excess(values) - _TOLERANCE) - 4 * _TIER


def _ranked(returns: float, excess: float) -> float:
    return math.asinh(returns) if excess <= 0 else -_TIER - math.asinh(excess)


def winner(trials: Sequence[Trial]) -> Trial | None:
    return max((trial for trial in trials if trial.result), key=merit, default=None)
