"""Gather an island: the bodies joined by contact to a given one, and all their contacts."""

import math

import numpy as np

from rl_pareto.envs.point import robot
from rl_pareto.envs.point.boxes import Box, ball_and_box, box_and_box, floor_and_box, gap_to_box
from rl_pareto.envs.point.pillars import pillar_and_body
from rl_pareto.envs.point.solver import (
    FIXED,
    FLOOR,
    ROUGH,
    SMOOTH,
    add_contact,
    close_pair,
    has_open_contacts,
)
from rl_pareto.envs.point.state import Record, first, position, within
from rl_pareto.envs.point.vectors import (
    Vec,
    axes_of,
    compiled,
    dot,
    inlined,
    load,
    store,
    to_local,
    to_world,
    unit,
    vec,
)

_NOSE_REACH = math.sqrt(3) * robot.NOSE


@inlined
def _box(env: Record, task: Record, index: int) -> Box:
    """A free body's main cube, or the robot's nose."""
    centre, size = position(env, index), task.size[index]
    if index:
        return Box(centre, axes_of(load(env.rotation, index)), vec(size, size, size))
    cos, sin = env.heading[0], env.heading[1]
    axes = vec(cos, sin, 0.0), vec(-sin, cos, 0.0), vec(0.0, 0.0, 1.0)
    return Box(centre + axes[0] * robot.RADIUS, axes, vec(robot.NOSE, robot.NOSE, robot.NOSE))


@inlined
def _parts(task: Record, index: int) -> int:
    return 5 if index and index == task.box else 1


@inlined
def _part(body: Box, part: int) -> Box:
    """Part 0 is the cube itself; 1 to 4 are the columns on the corners of the box in Push."""
    if part == 0:
        return body
    x, y = 2 * (part & 1) - 1, (part - 1 & 2) - 1
    centre = body.centre + (body.axes[0] * x + body.axes[1] * y) * body.half[0]
    return Box(centre, body.axes, body.half * vec(0.5, 0.5, 1.0))


@inlined
def _robot_and_body(env: Record, task: Record, island: Record, index: int) -> None:
    centre, nose, body = position(env, 0), _box(env, task, 0), _box(env, task, index)
    for part in range(_parts(task, index)):
        box = _part(body, part)
        point, normal, distance = ball_and_box(centre, robot.RADIUS, box)
        if distance < 0:
            add_contact(island, point, normal, distance, ROUGH)
        gap = gap_to_box(nose.centre, box)
        if dot(gap, gap) < _NOSE_REACH**2:
            box_and_box(island, nose, box)


@inlined
def _may_touch_pillar(centre: Vec, radius: float, box: Box) -> bool:
    """False if a wall between the two is easy to find."""
    level = vec(1.0, 1.0, 0.0)
    gap = gap_to_box(vec(centre[0], centre[1], box.centre[2]), box)
    out = unit(to_world(box.axes, gap) * level)
    return dot(box.centre - centre, out) - dot(abs(to_local(box.axes, out)), box.half) < radius


@compiled
def _fixed_and_body(env: Record, task: Record, island: Record, fixed: int, index: int) -> None:
    centre, radius, body = position(env, fixed), task.size[fixed], _box(env, task, index)
    pillar = task.pillars >> fixed & 1
    for part in range(_parts(task, index)):
        box = _part(body, part)
        if not pillar:
            point, normal, distance = ball_and_box(centre, radius, box)
            add_contact(island, point, normal, distance, SMOOTH)
        elif _may_touch_pillar(centre, radius, box):
            point, normal, distance = pillar_and_body(centre, radius, box, index < 0)
            add_contact(island, point, normal, distance, SMOOTH)
    if index == 0:
        ball = Box(position(env, 0), body.axes, vec(robot.RADIUS, robot.RADIUS, robot.RADIUS))
        apart = (ball.centre - centre) * vec(1.0, 1.0, 0.0)
        distance = math.sqrt(dot(apart, apart)) - radius - robot.RADIUS
        if distance < 0:
            normal = unit(apart)
            point = centre + normal * (radius + distance / 2)
            if pillar:
                point, normal, distance = pillar_and_body(centre, radius, ball, index == 0)
            add_contact(island, point, normal, distance, ROUGH)


@inlined
def _mobility(task: Record, index: int) -> float:
    return 1 / task.mass if index else 2 / (3 * robot.MASS)  # The robot cannot move vertically.


@compiled
def gather(env: Record, task: Record, island: Record, seed: int, done: int) -> tuple[int, int]:
    """Fill `island`, starting from object `seed` and leaving out the set `done`.

    Returns:
        The island's members, and what the seed touches.
    """
    slot = 1 if seed else 0
    island.contacts = island.pairs = island.closed = 0
    island.member[slot], island.slot[seed] = seed, slot
    store(island.origin, 0, vec(env.x[seed], env.y[seed], 0.0))
    members, touched, slots = 1 << seed, 0, slot + 1
    while slot < slots:
        index = island.member[slot]
        mobility = _mobility(task, index)
        done |= 1 << index
        if index:
            body = _box(env, task, index)
            for part in range(_parts(task, index)):
                floor_and_box(island, _part(body, part))
            if has_open_contacts(island):
                close_pair(island, np.int64(FLOOR), slot, mobility)
        near = within(env, env.x[index], env.y[index], task.reach[index], task.reach) & ~done
        while near:
            other = first(near)
            near &= near - 1
            free = task.free >> other & 1
            low, high = min(index, other), max(index, other)
            if not free:
                _fixed_and_body(env, task, island, other, index)
            elif index == 0:
                _robot_and_body(env, task, island, other)
            else:
                box_and_box(island, _box(env, task, low), _box(env, task, high))
            if not has_open_contacts(island):
                continue
            touched |= (index == seed) << other
            if not free:
                close_pair(island, np.int64(FIXED), slot, mobility)
                continue
            if not members >> other & 1:
                island.member[slots], island.slot[other] = other, slots
                members, slots = members | 1 << other, slots + 1
            close_pair(island, island.slot[low], island.slot[high], mobility + 1 / task.mass)
        slot += 1
    island.start, island.stop = 2 if seed else 1, 2 * slots
    return members, touched
