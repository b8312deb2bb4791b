"""What is added up over an episode."""

import numpy as np

TOTALS = np.dtype([(name, "f8") for name in ("reward", "cost", "length", "discounted_cost")])


def mean_totals(episodes: np.ndarray) -> dict[str, float]:
    """By field; NaN if there are no episodes."""
    names = TOTALS.names or ()
    return {name: float(episodes[name].mean()) if len(episodes) else np.nan for name in names}
