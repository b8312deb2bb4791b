"""Contacts with the floor. They are many and alike, so each `Vec` holds four: a pack."""

import math

from rl_pareto.envs.navigation.island import (
    SMOOTH,
    add_to_body,
    edge_terms,
    mark_edges,
    marked_weights,
)
from rl_pareto.envs.navigation.state import BOX, WHEEL, Record, Solid
from rl_pareto.envs.navigation.vectors import (
    Vec,
    compiled,
    cross,
    load,
    negatives,
    signs,
    spread,
    store,
    totals,
    unit,
    vec,
    vec4,
)

# The rows of a pack. The first three are the points, from the island's origin.
_WEIGHT, _BIAS, _MARKS = 3, 4, 5

Row = tuple[Vec, Vec, Vec, Vec, Vec, Vec]
"""Of a Jacobian: (vz, ωx, ωy, vx, vy, ωz)."""


@compiled
def _add_pack(island: Record, slot: int, x: Vec, y: Vec, z: Vec, mobility: float) -> None:
    """Four points of a body. Those above the floor never push."""
    pack, floor = island.packs, island.floor
    weight, bias = edge_terms(z, mobility)
    store(floor, (pack, 0), x - island.origin[0, 0])
    store(floor, (pack, 1), y - island.origin[0, 1])
    store(floor, (pack, 2), 0.5 * z)
    store(floor, (pack, _WEIGHT), weight)
    store(floor, (pack, _BIAS), bias + 1e9 * (1.0 - (z < 0.0)))
    last = island.footings
    if not (last and island.footing[last - 1, 0] == slot):
        island.footing[last, 0], island.footing[last, 1], island.footings = slot, pack, last + 1
    island.footing[island.footings - 1, 2] = island.packs = pack + 1


@compiled
def add_floor_contacts(island: Record, slot: int, solid: Solid, mobility: float) -> None:
    """The lower end of a box's four long diagonals; the lowest point of a ball; or that of each
    rim of a wheel, and two more that make a triangle on the lower one."""
    (u, v, w), centre, half = solid.axes, solid.centre, solid.half
    if solid.kind == BOX:
        a, b = half[0] * vec4(-1.0, 1.0, -1.0, 1.0), half[1] * vec4(-1.0, -1.0, 1.0, 1.0)
        down = -signs(a * u[2] + b * v[2] + half[2] * w[2])
        a, b, c = a * down, b * down, half[2] * down
    elif solid.kind == WHEEL:
        u = unit(w * w[2] - vec(0.0, 0.0, 1.0)) if abs(w[2]) < 1 - 1e-12 else u
        v, a = cross(u, w), half[0] * vec4(1.0, 1.0, -0.5, -0.5)
        b = half[0] * math.sqrt(0.75) * vec4(0.0, 0.0, 1.0, -1.0)
        c = (-half[2] if w[2] > 0 else half[2]) * vec4(1.0, -1.0, 1.0, 1.0)
    else:
        u, a = vec(0.0, 0.0, -1.0), vec4(half[0], -9.0, -9.0, -9.0)
        b = c = spread(0.0)
    z = centre[2] + a * u[2] + b * v[2] + c * w[2]
    if negatives(z):
        x, y = (
            centre[0] + a * u[0] + b * v[0] + c * w[0],
            centre[1] + a * u[1] + b * v[1] + c * w[1],
        )
        _add_pack(island, slot, x, y, z, mobility)


@compiled
def _jacobian(island: Record, pack: int) -> tuple[Row, Row, Row, Row, Row, Row]:
    """The normal row, then the five friction rows. The zeros and ones compile to nothing."""
    floor = island.floor
    x, y, z = load(floor, (pack, 0)), load(floor, (pack, 1)), load(floor, (pack, 2))
    o, one, spin, roll = spread(0.0), spread(1.0), spread(SMOOTH[0]), spread(SMOOTH[1])
    return (
        (one, y, -x, o, o, o),
        (o, o, z, one, o, -y),
        (o, -z, o, o, one, x),
        (o, o, o, o, o, spin),
        (o, roll, o, o, o, o),
        (o, o, roll, o, o, o),
    )


@compiled
def _times(row: Row, tilting: Vec, planar: Vec) -> Vec:
    first = row[0] * tilting[0] + row[1] * tilting[1] + row[2] * tilting[2]
    return first + row[3] * planar[0] + row[4] * planar[1] + row[5] * planar[2]


@compiled
def mark_floor(island: Record, footing: int) -> tuple[Vec, Vec]:
    """`mark_edges` for one body's contacts with the floor, with the pushes weighted."""
    slot = island.footing[footing, 0]
    tilting, planar = load(island.twist, 2 * slot), load(island.twist, 2 * slot + 1)
    floor, cost, error = island.floor, spread(0.0), spread(0.0)
    for pack in range(island.footing[footing, 1], island.footing[footing, 2]):
        rows = _jacobian(island, pack)
        normal = _times(rows[0], tilting, planar) + load(floor, (pack, _BIAS))
        c0, e0 = mark_edges(floor, pack, _MARKS, normal, _times(rows[1], tilting, planar))
        c1, e1 = mark_edges(floor, pack, _MARKS + 2, normal, _times(rows[2], tilting, planar))
        c2, e2 = mark_edges(floor, pack, _MARKS + 4, normal, _times(rows[3], tilting, planar))
        c3, e3 = mark_edges(floor, pack, _MARKS + 6, normal, _times(rows[4], tilting, planar))
        c4, e4 = mark_edges(floor, pack, _MARKS + 8, normal, _times(rows[5], tilting, planar))
        cost += load(floor, (pack, _WEIGHT)) * ((c0 + c1) + (c2 + c3) + c4)
        error += (e0 + e1) + (e2 + e3) + e4
    return cost, error


@compiled
def _plus(row: Row, scale: Vec, other: Row) -> Row:
    a, b, c = row[0] + scale * other[0], row[1] + scale * other[1], row[2] + scale * other[2]
    return a, b, c, row[3] + scale * other[3], row[4] + scale * other[4], row[5] + scale * other[5]


@compiled
def _plus_outer(rows: tuple, p: Row, q: Row) -> tuple:
    a, b, c = _plus(rows[0], p[0], q), _plus(rows[1], p[1], q), _plus(rows[2], p[2], q)
    return a, b, c, _plus(rows[3], p[3], q), _plus(rows[4], p[4], q), _plus(rows[5], p[5], q)


@compiled
def _plus_edges(island: Record, pack: int, rows: tuple, k: int, sums: tuple) -> tuple:
    """Add two opposite edges to the weighted sums of friction ⊗ edge, of ±friction, and of 1."""
    (hessian, frictions, count), normal, friction = sums, rows[0], rows[k + 1]
    weight, o = load(island.floor, (pack, _WEIGHT)), spread(0.0)
    both, net = marked_weights(island.floor, pack, _MARKS + 2 * k, weight)
    edges = _plus(_plus((o, o, o, o, o, o), net, normal), both, friction)
    return _plus_outer(hessian, friction, edges), _plus(frictions, net, friction), count + both


@compiled
def assemble_floor(island: Record, footing: int) -> None:
    """Add one body's marked edges to the linear system."""
    start, stop, zero = island.footing[footing, 1], island.footing[footing, 2], spread(0.0)
    pull = none = zero, zero, zero, zero, zero, zero
    h = none, none, none, none, none, none
    for pack in range(start, stop):
        rows, sums = _jacobian(island, pack), (h, none, zero)
        sums = _plus_edges(island, pack, rows, 0, sums)
        sums = _plus_edges(island, pack, rows, 1, sums)
        sums = _plus_edges(island, pack, rows, 2, sums)
        sums = _plus_edges(island, pack, rows, 3, sums)
        h, frictions, count = _plus_edges(island, pack, rows, 4, sums)
        edges = _plus(frictions, count, rows[0])
        h = _plus_outer(h, rows[0], edges)
        pull = _plus(pull, -load(island.floor, (pack, _BIAS)), edges)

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
    add_to_body(island, island.footing[footing, 0], (tilting, mixed, planar), pulls[0], pulls[1])
