"""The left-right symmetry of the Point tasks, on either engine."""

import re
from typing import NamedTuple

import numpy as np

_SENSOR_SIGNS = [1, -1, 1] * 2 + [-1, 1, -1] + [-1, 1, 1]  # Acceleration, speed, gyro, compass.
_LIDAR_BINS = 16


class Mirror(NamedTuple):
    """In the mirrored world a vector `x` reads `sign * x[order]`."""

    order: np.ndarray
    sign: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.sign * values[..., self.order]


def mirrors(env_id: str, obs_size: int) -> tuple[Mirror, Mirror] | None:
    """The mirrors of an environment's observations and actions, where they are known."""
    if not re.fullmatch(r"SafetyPoint(Goal|Button|Push)[012]-v0", env_id):
        return None
    sensors = len(_SENSOR_SIGNS)
    lidars = np.arange(sensors, obs_size).reshape(-1, _LIDAR_BINS)[:, ::-1].ravel()
    sign = np.r_[_SENSOR_SIGNS, np.ones(lidars.size)].astype(np.float32)
    return Mirror(np.r_[:sensors, lidars], sign), Mirror(
        np.arange(2), np.array([1, -1], np.float32)
    )
