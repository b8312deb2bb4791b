"""Newton's method for an island's twists.

The problem is quadratic once the edges that push are known. So mark those that push at the current
guess, solve the linear system, and stop when the marks hold.
"""

from rl_pareto.envs.navigation.contacts import assemble_pair, mark_pair
from rl_pareto.envs.navigation.floor import assemble_floor, mark_floor
from rl_pareto.envs.navigation.island import (
    ROTORS,
    add_block,
    block,
    set_block,
)
from rl_pareto.envs.navigation.joints import fold_rotors, follow_joints, rotor_slot
from rl_pareto.envs.navigation.state import Record, tilts
from rl_pareto.envs.navigation.vectors import (
    Vec,
    compiled,
    load,
    product,
    spread,
    store,
    to_local,
    to_world,
    total,
    transposed,
    vec,
)

_TOLERANCE = 1e-4
"""How far (m/s²) edges may be on the wrong side of zero."""
_FULL_STEPS = 6
"""Full steps are fastest but could cycle, so after this many each must lower the cost."""
_MAX_ITERATIONS = 100


@compiled
def _rotors(island: Record) -> int:
    return ROTORS if tilts(island) and island.start == 0 else 0


@compiled
def _end(island: Record) -> int:
    """Of the blocks to solve for: the bodies', then any joints'."""
    return island.stop + 2 if _rotors(island) else island.stop


@compiled
def _mark(island: Record) -> tuple[float, float]:
    """Return Σ weight · push², and the squared error of the earlier marks."""
    cost = error = spread(0.0)
    if _rotors(island):
        follow_joints(island)
    for footing in range(island.footings):
        more_cost, more_error = mark_floor(island, footing)
        cost, error = cost + more_cost, error + more_error
    for pair in range(island.pairs):
        more_cost, more_error = mark_pair(island, pair)
        cost, error = cost + more_cost, error + more_error
    return total(cost), total(error)


@compiled
def _body_cost(island: Record, slot: int) -> Vec:
    tilting, planar = load(island.twist, 2 * slot), load(island.twist, 2 * slot + 1)
    mixed = to_world(block(island.inertia, slot, 1), tilting)
    own = to_world(block(island.inertia, slot, 0), tilting)
    cost = tilting * (own - 2.0 * load(island.drive, 2 * slot))
    own = to_world(block(island.inertia, slot, 2), planar)
    return cost + planar * (own + 2.0 * (mixed - load(island.drive, 2 * slot + 1)))


@compiled
def _cost(island: Record) -> float:
    """Twice what is being minimised. It marks the edges too."""
    cost = vec(_mark(island)[0], 0.0, 0.0)
    for slot in range(island.start >> 1, island.stop >> 1):
        cost += _body_cost(island, slot)
    for rotor in range(_rotors(island)):
        cost += _body_cost(island, rotor_slot(island, rotor))
    return total(cost)


@compiled
def _begin_row(island: Record, i: int) -> None:
    store(island.twist, i, load(island.drive, i))
    set_block(island.hessian, i, i, block(island.inertia, i >> 1, 2 * (i & 1)))
    if not i & 1:
        set_block(island.hessian, i, i + 1, block(island.inertia, i >> 1, 1))


@compiled
def _assemble(island: Record) -> None:
    """Set up the linear system for the marked edges, with its right-hand side in `twist`."""
    zero, end = spread(0.0), _end(island)
    for i in range(island.start, end):
        store(island.previous, i, load(island.twist, i))
    for i in range(island.start, island.stop):
        _begin_row(island, i)
        for j in range((i | 1) + 1, end):
            set_block(island.hessian, i, j, (zero, zero, zero))
    for i in range(2 * _rotors(island)):
        _begin_row(island, 2 * rotor_slot(island, 0) + i)
    for footing in range(island.footings):
        assemble_floor(island, footing)
    for pair in range(island.pairs):
        assemble_pair(island, pair)
    if _rotors(island):
        fold_rotors(island)


@compiled
def _eliminate(island: Record) -> None:
    """Solve the system in place, by Gaussian elimination on 3 × 3 blocks."""
    hessian, twist, stop = island.hessian, island.twist, _end(island)
    for k in range(island.start, stop):
        xx, xy, xz = hessian[k, k, 0, 0], hessian[k, k, 0, 1], hessian[k, k, 0, 2]
        yy, yz, zz = hessian[k, k, 1, 1], hessian[k, k, 1, 2], hessian[k, k, 2, 2]
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        adjugate, scale = (vec(a, b, c), vec(b, d, e), vec(c, e, f)), 1 / (xx * a + xy * b + xz * c)
        solved = to_world(adjugate, load(twist, k)) * scale
        store(twist, k, solved)
        for j in range(stop - 1, k, -1):
            coupling = block(hessian, k, j)
            x, y, z = ratio = product(adjugate, coupling)
            for i in range(k + 1, j + 1):
                update = product(transposed(block(hessian, k, i)), ratio)
                add_block(hessian, i, j, -scale, update)
            store(twist, j, load(twist, j) - to_world(coupling, solved))
            set_block(hessian, k, j, (x * scale, y * scale, z * scale))
    for k in range(stop - 2, island.start - 1, -1):
        solved = load(twist, k)
        for j in range(stop - 1, k, -1):
            solved -= to_local(block(hessian, k, j), load(twist, j))
        store(twist, k, solved)


@compiled
def solve(island: Record) -> None:
    """Replace the guess in `twist` with the minimum."""
    _mark(island)
    cost = 1e100
    for iteration in range(_MAX_ITERATIONS):
        _assemble(island)
        _eliminate(island)
        if _mark(island)[1] < _TOLERANCE**2:
            return
        if iteration >= _FULL_STEPS:
            last = cost
            for _ in range(30):
                cost = _cost(island)
                if cost <= last:
                    break
                for i in range(island.start, _end(island)):
                    store(island.twist, i, (load(island.twist, i) + load(island.previous, i)) / 2)
