"""Sums along the time axis of [time, env] rollouts."""

import numpy as np
from numba import njit


@njit(cache=True)
def generalised_advantages(
    outcomes: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """A_t = δ_t + γλ A_{t+1} within an episode (Schulman et al., 2016, Eq. 16).

    Args:
        outcomes: [T, N, K] what step t earned of each objective.
        values: [T, N, K] of the state before step t.
        next_values: [T, N, K] of the state after it: 0 where the episode is over.
        ended: [T, N] whether step t ended its episode, for either reason.
    """
    advantages = outcomes + gamma * next_values - values
    for t in range(len(ended) - 2, -1, -1):
        for env in range(ended.shape[1]):
            if not ended[t, env]:
                for k in range(outcomes.shape[2]):
                    advantages[t, env, k] += gamma * gae_lambda * advantages[t + 1, env, k]
    return advantages


@njit(cache=True)
def totals_before(values: np.ndarray, ended: np.ndarray, start: np.ndarray) -> np.ndarray:
    """[T, N] each episode's sum of [T, N] values before step t, given the [N] sums at t = 0."""
    totals = np.empty(ended.shape)
    for env in range(ended.shape[1]):
        total = start[env]
        for t in range(ended.shape[0]):
            totals[t, env] = total
            total = 0.0 if ended[t, env] else total + values[t, env]
    return totals


@njit(cache=True)
def episode_totals(
    outcomes: np.ndarray, ended: np.ndarray, running: np.ndarray, gamma: float
) -> np.ndarray:
    """[E] the totals (`totals_type`) of the episodes that end.

    Args:
        outcomes: [T, N, 1 + K] reward and costs.
        ended: [T, N].
        running: [N] the same for the episodes under way; updated in place.
    """
    totals = np.empty(ended.sum(), running.dtype)
    count = 0
    for t in range(ended.shape[0]):
        for env in range(ended.shape[1]):
            own, cost = running[env], outcomes[t, env, 1]
            own.reward += outcomes[t, env, 0]
            for k in range(len(own.cost)):
                own.cost[k] += outcomes[t, env, 1 + k]
            if cost:
                own.discounted_cost += cost * gamma**own.length
            own.length += 1
            if ended[t, env]:
                totals[count] = own
                own.reward = own.length = own.discounted_cost = 0.0
                own.cost[:] = 0.0
                count += 1
    return totals
