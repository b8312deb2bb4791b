"""What the networks may assume of observations in Goal, Button and Push, on either engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_pareto.envs.family import Priors
from rl_pareto.envs.navigation.tasks import LIDAR_BINS, NAVIGATION
from rl_pareto.maths.reflection import Reflection
from rl_pareto.settings import Settings, setting, whole_numbers

_POINT_SIGNS = [1, -1, 1] * 2 + [-1, 1, -1] + [-1, 1, 1]  # Acceleration, speed, gyro, compass.
_ACROSS = np.array([-1, 1, 1])  # The Car faces along y. It adds its caster's spin and rotation.
_CAR_SIGNS = np.r_[
    _ACROSS, _ACROSS, -_ACROSS, _ACROSS, -_ACROSS, np.outer(_ACROSS, _ACROSS).ravel()
]
_LEAST_STD = 1e-3  # A high power of a lidar may stay near 0 for long, and then reach 1.

Powers: Any = whole_numbers(31)


@dataclass
class LidarSettings:
    obstacle_powers: Powers = setting((4, 16), "The powers of each obstacle's lidar that are seen.")
    box_powers: Powers = setting((1, 8), "The same for the lidar of Push's box.")


@dataclass
class RobotSettings:
    symmetry: bool = setting(True, "Tie the weights so that left mirrors right.")
    initial_drive: float = setting(0.3, "The mean forward action at the start.", ge=-1, le=1)


def lidar_priors(env_id: str, settings: Settings) -> Priors:
    robot = NAVIGATION[env_id].robot
    terms = lidar_terms(env_id, settings.obstacle_powers, settings.box_powers)
    tied = reflections(robot, terms.shape[1]) if settings.get("symmetry") else None
    drive = None
    if "symmetry" in settings:
        drive = settings.initial_drive, settings.initial_drive * (robot == "Car")
    return Priors(terms, tied, drive, _LEAST_STD)


def lidar_terms(env_id: str, obstacle: Sequence[int], box: Sequence[int]) -> np.ndarray:
    """[2, F] for each input of the networks, an observation's index and the power to take.

    A lidar falls linearly over 3 m, so all that matters for avoiding an obstacle happens in the
    top fifth of its range. A high power spreads that fifth out and silences the rest.
    """
    task = NAVIGATION[env_id]
    terms = [(index, 1) for index in range(task.sensors)]
    for place, group in enumerate(task.lidars):
        bins = range(task.sensors + place * LIDAR_BINS, task.sensors + (place + 1) * LIDAR_BINS)
        powers = {"goal": (1,), "box": box}.get(group.kind, obstacle)
        terms += [(index, power) for power in powers for index in bins]
    return np.array(terms, np.uint32).T.copy()


def reflections(robot: str, inputs: int) -> tuple[Reflection, Reflection]:
    """The left-right mirrors of the sensors followed by whole lidars, and of the actions."""
    is_car = robot == "Car"
    signs = _CAR_SIGNS if is_car else _POINT_SIGNS
    lidars = np.arange(len(signs), inputs).reshape(-1, LIDAR_BINS)[:, ::-1]
    lidars = np.roll(lidars, LIDAR_BINS // 2 * is_car, axis=1).ravel()
    order, sign = ([1, 0], [1, 1]) if is_car else ([0, 1], [1, -1])
    return (
        Reflection(
            np.r_[: len(signs), lidars], np.r_[signs, np.ones(lidars.size)].astype(np.float32)
        ),
        Reflection(np.array(order), np.array(sign, np.float32)),
    )
