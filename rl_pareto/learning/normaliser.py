"""Running statistics of the observations."""

import numpy as np
from numba import njit

from rl_pareto.maths.reflection import Reflection


class Normaliser:
    """An affine map, with no clipping, so that it folds into a network's first layer."""

    def __init__(
        self,
        size: int,
        reflection: Reflection | None = None,
        least_std: float = 0,
        *,
        pooled: bool = False,
    ) -> None:
        """If `pooled`, all values share one mean and spread, as an image's pixels must."""
        self._pooled = pooled
        self.mean, self.std, self.variance = np.zeros(size), np.ones(size), np.zeros(size)
        self.bounds = np.array([np.full(size, np.inf), np.full(size, -np.inf)])
        self.count = 0
        self._reflection, self._least_std = reflection, least_std

    def update(self, obs: np.ndarray) -> None:
        """Take in [B, D] observations."""
        if self._reflection:
            obs = np.concatenate([obs, self._reflection(obs)])
        if self._pooled:
            obs = obs.reshape(-1, 1)
        self.count += len(obs)
        share, shift = len(obs) / self.count, obs.mean(0, np.float64) - self.mean
        self.mean += share * shift
        self.variance += share * (obs.var(0, np.float64) - self.variance + (1 - share) * shift**2)
        self.bounds[:] = np.fmin(self.bounds[0], obs.min(0)), np.fmax(self.bounds[1], obs.max(0))
        # A floor in the value's own units keeps rare spikes within about ten deviations.
        span = self.bounds[1] - self.bounds[0]
        varies = span > 1e-6 * np.maximum(np.abs(self.mean), 1e-3)
        self.std[:] = np.where(varies, np.sqrt(self.variance + (span / 10) ** 2), 1)
        np.maximum(self.std, self._least_std, out=self.std)

    def hold(self, mean: np.ndarray, std: np.ndarray) -> None:
        """Keep another policy's statistics, which its weights depend on."""
        self.mean[:], self.std[:], self.count = mean, std, -1

    @property
    def held(self) -> bool:
        return self.count < 0

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        scale = (1 / self.std).astype(np.float32)
        return _standardise(obs, self.mean.astype(np.float32), scale)


@njit(cache=True)
def _standardise(obs: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    result = np.empty(obs.shape, np.float32)
    for row in range(obs.shape[0]):
        for i in range(obs.shape[1]):
            result[row, i] = (obs[row, i] - mean[i]) * scale[i]
    return result
