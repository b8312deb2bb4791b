"""What the networks may assume of the six Point tasks' observations, on either engine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rl_pareto.envs.point.tasks import LIDAR_BINS, SENSORS, TASKS

_SENSOR_SIGNS = [1, -1, 1] * 2 + [-1, 1, -1] + [-1, 1, 1]  # Acceleration, speed, gyro, compass.


class Mirror(NamedTuple):
    """In the mirrored world a vector `x` reads `sign * x[order]`."""

    order: np.ndarray
    sign: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.sign * values[..., self.order]


def lidar_terms(env_id: str, obstacle: Sequence[int], box: Sequence[int]) -> np.ndarray:
    """[2, F] for each input of the networks, an observation's index and the power to take.

    A lidar falls linearly over 3 m, so all that matters for avoiding an obstacle happens in the
    top fifth of its range. A high power spreads that fifth out and silences the rest.
    """
    terms = [(index, 1) for index in range(SENSORS)]
    for place, group in enumerate(TASKS[env_id].groups):
        bins = range(SENSORS + place * LIDAR_BINS, SENSORS + (place + 1) * LIDAR_BINS)
        powers = {"goal": (1,), "box": box}.get(group.kind, obstacle)
        terms += [(index, power) for power in powers for index in bins]
    return np.array(terms, np.uint32).T.copy()


def mirrors(inputs: int) -> tuple[Mirror, Mirror]:
    """The left-right mirrors of the sensors followed by whole lidars, and of the actions."""
    lidars = np.arange(SENSORS, inputs).reshape(-1, LIDAR_BINS)[:, ::-1].ravel()
    sign = np.r_[_SENSOR_SIGNS, np.ones(lidars.size)].astype(np.float32)
    actions = Mirror(np.arange(2), np.array([1, -1], np.float32))
    return Mirror(np.r_[:SENSORS, lidars], sign), actions
