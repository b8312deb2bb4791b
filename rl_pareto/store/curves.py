"""Thin a trial's curves to the points that a report draws and an archive keeps."""

from collections.abc import Sequence

import numpy as np

from rl_pareto.store.trials import Curves

POINTS = 50
DRAWN = ("return", "cost", "cost_spent", "reward_weight", "threshold", "cosine", "multiplier")


def slots(steps: np.ndarray, total_steps: int) -> np.ndarray:
    """Which of the equal spans of training each row falls in. The last row may overshoot."""
    return np.clip(np.ceil(steps * POINTS / total_steps), 1, POINTS).astype(int) - 1


def thin(curves: Curves, total_steps: int, more: Sequence[str] = ()) -> Curves:
    """One row for each span: its last step, and means to four digits. Thinning twice is harmless.

    It keeps the columns that are drawn, each chance's and tail's value, and any `more`.
    Return and cost are means over the span's episodes; the cumulative `cost_spent` is its last.
    """
    if not len(curves.get("steps", ())):
        return {}
    _, span = np.unique(slots(curves["steps"], total_steps), return_inverse=True)
    last = np.flatnonzero(np.diff(span, append=-1))
    thinned = {"steps": curves["steps"][last]}
    tails = [name for name in curves if name.startswith(("chance/", "cvar/"))]
    for name in (*DRAWN, *tails, *more):
        values = curves.get(name)
        if values is None or not (known := np.isfinite(values)).any():
            continue
        weights = known * (curves.get("episodes", 1.0) if name in ("return", "cost") else 1.0)
        weights = np.nan_to_num(weights)
        with np.errstate(invalid="ignore"):
            means = np.bincount(span, np.nan_to_num(values) * weights) / np.bincount(span, weights)
        kept = values[last] if name == "cost_spent" else means
        thinned[name] = np.array([float(f"{value:.4g}") for value in kept])
    return thinned
