"""Gather an island: the bodies joined by contact to a given one, and all their contacts."""

import math

from rl_pareto.envs.navigation import robot
from rl_pareto.envs.navigation.boxes import Box, ball_and_box, box_and_box, floor_and_box
from rl_pareto.envs.navigation.contacts import FIXED, add_contact, close_pair
from rl_pareto.envs.navigation.island import ROUGH, SMOOTH
from rl_pareto.envs.navigation.pillars import pillar_and_box
from rl_pareto.envs.navigation.state import Record, first, position, within
from rl_pareto.envs.navigation.vectors import (
    Vec,
    axes_of,
    compiled,
    dot,
    load,
    most,
    spread,
    store,
    to_local,
    to_world,
    unit,
    vec,
)

_NOSE_REACH = math.sqrt(3) * robot.NOSE


@compiled
def _box(env: Record, task: Record, index: int) -> Box:
    """A free body's main cube, or the robot's nose."""
    centre, size = position(env, index), task.size[index]
    if index:
        return Box(centre, axes_of(load(env.rotation, index)), vec(size, size, size))
    cos, sin = env.heading[0], env.heading[1]
    axes = vec(cos, sin, 0.0), vec(-sin, cos, 0.0), vec(0.0, 0.0, 1.0)
    return Box(centre + axes[0] * robot.RADIUS, axes, vec(robot.NOSE, robot.NOSE, robot.NOSE))


@compiled
def _parts(task: Record, index: int) -> int:
    return 5 if index and index == task.box else 1


@compiled
def _part_in_body(half: Vec, part: int) -> tuple[Vec, Vec]:
    """A part's centre and half-sizes. Part 0 is the cube; 1 to 4 are the columns of Push's box."""
    if part == 0:
        return spread(0.0), half
    return half * vec(2 * (part & 1) - 1, (part - 1 & 2) - 1, 0.0), half * vec(0.5, 0.5, 1.0)


@compiled
def _part(body: Box, part: int) -> Box:
    centre, half = _part_in_body(body.half, part)
    return Box(body.centre + to_world(body.axes, centre), body.axes, half)


@compiled
def _reaches(local: Vec, radius: float, body: Box, part: int) -> bool:
    """Whether a ball, given in the body's frame, overlaps one of its parts."""
    centre, half = _part_in_body(body.half, part)
    gap = most(abs(local - centre) - half, 0.0)
    return dot(gap, gap) < radius * radius


@compiled
def _robot_and_body(env: Record, task: Record, island: Record, index: int) -> None:
    centre, nose, body = position(env, 0), _box(env, task, 0), _box(env, task, index)
    ball_at = to_local(body.axes, centre - body.centre)
    nose_at = to_local(body.axes, nose.centre - body.centre)
    for part in range(_parts(task, index)):
        if _reaches(ball_at, robot.RADIUS, body, part):
            point, normal, distance = ball_and_box(centre, robot.RADIUS, _part(body, part))
            add_contact(island, point, normal, distance, ROUGH)
        if _reaches(nose_at, _NOSE_REACH, body, part):
            box_and_box(island, nose, _part(body, part))


@compiled
def _fixed_and_body(env: Record, task: Record, island: Record, fixed: int, index: int) -> None:
    centre, radius, body = position(env, fixed), task.size[fixed], _box(env, task, index)
    pillar = task.pillars >> fixed & 1
    for part in range(_parts(task, index)):
        box = _part(body, part)
        if not pillar:
            point, normal, distance = ball_and_box(centre, radius, box)
            add_contact(island, point, normal, distance, SMOOTH)
            continue
        apart = (box.centre - centre) * vec(1.0, 1.0, 0.0)
        if dot(apart, apart) < (radius + math.sqrt(dot(box.half, box.half))) ** 2:
            point, normal, distance = pillar_and_box(centre, radius, box)
            add_contact(island, point, normal, distance, SMOOTH)
    if index == 0:
        apart = (position(env, 0) - centre) * vec(1.0, 1.0, 0.0)
        distance = math.sqrt(dot(apart, apart)) - radius - robot.RADIUS
        # How far into the overlap the point is. On a pillar, that is where MuJoCo's search ends.
        share = robot.RADIUS / (radius + robot.RADIUS) if pillar else 0.5
        point = position(env, 0) - unit(apart) * (robot.RADIUS + share * distance)
        add_contact(island, point, unit(apart), distance, ROUGH)


@compiled
def _mobility(task: Record, index: int) -> float:
    return 1 / task.mass if index else 2 / (3 * robot.MASS)  # The robot cannot move vertically.


@compiled
def gather(env: Record, task: Record, island: Record, seed: int, done: int) -> tuple[int, int]:
    """Fill `island`, starting from object `seed` and leaving out the set `done`.

    Returns:
        The island's members, and what the seed touches.
    """
    slot = 1 if seed else 0
    island.packs = island.contacts = island.paired = island.pairs = island.floor_start[1] = 0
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
                floor_and_box(island, _part(body, part), mobility)
            island.floor_start[slot + 1] = island.packs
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
            if island.contacts == island.paired:
                continue
            touched |= (index == seed) << other
            if not free:
                close_pair(island, FIXED, slot, mobility)
                continue
            if not members >> other & 1:
                island.member[slots], island.slot[other] = other, slots
                members, slots = members | 1 << other, slots + 1
            close_pair(island, island.slot[low], island.slot[high], mobility + 1 / task.mass)
        slot += 1
    island.start, island.stop = 2 if seed else 1, 2 * slots
    return members, touched
