"""MuJoCo's soft contact model, for one island of touching bodies.

Every constraint here has the same damping B, so the unknown is u = acceleration + B · velocity.
With M the inertia and f the other forces, u minimises

    ½ uᵀ M u − uᵀ (f + B · M · velocity) + ½ Σ weight · min(0, J u + bias)²

over the ten edges of each contact's friction pyramid: the normal ± μ times each of two slides, one
spin and two rolls. An edge pushes while J u + bias < 0.

Every body's u is a twist about one origin, which makes a contact's Hessian the same for both its
bodies. A twist is two blocks: tilting (vz, ωx, ωy) and planar (vx, vy, ωz). Each body has a slot,
and blocks 2 · slot and 2 · slot + 1. Slot 0 is the robot's. The Point's does not tilt.
"""

from typing import Any

import numpy as np

from rl_pareto.envs.navigation.state import Record, tilts
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    compiled,
    cross,
    least,
    load,
    most,
    spread,
    store,
    vec,
)

# MuJoCo's default solref (0.02, 1) and solimp (0.9, 0.95, 0.001).
DAMPING = 2 / (0.95 * 0.02)
STIFFNESS = 1 / (0.95 * 0.02) ** 2
SMOOTH = (0.005, 0.0001)
"""Friction against spinning and rolling. Against sliding it is always 1."""
ROUGH = (0.01, 0.01)
"""The same, where the Point's ball is one of the two."""

MAX_CONTACTS = 512
"""Beside the floor's: room for eleven between every two of ten vases; any more are dropped."""
ROTORS = 3
_MOST_PARTS = 16


def island_type(bodies: int, capacity: int, is_car: bool) -> np.dtype:
    """For so many free bodies. The Car's joints and rotors take the last slots."""
    slots = 1 + bodies + (1 + ROTORS) * is_car
    fields: list[Any] = [
        ("origin", "f8", (1, 4)),
        ("twist", "f8", (2 * slots, 4)),
        ("previous", "f8", (2 * slots, 4)),
        ("drive", "f8", (2 * slots, 4)),  # f + B · M · velocity.
        ("inertia", "f8", (slots, 3, 3, 4)),  # Each body's `Blocks`.
        ("hessian", "f8", (2 * slots, 2 * slots, 3, 4)),  # The blocks on and above the diagonal.
        ("floor", "f8", (slots + _MOST_PARTS, 15, 4)),  # Packs of four contacts: see floor.py.
        ("contact", "f8", (MAX_CONTACTS, 17, 4)),  # See contacts.py.
        *[("joints", "f8", (ROTORS, 2, 3, 4))] * is_car,
        ("footing", "i8", (slots, 3)),  # A slot, and the range of its packs.
        ("pair", "i8", (MAX_CONTACTS, 4)),  # Two slots, and the range of their contacts.
        ("member", "i8", slots),  # The object in each slot, and
        ("slot", "i8", capacity),  # the reverse.
        ("sense", "f8"),  # ±1, for the normals of the contacts that are being added.
        ("packs", "i8"),
        ("footings", "i8"),
        ("contacts", "i8"),
        ("paired", "i8"),  # How many contacts belong to a pair so far.
        ("pairs", "i8"),
        ("start", "i8"),  # The range of the bodies' blocks to solve for.
        ("stop", "i8"),
    ]
    return np.dtype(fields)


Blocks = tuple[Axes, Axes, Axes]
"""A symmetric 6 × 6 matrix, as the rows of its tilting, mixed and planar blocks."""


@compiled
def impedance(distance: Vec) -> Vec:
    x = least(abs(distance) * 1000.0, 1.0)
    late = most(x - 0.5, 0.0)
    return 0.9 + 0.05 * (2.0 * x * x - 4.0 * late * late)


@compiled
def edge_terms(distance: Vec, mobility: float) -> tuple[Vec, Vec]:
    """The weight and the bias of a contact's edges.

    Args:
        mobility: the sum of the bodies' inverse masses, each averaged over the three directions.
    """
    hardness = impedance(distance)
    return hardness / ((1.0 - hardness) * (4 * mobility)), STIFFNESS * hardness * distance


@compiled
def mark_edges(marks: np.ndarray, i: int, j: int, normal: Vec, friction: Vec) -> tuple[Vec, Vec]:
    """Note in `marks[i, j : j + 2]` which of the edges normal ± friction push.

    Returns:
        Their squared pushes, and the squared error of going by the earlier marks.
    """
    plus, minus = normal + friction, normal - friction
    push, counter = least(plus, 0.0), least(minus, 0.0)
    wrong = load(marks, (i, j)) * plus - push, load(marks, (i, j + 1)) * minus - counter
    store(marks, (i, j), plus < 0.0)
    store(marks, (i, j + 1), minus < 0.0)
    return push * push + counter * counter, wrong[0] * wrong[0] + wrong[1] * wrong[1]


@compiled
def marked_weights(marks: np.ndarray, i: int, j: int, weight: Vec) -> tuple[Vec, Vec]:
    """The sum, and the difference, of the weights of two opposite edges, where they push."""
    plus, minus = load(marks, (i, j)), load(marks, (i, j + 1))
    return weight * (plus + minus), weight * (plus - minus)


@compiled
def blocks_of(linear: Vec, angular: Vec) -> tuple[Vec, Vec]:
    return vec(linear[2], angular[0], angular[1]), vec(linear[0], linear[1], angular[2])


@compiled
def set_body(
    island: Record, slot: int, centre: Vec, mass: float, inertia: Axes, force: Vec, torque: Vec
) -> None:
    """Give a slot its M, and its f + B · M · velocity, both about its centre of mass."""
    arm = centre - load(island.origin, 0)
    x, y, z = arm[0], arm[1], arm[2]
    (ix, iy, iz), blocks = inertia, island.inertia
    store(blocks, (slot, 0, 0), mass * vec(1.0, y, -x))
    store(blocks, (slot, 0, 1), mass * vec(y, y * y + z * z, -x * y) + vec(0.0, ix[0], ix[1]))
    store(blocks, (slot, 0, 2), mass * vec(-x, -x * y, x * x + z * z) + vec(0.0, iy[0], iy[1]))
    store(blocks, (slot, 1, 0), spread(0.0))
    store(blocks, (slot, 1, 1), vec(0.0, -mass * z, ix[2] - mass * z * x))
    store(blocks, (slot, 1, 2), vec(mass * z, 0.0, iy[2] - mass * z * y))
    store(blocks, (slot, 2, 0), mass * vec(1.0, 0.0, -y))
    store(blocks, (slot, 2, 1), mass * vec(0.0, 1.0, x))
    store(blocks, (slot, 2, 2), vec(-mass * y, mass * x, mass * (x * x + y * y) + iz[2]))
    tilting, planar = blocks_of(force, torque + cross(arm, force))
    store(island.drive, 2 * slot, tilting)
    store(island.drive, 2 * slot + 1, planar)


@compiled
def set_twist(island: Record, slot: int, point: Vec, linear: Vec, angular: Vec) -> None:
    """Start the search from this u, whose linear part is that of `point`."""
    tilting, planar = blocks_of(linear + cross(point - load(island.origin, 0), angular), angular)
    store(island.twist, 2 * slot, tilting)
    store(island.twist, 2 * slot + 1, planar)


@compiled
def get_twist(island: Record, slot: int, point: Vec) -> tuple[Vec, Vec]:
    tilting, planar = load(island.twist, 2 * slot), load(island.twist, 2 * slot + 1)
    angular = vec(tilting[1], tilting[2], planar[2])
    linear = vec(planar[0], planar[1], tilting[0])
    return linear + cross(angular, point - load(island.origin, 0)), angular


@compiled
def block(array: np.ndarray, i: int, j: int) -> Axes:
    return load(array, (i, j, 0)), load(array, (i, j, 1)), load(array, (i, j, 2))


@compiled
def set_block(array: np.ndarray, i: int, j: int, rows: Axes) -> None:
    store(array, (i, j, 0), rows[0])
    store(array, (i, j, 1), rows[1])
    store(array, (i, j, 2), rows[2])


@compiled
def add_block(array: np.ndarray, i: int, j: int, sign: float, rows: Axes) -> None:
    x, y, z = block(array, i, j)
    set_block(array, i, j, (x + sign * rows[0], y + sign * rows[1], z + sign * rows[2]))


@compiled
def add_to_body(island: Record, slot: int, hessian: Blocks, tilting: Vec, planar: Vec) -> None:
    """Add to one body's part of the linear system, whose right-hand side is in `twist`."""
    i = 2 * slot
    if slot or tilts(island):
        add_block(island.hessian, i, i, 1.0, hessian[0])
        add_block(island.hessian, i, i + 1, 1.0, hessian[1])
        store(island.twist, i, load(island.twist, i) + tilting)
    add_block(island.hessian, i + 1, i + 1, 1.0, hessian[2])
    store(island.twist, i + 1, load(island.twist, i + 1) + planar)
