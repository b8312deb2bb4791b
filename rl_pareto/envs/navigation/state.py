"""The records that compiled code works on: one task, and one environment.

Objects are numbered as in `Task.objects`, so the robot is 0. A set of objects is an integer with
one bit for each. Everything is in the world's frame. Code is compiled for each type of record, so
the Point pays nothing for the Car, nor a small task for a large one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import overload

from rl_pareto.envs.navigation.tasks import EPISODE_STEPS
from rl_pareto.envs.navigation.vectors import (
    INLINED,
    Axes,
    Vec,
    compiled,
    load,
    most,
    negatives,
    vec,
)

Record = Any
Action = tuple[float, float]

SUBSTEPS = 10
TICKS = EPISODE_STEPS * SUBSTEPS
GRAVITY = 9.81

BALL, WHEEL, PILLAR, BOX = range(4)
"""The kinds of solid, in the order in which MuJoCo takes two of them."""
_MOST_SOLIDS = 16


class Solid(NamedTuple):
    kind: int
    centre: Vec
    axes: Axes
    half: Vec
    """A cylinder's are its radius twice, then half its length."""


def env_type(capacity: int, is_car: bool) -> np.dtype:
    fields: list[Any] = [
        ("random", "u8"),  # The state of this environment's random stream.
        ("steps", "i8"),
        ("button", "i8"),  # Which object is the goal button.
        ("timer", "i8"),  # Steps until the buttons are seen, and cost, again.
        ("awake", "i8"),  # The free bodies that are neither at rest nor on their orbit.
        ("heading", "f8", 2),  # The Point's cosine and sine.
        ("x", "f8", capacity),
        ("y", "f8", capacity),
        ("z", "f8", capacity),
        ("velocity", "f8", (capacity, 4)),
        ("spin", "f8", (capacity, 4)),
        ("rotation", "f8", (capacity, 4)),  # Quaternions, of free bodies and the Car.
        ("guess", "f8", (capacity, 2, 4)),  # The solver's last answer, to start the next from.
        ("home", "f8", (capacity, 4)),  # Where a gremlin started, and
        ("home_rotation", "f8", (capacity, 4)),  # how it was turned.
    ]
    car = [
        ("joints", "f8", (2, 4)),  # The wheels' rates, then the caster's, in the chassis's frame.
        ("joint_guess", "f8", (2, 4)),
        ("caster", "f8", (1, 4)),  # Its quaternion, from the chassis.
    ]
    return np.dtype(fields + car * is_car)


def task_type(capacity: int) -> np.dtype:
    sets = "buttons", "pillars", "vases", "gremlins", "free", "costly", "visible"
    return np.dtype(
        [
            ("timestep", "f8"),
            ("episode_steps", "i8"),
            ("objects", "i8"),
            *[(name, "i8") for name in ("goal", "box", "circle")],  # 0 in a task without one.
            *[(name, "i8") for name in sets],
            ("button_count", "i8"),
            ("lidar_range", "f8"),
            ("walls", "f8", 2),  # It costs to be further out than this, in x or in y.
            ("mass", "f8"),  # A task's free bodies are all alike.
            ("inertia", "f8"),  # About the body's x and y, and
            ("extra_inertia", "f8"),  # how much more about its z.
            ("size", "f8", capacity),
            ("height", "f8", capacity),  # Of the centre, at the start,
            ("spot", "f8", (capacity, 3)),  # which is within the third of the first two.
            ("keepout", "f8", capacity),
            ("reach", "f8", capacity),  # Seen from above, its solids fit in a disc of this radius.
            ("hazard", "f8", capacity),  # A hazard's radius.
            ("lidar", "i8", capacity),  # Where the object's lidar starts in the observation.
            ("solids", "i8", (capacity, 2)),  # The range of its rows in what follows.
            ("solid", "f8", (_MOST_SOLIDS, 2, 4)),  # Its centre in the body, and its half-sizes.
            *[(name, "f8", _MOST_SOLIDS) for name in ("bound", "mobility")],
            *[(name, "i8", _MOST_SOLIDS) for name in ("kind", "rotor", "is_rough")],
            ("orbit", "f8", (TICKS + 1, 3, 4)),  # An untouched gremlin's offset, velocity, tether.
        ]
    )


def by_robot(point: Any, car: Any) -> Callable[..., Any]:
    """One of two compiled functions, chosen by the type of the first argument: a record."""

    def either(*args: Any) -> Any:
        """Only compiled code calls it."""

    @overload(either, jit_options=INLINED, strict=False)
    def _(*args: Any) -> Any:
        return (car if "joints" in args[0].fields else point).py_func

    return either


tilts = by_robot(compiled(lambda record: False), compiled(lambda record: True))
"""Whether the robot stands on the floor, rather than sliding in a plane above it."""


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
    for start in range(0, len(radii), 4):
        dx, dy = load(env.x, start) - x, load(env.y, start) - y
        limit = most(load(radii, start) + radius, 0.0)
        found |= negatives(dx * dx + dy * dy - limit * limit) << start
    return found
