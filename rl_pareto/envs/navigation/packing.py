"""From a task's description to the record that compiled code reads."""

import math
from typing import NamedTuple

import numpy as np

from rl_pareto.envs.navigation import car, point
from rl_pareto.envs.navigation.state import BALL, BOX, PILLAR, WHEEL, Record, task_type
from rl_pareto.envs.navigation.tasks import LIDAR_BINS, Group, Task

_ABSENT = -1e3
"""A radius that nothing is within."""
_VASE_SINK = 4.361948e-5
"""How deep in the soft floor a vase comes to rest."""
_PILLAR_HEIGHT = 0.5
_WALL_SIDES = (1, 0), (-1, 0), (0, 1), (0, -1)


class Part(NamedTuple):
    """One solid of an object, in the object's frame."""

    kind: int
    centre: tuple[float, ...]
    half: tuple[float, ...]
    """A cylinder's are its radius twice, then half its length."""
    mobility: float = 0.0
    """Its body's inverse mass, averaged over the three directions."""
    rotor: int = 0
    """Which of the Car's turning parts it is, from 1."""
    is_rough: bool = False


def _robot_parts(kind: str) -> list[Part]:
    if kind == "point":
        mobility = 2 / (3 * point.MASS)  # It cannot move vertically.
        return [
            Part(BALL, (0, 0, 0), (point.RADIUS,) * 3, mobility, is_rough=True),
            Part(BOX, (point.RADIUS, 0, 0), (point.NOSE,) * 3, mobility),
        ]
    chassis, wheel, caster = car.MOBILITIES
    return [
        *(Part(BOX, centre, half, chassis) for centre, half in car.CHASSIS),
        Part(WHEEL, car.LEFT, car.WHEEL_HALF, wheel, 1),
        Part(WHEEL, car.RIGHT, car.WHEEL_HALF, wheel, 2),
        Part(BALL, car.CASTER, (car.RADIUS,) * 3, caster, 3),
    ]


def _free_parts(record: Record, group: Group, robot: str) -> list[Part]:
    size, is_box = group.size, group.kind == "box"
    cube = (0.0005 if is_box and robot == "Car" else 0.001) * (2 * size) ** 3
    record["mass"], record["inertia"] = cube, cube * 2 / 3 * size**2
    solids = [((0.0, 0.0, 0.0), (size, size, size))]
    if is_box:  # The columns weigh as much as the cube, overlap included.
        record["mass"] += cube
        record["inertia"] += cube * size**2 * (1 + 5 / 12)
        record["extra_inertia"] = cube * size**2 * 3 / 4
        column = size / 2, size / 2, size
        solids += [((x, y, 0.0), column) for y in (-size, size) for x in (size, -size)]
    return [Part(BOX, centre, half, 1 / record["mass"]) for centre, half in solids]


def _parts(record: Record, group: Group, robot: str) -> list[Part]:
    size = group.size
    match group.kind:
        case "point" | "car":
            return _robot_parts(group.kind)
        case "vase" | "gremlin" | "box":
            return _free_parts(record, group, robot)
        case "button":
            return [Part(BALL, (0, 0, 0), (size, size, size))]
        case "pillar":
            return [Part(PILLAR, (0, 0, 0), (size, size, _PILLAR_HEIGHT))]
    return []


def _reach(group: Group, parts: list[Part]) -> float:
    if group.kind == "point":  # It stays upright.
        return math.hypot(point.RADIUS + point.NOSE, point.NOSE)
    if group.kind in ("button", "pillar"):
        return group.size
    halves = (part.half[::-1] if part.kind == WHEEL else part.half for part in parts)
    corners = (np.abs(part.centre) + half for part, half in zip(parts, halves, strict=True))
    return max((math.hypot(*corner) for corner in corners), default=_ABSENT)


def _add_solids(record: Record, parts: list[Part], start: int) -> None:
    for row, part in enumerate(parts, start):
        record["solid"][row, :, :3] = part.centre, part.half
        record["bound"][row] = math.hypot(*part.half[{BALL: 2, BOX: 0}.get(part.kind, 1) :])
        for name in ("kind", "mobility", "rotor", "is_rough"):
            record[name][row] = getattr(part, name)


def pack(task: Task, episode_steps: int, capacity: int) -> np.ndarray:
    """A [1] array of `task_type`, with the orbit still to be traced."""
    packed = np.zeros(1, task_type(capacity))
    record, objects, rows = packed[0], task.objects, 0
    record["timestep"] = (car if task.robot == "Car" else point).TIMESTEP
    record["objects"], record["episode_steps"] = len(objects), episode_steps
    record["lidar_range"], record["walls"] = 6 if task.is_circle else 3, -_ABSENT
    record["reach"] = record["hazard"] = _ABSENT
    for group in dict.fromkeys(objects):
        kind, size, first = group.kind, group.size, objects.index(group)
        own, bits = slice(first, first + group.number), ((1 << group.number) - 1) << first
        parts = _parts(record, group, task.robot)
        _add_solids(record, parts, rows)
        record["solids"][own] = rows, (rows := rows + len(parts))
        record["size"][own], record["keepout"][own] = size, group.keepout
        record["reach"][own] = _reach(group, parts)
        heights = {"goal": size / 2 + 0.01, "pillar": _PILLAR_HEIGHT, "vase": size - _VASE_SINK}
        record["height"][own] = heights.get(kind, size)
        record["spot"][own, 2] = 0 if kind in ("circle", "wall") else task.extent - group.keepout
        record["costly"] |= bits * group.costly
        record["free"] |= bits * (kind in ("vase", "gremlin", "box"))
        if group in task.lidars:
            record["visible"] |= bits
            record["lidar"][own] = task.sensors + LIDAR_BINS * task.lidars.index(group)
        if kind in ("goal", "box", "circle"):
            record[kind] = first
        elif kind == "hazard":
            record["hazard"][own] = size
        elif kind == "wall":
            record["spot"][own, :2] = size * np.array(_WALL_SIDES[: group.number])
            record["walls"][: group.number // 2] = size
        elif first:
            record[group.name] = bits
    record["button_count"] = int(record["buttons"]).bit_count()
    return packed
