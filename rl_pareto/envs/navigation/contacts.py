"""Contacts other than with the floor. They are few, so each is taken alone."""

from rl_pareto.envs.navigation.island import (
    MAX_CONTACTS,
    Blocks,
    add_block,
    add_to_body,
    blocks_of,
    edge_terms,
    mark_edges,
    marked_weights,
)
from rl_pareto.envs.navigation.joints import carrier
from rl_pareto.envs.navigation.state import Record, tilts
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    compiled,
    cross,
    dot,
    load,
    spread,
    store,
    total,
    totals,
    transposed,
    unit,
    vec,
    vec4,
)

FIXED = -1
"""In place of a slot, for a button or a pillar."""

# A contact starts with six Jacobian rows of two blocks: along, then about, each axis of its frame.
_TERMS, _MARKS = 12, 13

Twist = tuple[Vec, Vec]


@compiled
def _set_rows(island: Record, axis: int, arm: Vec, direction: Vec, friction: float) -> None:
    contact, i = island.contact, island.contacts
    along = blocks_of(direction, cross(arm, direction))
    about = blocks_of(spread(0.0), friction * direction)
    store(contact, (i, 2 * axis), along[0])
    store(contact, (i, 2 * axis + 1), along[1])
    store(contact, (i, 2 * axis + 6), about[0])
    store(contact, (i, 2 * axis + 7), about[1])


@compiled
def add_contact(
    island: Record, point: Vec, normal: Vec, distance: float, friction: tuple[float, float]
) -> None:
    """`island.sense` turns the normal to point at the second body of the coming `close_pair`."""
    if distance >= 0 or island.contacts == MAX_CONTACTS:
        return
    normal *= island.sense
    # A pyramid is not round, so its tangent must be the one MuJoCo picks.
    hint = vec(0.0, 1.0, 0.0) if abs(normal[1]) < 0.5 else vec(0.0, 0.0, 1.0)
    tangent, arm = unit(hint - normal * dot(normal, hint)), point - load(island.origin, 0)
    _set_rows(island, 0, arm, normal, friction[0])
    _set_rows(island, 1, arm, tangent, friction[1])
    _set_rows(island, 2, arm, cross(normal, tangent), friction[1])
    island.contact[island.contacts, _TERMS, 0] = distance
    island.contacts += 1


@compiled
def close_pair(island: Record, a: int, b: int, mobility: float) -> None:
    """Give the contacts added since the last call to slots a and b. Only a may be `FIXED`,
    and only b a rotor."""
    for i in range(island.paired, island.contacts):
        weight, bias = edge_terms(spread(island.contact[i, _TERMS, 0]), mobility)
        island.contact[i, _TERMS, 0], island.contact[i, _TERMS, 1] = weight[0], bias[0]
    pair = island.pairs
    if not (pair and island.pair[pair - 1, 0] == a and island.pair[pair - 1, 1] == b):
        island.pair[pair, 0], island.pair[pair, 1], island.pair[pair, 2] = a, b, island.paired
        island.pairs = pair + 1
    island.pair[island.pairs - 1, 3] = island.paired = island.contacts


@compiled
def _row(island: Record, i: int, row: int) -> Twist:
    return load(island.contact, (i, 2 * row)), load(island.contact, (i, 2 * row + 1))


@compiled
def _three_rows_times(island: Record, i: int, row: int, tilting: Vec, planar: Vec) -> Vec:
    a, b, c = _row(island, i, row), _row(island, i, row + 1), _row(island, i, row + 2)
    first, second = a[0] * tilting + a[1] * planar, b[0] * tilting + b[1] * planar
    return totals(first, second, c[0] * tilting + c[1] * planar)


@compiled
def mark_pair(island: Record, pair: int) -> tuple[Vec, Vec]:
    """`mark_edges` for one pair's contacts, with the pushes weighted."""
    a, b, contact = island.pair[pair, 0], island.pair[pair, 1], island.contact
    tilting, planar = load(island.twist, 2 * b), load(island.twist, 2 * b + 1)
    if a != FIXED:
        tilting -= load(island.twist, 2 * a)
        planar -= load(island.twist, 2 * a + 1)
    cost = error = spread(0.0)
    for i in range(island.pair[pair, 2], island.pair[pair, 3]):
        along = _three_rows_times(island, i, 0, tilting, planar)
        about = _three_rows_times(island, i, 3, tilting, planar)
        normal = along[0] + contact[i, _TERMS, 1]  # The 1e9 keeps unused floats from pushing.
        slides = mark_edges(contact, i, _MARKS, normal + vec4(1e9, 0.0, 0.0, 1e9), along)
        turns = mark_edges(contact, i, _MARKS + 2, normal + vec4(0.0, 0.0, 0.0, 1e9), about)
        cost += contact[i, _TERMS, 0] * (slides[0] + turns[0])
        error += slides[1] + turns[1]
    return cost, error


@compiled
def _plus_outer(rows: Axes, p: Vec, q: Vec) -> Axes:
    return rows[0] + p[0] * q, rows[1] + p[1] * q, rows[2] + p[2] * q


@compiled
def _plus_product(hessian: Blocks, p: Twist, q: Twist) -> Blocks:
    tilting, mixed = _plus_outer(hessian[0], p[0], q[0]), _plus_outer(hessian[1], p[0], q[1])
    return tilting, mixed, _plus_outer(hessian[2], p[1], q[1])


@compiled
def _plus_edges(island: Record, i: int, row: int, weights: tuple[Vec, Vec], sums: tuple) -> tuple:
    """Add two opposite edges to the weighted sums of friction ⊗ edge, and of ±friction."""
    normal, (tilting, planar) = _row(island, i, 0), _row(island, i, row)
    both, net = weights[0][row % 3], weights[1][row % 3]
    edges = net * normal[0] + both * tilting, net * normal[1] + both * planar
    known = tilting, planar
    if row >= 3:  # Spelling out the zeros of a turn lets their products compile to nothing.
        known = vec(0.0, tilting[1], tilting[2]), vec(0.0, 0.0, planar[2])
    return _plus_product(sums[0], known, edges), sums[1] + net * tilting, sums[2] + net * planar


@compiled
def assemble_pair(island: Record, pair: int) -> None:
    """Add one pair's marked edges to the linear system."""
    contact, zero = island.contact, spread(0.0)
    none = zero, zero, zero
    hessian, tilting, planar = (none, none, none), zero, zero
    for i in range(island.pair[pair, 2], island.pair[pair, 3]):
        weight, bias, normal = (
            spread(contact[i, _TERMS, 0]),
            contact[i, _TERMS, 1],
            _row(island, i, 0),
        )
        slides = marked_weights(contact, i, _MARKS, weight)
        turns = marked_weights(contact, i, _MARKS + 2, weight)
        count = total(slides[0] + turns[0])
        sums = _plus_edges(island, i, 1, slides, (hessian, zero, zero))
        sums = _plus_edges(island, i, 2, slides, sums)
        sums = _plus_edges(island, i, 3, turns, sums)
        sums = _plus_edges(island, i, 4, turns, sums)
        sums = _plus_edges(island, i, 5, turns, sums)
        edges = sums[1] + count * normal[0], sums[2] + count * normal[1]
        hessian = _plus_product(sums[0], normal, edges)
        tilting, planar = tilting + bias * edges[0], planar + bias * edges[1]

    a, b = island.pair[pair, 0], island.pair[pair, 1]
    add_to_body(island, b, hessian, -tilting, -planar)
    if a != FIXED:
        add_to_body(island, a, hessian, tilting, planar)
        b = carrier(island, b, a, hessian)
        i, j = 2 * min(a, b), 2 * max(a, b)
        if i or tilts(island):
            add_block(island.hessian, i, j, -1.0, hessian[0])
            add_block(island.hessian, i, j + 1, -1.0, hessian[1])
        add_block(island.hessian, i + 1, j, -1.0, transposed(hessian[1]))
        add_block(island.hessian, i + 1, j + 1, -1.0, hessian[2])
