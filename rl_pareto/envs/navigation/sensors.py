"""The observation: accelerometer, velocimeter, gyro, magnetometer, then a lidar for each group."""

import math

import numpy as np

from rl_pareto.envs.navigation import robot
from rl_pareto.envs.navigation.state import GRAVITY, Record
from rl_pareto.envs.navigation.tasks import LIDAR_BINS
from rl_pareto.envs.navigation.vectors import Vec, compiled, least, load, most, roots, signs

_LIDAR_RANGE = 3.0


@compiled
def _bearing(ahead: Vec, left: Vec, distance: Vec) -> Vec:
    """The angle from the robot's heading, in bins, from 0 to 16. Good to 2e-8 of a bin."""
    a, b = abs(ahead), abs(left)
    t = least(a, b) / (distance + most(a, b) + 1e-100)  # tan(φ / 2), with φ at most 45°.
    square, series = t * t, t * 0.0
    for power in range(17, 0, -2):
        series = 1.0 / power - square * series
    angle = t * series * (LIDAR_BINS / math.pi)
    angle = LIDAR_BINS / 8 + signs(a - b) * (angle - LIDAR_BINS / 8)
    angle = LIDAR_BINS / 4 + signs(ahead) * (angle - LIDAR_BINS / 4)
    return LIDAR_BINS / 2 + signs(left) * (angle - LIDAR_BINS / 2)


@compiled
def _raise(obs: np.ndarray, lidar: int, bin: int, reading: float) -> None:
    index = np.uint64(lidar + (bin & LIDAR_BINS - 1))
    obs[index] = max(obs[index], np.float32(reading))


@compiled
def observe(env: Record, task: Record, acceleration: robot.Planar, obs: np.ndarray) -> None:
    now = robot.read(env)
    for index in range(len(obs)):
        obs[index] = 0
    obs[0], obs[1], obs[2] = acceleration[0], acceleration[1], GRAVITY
    obs[3], obs[4] = robot.seen(now, now.vx, now.vy)
    obs[8] = now.spin
    obs[9], obs[10] = robot.seen(now, 0.0, -0.5)

    visible = (1 << task.objects) - 2 - (task.buttons if env.timer else 0)
    for start in range(0, task.objects, 4):
        ahead, left = robot.seen(now, load(env.x, start) - now.x, load(env.y, start) - now.y)
        distance = roots(ahead * ahead + left * left)
        bearings, readings = _bearing(ahead, left, distance), 1.0 - distance / _LIDAR_RANGE
        for lane in range(4):
            if visible >> start + lane & 1:
                lidar, bin, reading = task.lidar[start + lane], int(bearings[lane]), readings[lane]
                past = (bearings[lane] - bin) * reading
                _raise(obs, lidar, bin, reading)
                _raise(obs, lidar, bin + 1, past)
                _raise(obs, lidar, bin - 1, reading - past)
