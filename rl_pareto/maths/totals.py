"""What is added up over an episode."""

import numpy as np


def totals_type(costs: int = 1) -> np.dtype:
    """Only the first cost is also discounted."""
    fields = ("reward", "f8"), ("cost", "f8", (costs,)), ("length", "f8"), ("discounted_cost", "f8")
    return np.dtype(list(fields))


def mean_totals(episodes: np.ndarray) -> dict[str, float]:
    """By field, with the first cost; NaN if there are no episodes."""
    columns = {name: episodes[name] for name in episodes.dtype.names or ()}
    columns["cost"] = columns["cost"][:, 0]
    return {name: float(own.mean()) if len(own) else np.nan for name, own in columns.items()}
