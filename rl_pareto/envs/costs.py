"""Finding named costs in a step's `info`, and showing a policy what it has spent of them.

The reference engine's worker runs this file too.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_pareto.envs.batch import EnvBatch, Step


def costs_in(result: Sequence[Any], axes: int = 0) -> dict[str, Any]:
    """Every name that a step of five or six values gives. A vector environment's have one axis."""
    named = dict(result[-1]) if isinstance(result[-1], Mapping) else {}
    cost = named.pop("cost", result[2] if len(result) == 6 else None)
    if isinstance(cost, Mapping):
        parts = {str(name): value for name, value in cost.items()}
    elif cost is None:
        parts = {}
    elif np.ndim(cost) > axes:
        columns = np.reshape(cost, (*np.shape(cost)[:axes], -1)).T
        parts = {str(index): value for index, value in enumerate(columns)}
    else:
        return named | {"cost": cost}
    only = {"cost": next(iter(parts.values()))} if len(parts) == 1 else {}
    return named | only | parts


def require_costs(env_id: str, wanted: Sequence[str], given: Sequence[str]) -> None:
    for name in wanted:
        if name not in given:
            raise ValueError(
                f"{env_id} gave no cost named {name!r}. It gives: {', '.join(given) or 'none'}. "
                "Set a rare cost on every step, to 0 if nothing went wrong."
            )


def budget_inputs(spent: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Totals as shares of their limits, up to twice. Any cost uses up a limit of 0."""
    return np.clip(spent / np.maximum(limits, 1e-30), -2, 2).astype(np.float32)


class Budgeted:
    """An `EnvBatch` whose observations end with what each episode has spent of some costs."""

    def __init__(self, batch: EnvBatch, columns: Sequence[int], limits: Sequence[float]) -> None:
        self.batch, self.columns, self.limits = batch, np.array(columns), np.array(limits)
        self.obs_size = batch.obs_size + len(columns)
        self.obs_shape = getattr(batch, "obs_shape", (batch.obs_size,))
        self.spent = np.zeros((batch.num_envs, len(columns)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.batch, name)

    def _shown(self, obs: np.ndarray) -> np.ndarray:
        return np.concatenate([obs, budget_inputs(self.spent, self.limits)], axis=1)

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        self.spent[:] = 0
        return self._shown(self.batch.reset(seed))

    def restart(self, which: np.ndarray) -> np.ndarray:
        self.spent[which] = 0
        return self._shown(self.batch.restart(which))

    def step(self, actions: np.ndarray) -> Step:
        obs, outcomes, terminated, truncated, final_obs = self.batch.step(actions)
        self.spent += outcomes[:, self.columns]
        ended = terminated | truncated
        if not ended.any():
            obs = self._shown(obs)
            return Step(obs, outcomes, terminated, truncated, obs)
        final_obs = self._shown(final_obs)
        self.spent[ended] = 0
        return Step(self._shown(obs), outcomes, terminated, truncated, final_obs)

    def get_state(self) -> dict[str, np.ndarray] | None:
        state = self.batch.get_state()
        return state and state | {"spent": self.spent.copy()}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        self.spent[:] = state["spent"]
        self.batch.set_state(state)
