"""The observation: accelerometer, velocimeter, gyro, magnetometer, any joints, then lidars."""

import math

import numpy as np

from rl_pareto.envs.navigation import robot
from rl_pareto.envs.navigation.state import Record
from rl_pareto.envs.navigation.tasks import LIDAR_BINS
from rl_pareto.envs.navigation.vectors import (
    Vec,
    compiled,
    least,
    load,
    most,
    roots,
    signs,
    to_local,
    vec,
)


@compiled
def _bearing(ahead: Vec, left: Vec, distance: Vec) -> Vec:
    """The angle from the robot's x, in bins, from 0 to 16. Good to 2e-8 of a bin."""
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
def observe(env: Record, task: Record, accelerometer: Vec, obs: np.ndarray) -> None:
    for index in range(len(obs)):
        obs[index] = 0
    axes = x, y, _ = robot.axes(env)
    velocity, spin = to_local(axes, load(env.velocity, 0)), to_local(axes, load(env.spin, 0))
    compass = to_local(axes, vec(0.0, -0.5, 0.0))
    for i in range(3):
        obs[i], obs[3 + i], obs[6 + i] = accelerometer[i], velocity[i], spin[i]
        obs[9 + i] = compass[i]
    robot.sense_joints(env, obs)

    visible = task.visible & ~(task.buttons if env.timer else 0)
    for start in range(0, task.objects, 4):
        east, north = load(env.x, start) - env.x[0], load(env.y, start) - env.y[0]
        ahead = east * x[0] + north * x[1] - env.z[0] * x[2]  # Lidars aim at the floor.
        left = east * y[0] + north * y[1] - env.z[0] * y[2]
        distance = roots(ahead * ahead + left * left)
        bearings, readings = _bearing(ahead, left, distance), 1.0 - distance / task.lidar_range
        for lane in range(4):
            if visible >> start + lane & 1:
                lidar, bin, reading = task.lidar[start + lane], int(bearings[lane]), readings[lane]
                past = (bearings[lane] - bin) * reading
                _raise(obs, lidar, bin, reading)
                _raise(obs, lidar, bin + 1, past)
                _raise(obs, lidar, bin - 1, reading - past)
