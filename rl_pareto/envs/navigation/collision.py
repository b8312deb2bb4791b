"""Gather an island: the bodies joined by contact to a given one, and all their contacts."""

import math

from rl_pareto.envs.navigation import robot
from rl_pareto.envs.navigation.boxes import ball_and_box, box_and_box
from rl_pareto.envs.navigation.contacts import FIXED, add_contact, close_pair
from rl_pareto.envs.navigation.convex import convex_contact
from rl_pareto.envs.navigation.floor import add_floor_contacts
from rl_pareto.envs.navigation.island import ROUGH, SMOOTH
from rl_pareto.envs.navigation.joints import rotor_slot
from rl_pareto.envs.navigation.state import (
    BALL,
    BOX,
    PILLAR,
    WHEEL,
    Record,
    Solid,
    first,
    position,
    tilts,
    within,
)
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    axes_of,
    compiled,
    dot,
    load,
    most,
    store,
    to_local,
    to_world,
    unit,
    vec,
)


@compiled
def _axes(env: Record, task: Record, index: int) -> Axes:
    if index == 0:
        return robot.axes(env)
    if task.free >> index & 1:
        return axes_of(load(env.rotation, index))
    return vec(1.0, 0.0, 0.0), vec(0.0, 1.0, 0.0), vec(0.0, 0.0, 1.0)


@compiled
def _solid(task: Record, row: int, origin: Vec, axes: Axes) -> Solid:
    centre, kind = origin + to_world(axes, load(task.solid, (row, 0))), task.kind[row]
    own = (axes[1], axes[2], axes[0]) if kind == WHEEL else axes
    return Solid(kind, centre, own, load(task.solid, (row, 1)))


@compiled
def _slot_of(island: Record, task: Record, row: int, slot: int) -> int:
    is_rotor = tilts(island) and task.rotor[row] > 0
    return rotor_slot(island, task.rotor[row] - 1) if is_rotor else slot


@compiled
def _ball_and_round(ball: Solid, other: Solid) -> tuple[Vec, Vec, float]:
    """With another ball, or the side of a pillar."""
    radius, both, is_pillar = ball.half[0], ball.half[0] + other.half[0], other.kind == PILLAR
    apart = (other.centre - ball.centre) * vec(1.0, 1.0, 1.0 - is_pillar)
    distance = math.sqrt(dot(apart, apart)) - both
    # How far into the overlap the point is. On a pillar, that is where MuJoCo's search ends.
    share = radius / both if is_pillar else 0.5
    return ball.centre + unit(apart) * (radius + share * distance), unit(apart), distance


@compiled
def _collide(island: Record, a: Solid, b: Solid, is_rough: bool) -> None:
    """The first is of the earlier kind. Normals point from it."""
    if a.kind == BOX:
        box_and_box(island, a, b)
        return
    if a.kind != BALL or b.kind == WHEEL:
        point, normal, distance = convex_contact(a, b)
    elif b.kind == BOX:
        point, normal, distance = ball_and_box(a.centre, a.half[0], b)
    else:
        point, normal, distance = _ball_and_round(a, b)
    add_contact(island, point, normal, distance, ROUGH if is_rough else SMOOTH)


@compiled
def _touch(
    island: Record, task: Record, own: tuple[Solid, int, int], other: int, origin: Vec, axes: Axes
) -> None:
    """Add the contacts of a solid, given with its row and its object, with another object."""
    solid, row, index = own
    local = to_local(axes, solid.centre - origin)
    for part in range(task.solids[other, 0], task.solids[other, 1]):
        gap = most(abs(local - load(task.solid, (part, 0))) - load(task.solid, (part, 1)), 0.0)
        if dot(gap, gap) < task.bound[row] ** 2:
            theirs = _solid(task, part, origin, axes)
            is_first = solid.kind < theirs.kind or (solid.kind == theirs.kind and index < other)
            a, b = (solid, theirs) if is_first else (theirs, solid)
            island.sense = -1.0 if is_first else 1.0
            _collide(island, a, b, task.is_rough[row] > 0)


@compiled
def gather(env: Record, task: Record, island: Record, seed: int, done: int) -> tuple[int, int]:
    """Fill `island`, starting from object `seed` and leaving out the set `done`.

    Returns:
        The island's members, and what the seed touches.
    """
    slot = 1 if seed else 0
    island.packs = island.footings = island.contacts = island.paired = island.pairs = 0
    island.member[slot], island.slot[seed] = seed, slot
    store(island.origin, 0, vec(env.x[seed], env.y[seed], 0.0))
    members, touched, slots = 1 << seed, 0, slot + 1
    while slot < slots:
        index = island.member[slot]
        origin, axes = position(env, index), _axes(env, task, index)
        start, stop = task.solids[index, 0], task.solids[index, 1]
        done |= 1 << index
        if index or tilts(env):
            for row in range(start, stop):
                own, solid = _slot_of(island, task, row, slot), _solid(task, row, origin, axes)
                add_floor_contacts(island, own, solid, task.mobility[row])
        near = within(env, env.x[index], env.y[index], task.reach[index], task.reach) & ~done
        while near:
            other = first(near)
            near &= near - 1
            place, turn = position(env, other), _axes(env, task, other)
            for row in range(start, stop):
                _touch(
                    island, task, (_solid(task, row, origin, axes), row, index), other, place, turn
                )
                if island.contacts == island.paired:
                    continue
                touched |= (index == seed) << other
                is_free = task.free >> other & 1
                if is_free and not members >> other & 1:
                    island.member[slots], island.slot[other] = other, slots
                    members, slots = members | 1 << other, slots + 1
                mobility = task.mobility[row] + task.mobility[task.solids[other, 0]]
                own = _slot_of(island, task, row, slot)
                close_pair(island, island.slot[other] if is_free else FIXED, own, mobility)
        slot += 1
    island.start, island.stop = 2 if seed else 0 if tilts(env) else 1, 2 * slots
    return members, touched
