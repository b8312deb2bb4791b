"""MuJoCo's soft contact model, solved exactly for one island of touching bodies.

Every constraint here has the same damping B, so the unknown is u = acceleration + B · velocity.
With M the inertia and f the other forces, u minimises

    ½ uᵀ M u − uᵀ (f + B · M · velocity) + ½ Σ D · min(0, J u + K · impedance · distance)²

over the ten edges of each contact's friction pyramid (normal ± μ · each of two slides, one spin and
two rolls). That is quadratic once the edges that push are known, so Newton's method guesses them,
solves, and stops when the guess holds.

Every body's u is a twist about one origin, which makes a contact's Hessian the same for both its
bodies. A twist is two blocks, (vz, ωx, ωy) and (vx, vy, ωz); the robot has only the second.
Contacts are handled in packs of four, one in each float of a `Vec`.
"""

import numpy as np

from rl_pareto.envs.point.state import MAX_OBJECTS, Record
from rl_pareto.envs.point.vectors import (
    Axes,
    Vec,
    compiled,
    cross,
    dot,
    inlined,
    least,
    load,
    most,
    roots,
    spread,
    store,
    to_local,
    to_world,
    total,
    totals,
    transposed,
    vec,
)

# MuJoCo's default solref (0.02, 1) and solimp (0.9, 0.95, 0.001).
DAMPING = 2 / (0.95 * 0.02)
STIFFNESS = 1 / (0.95 * 0.02) ** 2
SMOOTH = (0.005, 0.0001)
"""Friction against spinning and rolling. Against sliding it is always 1."""
ROUGH = (0.01, 0.01)
"""The same, where the robot's ball is one of the two."""

FLOOR, FIXED = -2, -1
"""In place of a slot, for what cannot move. Slot 0 is the robot's."""

_TOLERANCE = 1e-4
"""How far (m/s²) edges may be on the wrong side of zero."""
_MAX_ITERATIONS = 100
_MAX_SLOTS = 11
_MAX_PACKS = 256

# The rows of a pack.
_POINT, _DISTANCE, _NORMAL, _SPIN, _ROLL, _TANGENT, _WEIGHT, _BIAS, _PUSHING = (
    0, 3, 4, 7, 8, 9, 12, 13, 14,
)  # fmt: skip

ISLAND = np.dtype(
    [
        ("packs", "f8", (_MAX_PACKS, _PUSHING + 10, 4)),
        ("inertia", "f8", (_MAX_SLOTS, 3, 3, 4)),  # Each body's blocks 00, 01 and 11.
        ("drive", "f8", (2 * _MAX_SLOTS, 4)),
        ("hessian", "f8", (2 * _MAX_SLOTS, 2 * _MAX_SLOTS, 3, 4)),  # The upper blocks.
        ("twist", "f8", (2 * _MAX_SLOTS, 4)),
        ("previous", "f8", (2 * _MAX_SLOTS, 4)),
        ("origin", "f8", (1, 4)),
        ("pair", "i8", (_MAX_PACKS, 4)),  # Two slots, and the range of their packs.
        ("member", "i8", _MAX_SLOTS),  # The object in each slot, and
        ("slot", "i8", MAX_OBJECTS),  # the reverse.
        ("contacts", "i8"),
        ("pairs", "i8"),
        ("closed", "i8"),  # How many packs belong to a pair.
        ("start", "i8"),  # The range of the blocks to solve for.
        ("stop", "i8"),
        ("stats", "i8", 8),
    ]
)

Row = tuple[Vec, Vec, Vec, Vec, Vec, Vec]
Triple = tuple[Vec, Vec, Vec]


@inlined
def impedance(distance: Vec) -> Vec:
    x = least(abs(distance) * 1000.0, 1.0)
    late = most(x - 0.5, 0.0)
    return 0.9 + 0.05 * (2.0 * x * x - 4.0 * late * late)


@compiled
def add_contact(
    island: Record, point: Vec, normal: Vec, distance: float, friction: tuple[float, float]
) -> None:
    """The normal points from the first body of the coming `close_pair` to the second."""
    pack, lane = island.contacts >> 2, island.contacts & 3
    if distance >= 0 or pack == _MAX_PACKS:
        return
    packs = island.packs
    if lane == 0:  # The spare lanes repeat this contact, at a distance where it is idle.
        for axis in range(3):
            store(packs, (pack, _POINT + axis), spread(point[axis]))
            store(packs, (pack, _NORMAL + axis), spread(normal[axis]))
        store(packs, (pack, _DISTANCE), vec(distance, 0.0, 0.0))
        store(packs, (pack, _SPIN), spread(friction[0]))
        store(packs, (pack, _ROLL), spread(friction[1]))
    else:
        for axis in range(3):
            packs[pack, _POINT + axis, lane] = point[axis]
            packs[pack, _NORMAL + axis, lane] = normal[axis]
        packs[pack, _DISTANCE, lane] = distance
        packs[pack, _SPIN, lane], packs[pack, _ROLL, lane] = friction
    island.contacts += 1


@inlined
def add_floor_contacts(island: Record, x: Vec, y: Vec, z: Vec) -> None:
    """Four corners of a box. Those above the floor are idle."""
    pack = island.contacts >> 2
    if pack < _MAX_PACKS:
        store(island.packs, (pack, _POINT), x)
        store(island.packs, (pack, _POINT + 1), y)
        store(island.packs, (pack, _POINT + 2), 0.5 * z)
        store(island.packs, (pack, _DISTANCE), z)
        island.contacts += 4


@inlined
def _triple(island: Record, pack: int, row: int) -> Triple:
    packs = island.packs
    return load(packs, (pack, row)), load(packs, (pack, row + 1)), load(packs, (pack, row + 2))


@inlined
def has_open_contacts(island: Record) -> bool:
    return island.contacts > 4 * island.closed


@compiled
def close_pair(island: Record, a: int, b: int, mobility: float) -> None:
    """Give the contacts added since the last call to slots a and b. Only a may be immovable.

    Args:
        mobility: the sum of their inverse masses, each averaged over the three directions.
    """
    start, stop = island.closed, (island.contacts + 3) >> 2
    pair, packs = island.pairs, island.packs
    island.pair[pair, 0], island.pair[pair, 1] = a, b
    island.pair[pair, 2], island.pair[pair, 3] = start, stop
    island.pairs, island.closed, island.contacts = pair + 1, stop, 4 * stop
    for pack in range(start, stop):
        for axis in range(2):
            row = pack, _POINT + axis
            store(packs, row, load(packs, row) - island.origin[0, axis])
        distance = load(packs, (pack, _DISTANCE))
        softness = impedance(distance)
        idle = 1e9 * (1.0 - (distance < 0.0))
        store(packs, (pack, _WEIGHT), softness / ((1.0 - softness) * (4 * mobility)))
        store(packs, (pack, _BIAS), STIFFNESS * softness * distance + idle)
        if a != FLOOR:  # A pyramid is not round, so its tangent must be the one MuJoCo picks.
            x, y, z = _triple(island, pack, _NORMAL)
            use_y = abs(y) < 0.5
            along = use_y * y + (1.0 - use_y) * z
            scale = 1.0 / roots(1.0 - along * along)
            store(packs, (pack, _TANGENT), -along * x * scale)
            store(packs, (pack, _TANGENT + 1), (use_y - along * y) * scale)
            store(packs, (pack, _TANGENT + 2), (1.0 - use_y - along * z) * scale)


@inlined
def _blocks(linear: Vec, angular: Vec) -> tuple[Vec, Vec]:
    return vec(linear[2], angular[0], angular[1]), vec(linear[0], linear[1], angular[2])


@inlined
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
    tilting, planar = _blocks(force, torque + cross(arm, force))
    store(island.drive, 2 * slot, tilting)
    store(island.drive, 2 * slot + 1, planar)


@inlined
def set_twist(island: Record, slot: int, point: Vec, linear: Vec, angular: Vec) -> None:
    """Start the search from this u, whose linear part is that of `point`."""
    tilting, planar = _blocks(linear + cross(point - load(island.origin, 0), angular), angular)
    store(island.twist, 2 * slot, tilting)
    store(island.twist, 2 * slot + 1, planar)


@inlined
def get_twist(island: Record, slot: int, point: Vec) -> tuple[Vec, Vec]:
    tilting, planar = load(island.twist, 2 * slot), load(island.twist, 2 * slot + 1)
    angular = vec(tilting[1], tilting[2], planar[2])
    linear = vec(planar[0], planar[1], tilting[0])
    return linear + cross(angular, point - load(island.origin, 0)), angular


@inlined
def _cross4(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _slide(point: Triple, axis: Triple) -> Row:
    moment = _cross4(point, axis)
    return axis[2], moment[0], moment[1], axis[0], axis[1], moment[2]


@inlined
def _turn(friction: Vec, axis: Triple) -> Row:
    zero = spread(0.0)
    return zero, friction * axis[0], friction * axis[1], zero, zero, friction * axis[2]


@inlined
def _jacobian(island: Record, pack: int, floor: bool) -> tuple[Row, Row, Row, Row, Row, Row]:
    """The normal row, then the five friction rows. On the floor, most terms compile to nothing."""
    if floor:
        zero, one = spread(0.0), spread(1.0)
        normal, tangent = (zero, zero, one), (zero, one, zero)
        spin, roll = spread(SMOOTH[0]), spread(SMOOTH[1])
    else:
        normal, tangent = _triple(island, pack, _NORMAL), _triple(island, pack, _TANGENT)
        spin, roll = load(island.packs, (pack, _SPIN)), load(island.packs, (pack, _ROLL))
    point, other = _triple(island, pack, _POINT), _cross4(normal, tangent)
    slides = _slide(point, normal), _slide(point, tangent), _slide(point, other)
    return (*slides, _turn(spin, normal), _turn(roll, tangent), _turn(roll, other))


@inlined
def _times(row: Row, tilting: Vec, planar: Vec) -> Vec:
    first = row[0] * tilting[0] + row[1] * tilting[1] + row[2] * tilting[2]
    return first + row[3] * planar[0] + row[4] * planar[1] + row[5] * planar[2]


@inlined
def _mark_edges(island: Record, pack: int, row: int, normal: Vec, friction: Vec) -> tuple[Vec, Vec]:
    cost = error = spread(0.0)
    for side in range(2):
        index = pack, _PUSHING + 2 * row + side
        residual = normal - friction if side else normal + friction
        push = least(residual, 0.0)
        wrong = load(island.packs, index) * residual - push
        store(island.packs, index, residual < 0.0)
        cost, error = cost + push * push, error + wrong * wrong
    return cost, error


@inlined
def _mark_pair(island: Record, pair: int, floor: bool) -> tuple[Vec, Vec]:
    a, b = island.pair[pair, 0], island.pair[pair, 1]
    tilting, planar = load(island.twist, 2 * b), load(island.twist, 2 * b + 1)
    if not floor and a >= 0:
        tilting -= load(island.twist, 2 * a)
        planar -= load(island.twist, 2 * a + 1)
    cost = error = spread(0.0)
    for pack in range(island.pair[pair, 2], island.pair[pair, 3]):
        rows = _jacobian(island, pack, floor)
        normal = _times(rows[0], tilting, planar) + load(island.packs, (pack, _BIAS))
        c0, e0 = _mark_edges(island, pack, 0, normal, _times(rows[1], tilting, planar))
        c1, e1 = _mark_edges(island, pack, 1, normal, _times(rows[2], tilting, planar))
        c2, e2 = _mark_edges(island, pack, 2, normal, _times(rows[3], tilting, planar))
        c3, e3 = _mark_edges(island, pack, 3, normal, _times(rows[4], tilting, planar))
        c4, e4 = _mark_edges(island, pack, 4, normal, _times(rows[5], tilting, planar))
        cost += load(island.packs, (pack, _WEIGHT)) * (c0 + c1 + c2 + c3 + c4)
        error += e0 + e1 + e2 + e3 + e4
    return cost, error


@inlined
def _block(array: np.ndarray, i: int, j: int) -> Axes:
    return load(array, (i, j, 0)), load(array, (i, j, 1)), load(array, (i, j, 2))


@inlined
def _set_block(array: np.ndarray, i: int, j: int, block: Axes) -> None:
    store(array, (i, j, 0), block[0])
    store(array, (i, j, 1), block[1])
    store(array, (i, j, 2), block[2])


@inlined
def _add_block(array: np.ndarray, i: int, j: int, sign: float, block: Axes) -> None:
    x, y, z = _block(array, i, j)
    _set_block(array, i, j, (x + sign * block[0], y + sign * block[1], z + sign * block[2]))


@compiled
def _mark(island: Record) -> tuple[float, float]:
    """Note which edges push. Return twice the cost, and the squared error of the earlier marks."""
    cost = error = spread(0.0)
    for pair in range(island.pairs):
        if island.pair[pair, 0] == FLOOR:
            pair_cost, pair_error = _mark_pair(island, pair, True)
        else:
            pair_cost, pair_error = _mark_pair(island, pair, False)
        cost, error = cost + pair_cost, error + pair_error
    for slot in range(island.start >> 1, island.stop >> 1):
        tilting, planar = load(island.twist, 2 * slot), load(island.twist, 2 * slot + 1)
        mixed = to_world(_block(island.inertia, slot, 1), tilting)
        own = to_world(_block(island.inertia, slot, 0), tilting)
        cost += tilting * (own - 2.0 * load(island.drive, 2 * slot))
        own = to_world(_block(island.inertia, slot, 2), planar)
        cost += planar * (own + 2.0 * (mixed - load(island.drive, 2 * slot + 1)))
    return total(cost), total(error)


@inlined
def _plus(row: Row, scale: Vec, other: Row) -> Row:
    a, b, c = row[0] + scale * other[0], row[1] + scale * other[1], row[2] + scale * other[2]
    return a, b, c, row[3] + scale * other[3], row[4] + scale * other[4], row[5] + scale * other[5]


@inlined
def _plus_outer(rows: tuple, p: Row, q: Row) -> tuple:
    a, b, c = _plus(rows[0], p[0], q), _plus(rows[1], p[1], q), _plus(rows[2], p[2], q)
    return a, b, c, _plus(rows[3], p[3], q), _plus(rows[4], p[4], q), _plus(rows[5], p[5], q)


@inlined
def _plus_edges(
    island: Record, pack: int, row: int, normal: Row, friction: Row, sums: tuple
) -> tuple:
    """Add two opposite edges to Σ D · friction ⊗ edge, and to Σ D · edge."""
    hessian, edges, count = sums
    weight, zero = load(island.packs, (pack, _WEIGHT)), spread(0.0)
    plus = load(island.packs, (pack, _PUSHING + 2 * row))
    minus = load(island.packs, (pack, _PUSHING + 2 * row + 1))
    both, net = weight * (plus + minus), weight * (plus - minus)
    edge = _plus(_plus((zero, zero, zero, zero, zero, zero), net, normal), both, friction)
    return _plus_outer(hessian, friction, edge), _plus(edges, net, friction), count + both


@inlined
def _add_pair(island: Record, pair: int, floor: bool) -> None:
    zero = spread(0.0)
    pull = none = zero, zero, zero, zero, zero, zero
    h = none, none, none, none, none, none
    for pack in range(island.pair[pair, 2], island.pair[pair, 3]):
        rows = _jacobian(island, pack, floor)
        sums = _plus_edges(island, pack, 0, rows[0], rows[1], (h, none, zero))
        sums = _plus_edges(island, pack, 1, rows[0], rows[2], sums)
        sums = _plus_edges(island, pack, 2, rows[0], rows[3], sums)
        sums = _plus_edges(island, pack, 3, rows[0], rows[4], sums)
        h, edges, count = _plus_edges(island, pack, 4, rows[0], rows[5], sums)
        edges = _plus(edges, count, rows[0])
        h = _plus_outer(h, rows[0], edges)
        pull = _plus(pull, load(island.packs, (pack, _BIAS)), edges)

    # Only the lower triangle is read, so the rest is never computed.
    tilting = (
        totals(h[0][0], h[1][0], h[2][0]),
        totals(h[1][0], h[1][1], h[2][1]),
        totals(h[2][0], h[2][1], h[2][2]),
    )
    mixed = (
        totals(h[3][0], h[4][0], h[5][0]),
        totals(h[3][1], h[4][1], h[5][1]),
        totals(h[3][2], h[4][2], h[5][2]),
    )
    planar = (
        totals(h[3][3], h[4][3], h[5][3]),
        totals(h[4][3], h[4][4], h[5][4]),
        totals(h[5][3], h[5][4], h[5][5]),
    )
    pulls = totals(pull[0], pull[1], pull[2]), totals(pull[3], pull[4], pull[5])
    a, b, hessian = 2 * island.pair[pair, 0], 2 * island.pair[pair, 1], island.hessian
    for side in range(1 if floor or a < 0 else 2):
        i, sign = (a, 1.0) if side else (b, -1.0)
        if i:
            _add_block(hessian, i, i, 1.0, tilting)
            _add_block(hessian, i, i + 1, 1.0, mixed)
            store(island.twist, i, load(island.twist, i) + sign * pulls[0])
        _add_block(hessian, i + 1, i + 1, 1.0, planar)
        store(island.twist, i + 1, load(island.twist, i + 1) + sign * pulls[1])
    if not floor and a >= 0:
        i, j = min(a, b), max(a, b)
        if i:
            _add_block(hessian, i, j, -1.0, tilting)
            _add_block(hessian, i, j + 1, -1.0, mixed)
        _add_block(hessian, i + 1, j, -1.0, transposed(mixed))
        _add_block(hessian, i + 1, j + 1, -1.0, planar)


@compiled
def _assemble(island: Record) -> None:
    """Set up the linear system for the marked edges, with its right-hand side in `twist`."""
    hessian, zero = island.hessian, spread(0.0)
    for i in range(island.start, island.stop):
        store(island.previous, i, load(island.twist, i))
        store(island.twist, i, load(island.drive, i))
        _set_block(hessian, i, i, _block(island.inertia, i >> 1, 2 * (i & 1)))
        if not i & 1:
            _set_block(hessian, i, i + 1, _block(island.inertia, i >> 1, 1))
        for j in range((i | 1) + 1, island.stop):
            _set_block(hessian, i, j, (zero, zero, zero))
    for pair in range(island.pairs):
        if island.pair[pair, 0] == FLOOR:
            _add_pair(island, pair, True)
        else:
            _add_pair(island, pair, False)


@inlined
def _product(a: Axes, b: Axes) -> Axes:
    return to_world(b, a[0]), to_world(b, a[1]), to_world(b, a[2])


@compiled
def _eliminate(island: Record) -> None:
    """Solve the system in place, by Gaussian elimination on 3 × 3 blocks."""
    hessian, twist, stop = island.hessian, island.twist, island.stop
    for k in range(island.start, stop):
        x, y, z = _block(hessian, k, k)
        adjugate = cross(y, z), cross(z, x), cross(x, y)
        scale = 1.0 / dot(x, adjugate[0])
        solved = to_world(adjugate, load(twist, k)) * scale
        store(twist, k, solved)
        for j in range(stop - 1, k, -1):
            coupling = _block(hessian, k, j)
            x, y, z = _product(adjugate, coupling)
            ratio = x * scale, y * scale, z * scale
            store(twist, j, load(twist, j) - to_world(coupling, solved))
            for i in range(k + 1, j + 1):
                _add_block(hessian, i, j, -1.0, _product(transposed(_block(hessian, k, i)), ratio))
            _set_block(hessian, k, j, ratio)
    for k in range(stop - 2, island.start - 1, -1):
        solved = load(twist, k)
        for j in range(stop - 1, k, -1):
            solved -= to_local(_block(hessian, k, j), load(twist, j))
        store(twist, k, solved)


@compiled
def solve(island: Record) -> None:
    """Replace the guess in `twist` with the minimum."""
    cost, _ = _mark(island)
    island.stats[0] += 1
    island.stats[3] += island.closed
    for _ in range(_MAX_ITERATIONS):
        _assemble(island)
        _eliminate(island)
        island.stats[1] += 1
        new_cost, error = _mark(island)
        if error < _TOLERANCE**2:
            return
        for _ in range(20):  # Full steps alone could cycle.
            if new_cost < cost:
                break
            island.stats[2] += 1
            for i in range(island.start, island.stop):
                store(island.twist, i, 0.5 * (load(island.twist, i) + load(island.previous, i)))
            new_cost, _ = _mark(island)
        else:
            island.stats[4] += 1
            return
        cost = new_cost
    island.stats[5] += 1
