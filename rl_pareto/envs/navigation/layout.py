"""Draw the start of an episode, and each new goal.

Random numbers are used in Safety-Gymnasium's order, even for the turn of a disc, so that the two
give the same layouts and goals when fed the same numbers.
"""

import math

import numpy as np

from rl_pareto.envs.navigation import robot
from rl_pareto.envs.navigation.state import Record, first, position, within
from rl_pareto.envs.navigation.vectors import Vec, compiled, spread, store, vec4

_TRIES = 100
_GOAL_TRIES = 10_000


@compiled
def _uniform(env: Record) -> float:
    """The next number in [0, 1) of the environment's SplitMix64 stream."""
    env.random += np.uint64(0x9E3779B97F4A7C15)
    bits = env.random
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@compiled
def _place(env: Record, task: Record, index: int, others: int, tries: int) -> bool:
    """Move an object to a random place clear of the set `others`, if one turns up."""
    keepout, extent = task.keepout[index], task.spot[index, 2]
    for _ in range(tries):
        x = task.spot[index, 0] + extent * (2 * _uniform(env) - 1)
        y = task.spot[index, 1] + extent * (2 * _uniform(env) - 1)
        if not within(env, x, y, keepout, task.keepout) & others:
            env.x[index], env.y[index] = x, y
            return True
    return False


@compiled
def draw_goal(env: Record, task: Record) -> bool:
    """False if there is no room for one."""
    if task.buttons:
        env.button = first(task.buttons) + int(task.button_count * _uniform(env))
        env.x[task.goal], env.y[task.goal] = env.x[env.button], env.y[env.button]
        return True
    others = (1 << task.objects) - 1 - (1 << task.goal)
    return _place(env, task, task.goal, others, np.int64(_GOAL_TRIES))


@compiled
def place_all(env: Record, task: Record) -> bool:
    """One attempt at a layout."""
    for index in range(task.objects):
        if not _place(env, task, np.int64(index), (1 << index) - 1, np.int64(_TRIES)):
            return False
    return True


@compiled
def draw_layout(env: Record, task: Record) -> Vec:
    """Return what the accelerometer reads."""
    while not place_all(env, task):
        pass
    zero = reading = spread(0.0)
    for index in range(task.objects):
        env.z[index] = task.height[index]
        store(env.velocity, index, zero)
        store(env.spin, index, zero)
        store(env.guess, (index, 0), zero)
        store(env.guess, (index, 1), zero)
        angle = 2 * math.pi * _uniform(env)
        if index == 0:
            reading = robot.place(env, angle)
        elif task.free >> index & 1:
            rotation = vec4(0.0, 0.0, math.sin(angle / 2), math.cos(angle / 2))
            store(env.rotation, index, rotation)
            store(env.home_rotation, index, rotation)
            store(env.home, index, position(env, index))
    env.steps = env.timer = 0
    env.awake = 1 << task.box if task.box else 0  # It has yet to sink into the floor.
    if task.goal:
        draw_goal(env, task)
    return reading
