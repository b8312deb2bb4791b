"""The Car's three rotors in an island: two wheels on hinges, and a caster on a ball joint.

Contacts see each as a body with a slot of its own, whose twist is the chassis's plus S q. The
joints' unknowns q take the two blocks after the bodies': the wheels', then the caster's. Before
each solve, what a rotor's slot has gathered is folded onto the chassis and q.
"""

from rl_pareto.envs.navigation.island import (
    ROTORS,
    Blocks,
    add_block,
    add_to_body,
    block,
    set_block,
)
from rl_pareto.envs.navigation.state import Record, by_robot
from rl_pareto.envs.navigation.vectors import (
    Axes,
    compiled,
    load,
    product,
    spread,
    store,
    to_local,
    to_world,
    transposed,
    vec,
)


@compiled
def rotor_slot(island: Record, rotor: int) -> int:
    return len(island.inertia) - ROTORS + rotor


@compiled
def _unknown(island: Record, rotor: int) -> int:
    return island.stop + (rotor == ROTORS - 1)


@compiled
def _sum(a: Axes, b: Axes) -> Axes:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@compiled
def _couple(island: Record, rotor: int, slot: int, sign: float, h: Blocks) -> tuple[Axes, Axes]:
    """Add ±H S between a body and a rotor's joint, and return its tilting and planar rows."""
    tilting, planar = block(island.joints, rotor, 0), block(island.joints, rotor, 1)
    upper = _sum(product(h[0], tilting), product(h[1], planar))
    lower = _sum(product(transposed(h[1]), tilting), product(h[2], planar))
    add_block(island.hessian, 2 * slot, _unknown(island, rotor), sign, upper)
    add_block(island.hessian, 2 * slot + 1, _unknown(island, rotor), sign, lower)
    return upper, lower


@compiled
def _follow(island: Record) -> None:
    for rotor in range(ROTORS):
        i, q = 2 * rotor_slot(island, rotor), load(island.twist, _unknown(island, rotor))
        for half in range(2):
            own = to_local(block(island.joints, rotor, half), q)
            store(island.twist, i + half, load(island.twist, half) + own)


@compiled
def _fold(island: Record) -> None:
    hessian, twist, q, zero = island.hessian, island.twist, island.stop, spread(0.0)
    set_block(hessian, q, q, (zero, zero, vec(0.0, 0.0, 1.0)))  # There is no third wheel.
    set_block(hessian, q, q + 1, (zero, zero, zero))
    set_block(hessian, q + 1, q + 1, (zero, zero, zero))
    store(twist, q, zero)
    store(twist, q + 1, zero)
    for rotor in range(ROTORS):
        i, j = 2 * rotor_slot(island, rotor), _unknown(island, rotor)
        own = block(hessian, i, i), block(hessian, i, i + 1), block(hessian, i + 1, i + 1)
        pulls = load(twist, i), load(twist, i + 1)
        add_to_body(island, 0, own, pulls[0], pulls[1])
        upper, lower = _couple(island, rotor, 0, 1.0, own)
        tilting, planar = block(island.joints, rotor, 0), block(island.joints, rotor, 1)
        square = _sum(product(transposed(tilting), upper), product(transposed(planar), lower))
        add_block(hessian, j, j, 1.0, square)
        store(twist, j, load(twist, j) + to_world(tilting, pulls[0]) + to_world(planar, pulls[1]))


@compiled
def _carrier(island: Record, slot: int, other: int, hessian: Blocks) -> int:
    rotor = slot - rotor_slot(island, 0)
    if rotor < 0:
        return slot
    _couple(island, rotor, other, -1.0, hessian)
    return 0


_nothing = compiled(lambda island: None)
follow_joints = by_robot(_nothing, _follow)
"""Give the rotors their twists."""
fold_rotors = by_robot(_nothing, _fold)
carrier = by_robot(compiled(lambda island, slot, other, hessian: slot), _carrier)
"""The body that a slot moves with. A rotor's contact with `other` also couples its joint."""
