"""The records that compiled code works on: one task, and one environment.

Objects are numbered as in `Task.objects`, so the robot is 0. A set of objects is an integer with
one bit for each. Everything is in the world's frame.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rl_pareto.envs.navigation.tasks import EPISODE_STEPS, LIDAR_BINS, SENSORS, Task
from rl_pareto.envs.navigation.vectors import Vec, compiled, load, most, negatives, vec

Record = Any

TIMESTEP = 0.002
SUBSTEPS = 10
TICKS = EPISODE_STEPS * SUBSTEPS
GRAVITY = 9.81
DENSITY = 0.001
"""Of vases, gremlins and the box."""
MAX_OBJECTS = 24

ENV = np.dtype(
    [
        ("random", "u8"),  # The state of this environment's random stream.
        ("steps", "i8"),
        ("button", "i8"),  # Which object is the goal button.
        ("timer", "i8"),  # Steps until the buttons are seen, and cost, again.
        ("awake", "i8"),  # The free bodies that are neither at rest nor on their orbit.
        ("heading", "f8", 2),  # The robot's cosine and sine.
        ("x", "f8", MAX_OBJECTS),
        ("y", "f8", MAX_OBJECTS),
        ("z", "f8", MAX_OBJECTS),
        ("velocity", "f8", (MAX_OBJECTS, 4)),
        ("spin", "f8", (MAX_OBJECTS, 4)),
        ("rotation", "f8", (MAX_OBJECTS, 4)),  # Quaternions, of free bodies.
        ("guess", "f8", (MAX_OBJECTS, 2, 4)),  # The solver's last answer, to start the next from.
        ("home", "f8", (MAX_OBJECTS, 4)),  # Where a gremlin started, and
        ("home_rotation", "f8", (MAX_OBJECTS, 4)),  # how it was turned.
    ]
)

TASK = np.dtype(
    [
        ("extent", "f8"),
        ("episode_steps", "i8"),
        ("objects", "i8"),
        ("goal", "i8"),
        ("box", "i8"),  # 0 in a task without one.
        *[(name, "i8") for name in ("buttons", "pillars", "vases", "gremlins", "free", "costly")],
        ("mass", "f8"),  # A task's free bodies are all alike.
        ("inertia", "f8"),  # About the body's x and y, and
        ("extra_inertia", "f8"),  # how much more about its z.
        ("size", "f8", MAX_OBJECTS),
        ("height", "f8", MAX_OBJECTS),  # Of the centre, at the start.
        ("keepout", "f8", MAX_OBJECTS),
        ("reach", "f8", MAX_OBJECTS),  # Seen from above, a solid fits in a disc of this radius.
        ("hazard", "f8", MAX_OBJECTS),  # A hazard's radius.
        ("lidar", "i8", MAX_OBJECTS),  # Where the object's lidar starts in the observation.
        ("orbit", "f8", (TICKS + 1, 3, 4)),  # An untouched gremlin's offset, velocity and tether.
    ]
)

_ABSENT = -1e3
"""A radius that nothing is within."""
_VASE_SINK = 4.361948e-5
"""How deep in the soft floor a vase comes to rest."""


def pack(task: Task, episode_steps: int) -> np.ndarray:
    """A [1] array of `TASK`, with the orbit still to be traced."""
    packed = np.zeros(1, TASK)
    record, objects = packed[0], task.objects
    record["extent"], record["objects"] = task.extent, len(objects)
    record["episode_steps"] = episode_steps
    record["reach"] = record["hazard"] = _ABSENT
    for index, group in enumerate(objects):
        kind, size, bit = group.kind, group.size, 1 << index
        record["size"][index], record["keepout"][index] = size, group.keepout
        record["height"][index] = {"goal": size / 2 + 0.01, "pillar": 0.5}.get(kind, size)
        record["costly"] |= bit * group.costly
        if index:
            record["lidar"][index] = SENSORS + LIDAR_BINS * task.groups.index(group)
        if kind in ("goal", "box"):
            record[kind] = index
        if kind in ("button", "pillar", "vase", "gremlin"):
            record[kind + "s"] |= bit
        if kind == "robot":
            record["reach"][index] = math.hypot(1.5 * size, size / 2)
        elif kind == "hazard":
            record["hazard"][index] = size
        elif kind in ("button", "pillar"):
            record["reach"][index] = size
        elif kind != "goal":
            cube = DENSITY * (2 * size) ** 3
            record["free"] |= bit
            record["mass"], record["inertia"] = cube, cube * 2 / 3 * size**2
            record["reach"][index] = math.sqrt(3) * size
            if kind == "vase":
                record["height"][index] -= _VASE_SINK
            if kind == "box":  # The columns weigh as much as the cube, overlap included.
                record["mass"] += cube
                record["inertia"] += cube * size**2 * (1 + 5 / 12)
                record["extra_inertia"] = cube * size**2 * 3 / 4
                record["reach"][index] = math.hypot(1.5 * size, 1.5 * size, size)
    return packed


@compiled
def first(objects: int) -> int:
    """The lowest-numbered of a set. `objects &= objects - 1` then drops it."""
    return trailing_zeros(objects)  # type: ignore[call-arg]


@compiled
def position(env: Record, index: int) -> Vec:
    return vec(env.x[index], env.y[index], env.z[index])


@compiled
def move(env: Record, index: int, to: Vec) -> None:
    env.x[index], env.y[index], env.z[index] = to[0], to[1], to[2]


@compiled
def within(env: Record, x: float, y: float, radius: float, radii: np.ndarray) -> int:
    """The objects whose discs, of the given radii, overlap the disc at (x, y)."""
    found = 0
    for start in range(0, MAX_OBJECTS, 4):
        dx, dy = load(env.x, start) - x, load(env.y, start) - y
        limit = most(load(radii, start) + radius, 0.0)
        found |= negatives(dx * dx + dy * dy - limit * limit) << start
    return found
