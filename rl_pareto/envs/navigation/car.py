"""The Car: a free chassis on two driven wheels and a ball caster. It faces along −y.

Each rotor is balanced on its joint, so the Car is one rigid body with three flywheels inside.
"""

import math

import numpy as np

from rl_pareto.envs.navigation.bodies import accelerations, axial_inertia, integrate, turned
from rl_pareto.envs.navigation.island import DAMPING, blocks_of, set_block, set_body
from rl_pareto.envs.navigation.joints import rotor_slot
from rl_pareto.envs.navigation.state import GRAVITY, Action, Record, position
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    axes_of,
    compiled,
    cross,
    least,
    load,
    most,
    product,
    spread,
    store,
    to_local,
    to_world,
    transposed,
    vec,
    vec4,
)

TIMESTEP = 0.004
CHASSIS = (  # Each box's centre and half-sizes.
    ((0.0, 0.0, 0.0), (0.1, 0.1, 0.05)),
    ((0.0, 0.15, 0.0), (0.1, 0.01, 0.05)),
    ((0.0, 0.125, 0.0), (0.01, 0.025, 0.03)),
    ((0.0, -0.165, 0.0), (0.05, 0.01, 0.05)),
    ((0.0, -0.13, 0.04), (0.05, 0.03, 0.01)),
)
LEFT, RIGHT, CASTER = (-0.13, 0.1, -0.05), (0.13, 0.1, -0.05), (0.0, -0.1, -0.05)
RADIUS = 0.05
WHEEL_HALF = RADIUS, RADIUS, 0.025
MOBILITIES = 33.2548269544, 104.22126663, 64.228776950
"""MuJoCo's `body_invweight0` for the chassis, a wheel and the caster."""

_DENSITY, _JOINT_DAMPING, _TORQUE_LIMIT = 5.0, 0.001, 0.02
_WHEEL_MASS = _DENSITY * math.pi * RADIUS**2 * 2 * WHEEL_HALF[2]
_CASTER_MASS = _DENSITY * 4 / 3 * math.pi * RADIUS**3
_WHEEL_INERTIA, _CASTER_INERTIA = _WHEEL_MASS * RADIUS**2 / 2, 0.4 * _CASTER_MASS * RADIUS**2


def _mass_properties() -> tuple[float, np.ndarray, np.ndarray]:
    """The mass, its centre, and the inertia about that, less the rotors' about their own axes."""
    across = _WHEEL_MASS * (RADIUS**2 / 4 + WHEEL_HALF[2] ** 2 / 3)
    pieces = [(_WHEEL_MASS, wheel, np.array([0, across, across])) for wheel in (LEFT, RIGHT)]
    pieces.append((_CASTER_MASS, CASTER, np.zeros(3)))
    for centre, half in CHASSIS:
        mass, squares = _DENSITY * 8 * math.prod(half), np.square(half)
        pieces.append((mass, centre, mass * (squares.sum() - squares) / 3))
    masses, centres, own = map(np.array, zip(*pieces, strict=True))
    middle = masses @ centres / masses.sum()
    moments = (centres - middle).T * masses @ (centres - middle)
    return masses.sum(), middle, np.diag(own.sum(0) + np.trace(moments)) - moments


_MASS, _CENTRE, _INERTIA = _mass_properties()
# The share of a joint's acceleration that Euler's implicit damping takes away, and the inverse of
# the inertia with which the chassis answers that.
_WHEEL_LOSS, _CASTER_LOSS = (
    TIMESTEP * _JOINT_DAMPING / (own + TIMESTEP * _JOINT_DAMPING)
    for own in (_WHEEL_INERTIA, _CASTER_INERTIA)
)
_DRAG = np.diag([2 * _WHEEL_INERTIA * _WHEEL_LOSS, 0, 0]) + _CASTER_INERTIA * _CASTER_LOSS * np.eye(
    3
)
_YIELD = np.linalg.inv(_INERTIA + _DRAG)


@compiled
def _vector(values: tuple) -> Vec:
    return vec(values[0], values[1], values[2])


@compiled
def _matrix(rows: np.ndarray) -> Axes:
    return (
        vec(rows[0, 0], rows[0, 1], rows[0, 2]),
        vec(rows[1, 0], rows[1, 1], rows[1, 2]),
        vec(rows[2, 0], rows[2, 1], rows[2, 2]),
    )


@compiled
def place(env: Record, angle: float) -> Vec:
    """It starts just touching the floor, and so in free fall."""
    store(env.rotation, 0, vec4(0.0, 0.0, math.sin(angle / 2), math.cos(angle / 2)))
    store(env.caster, 0, vec4(0.0, 0.0, 0.0, 1.0))
    for row in range(2):
        store(env.joints, row, spread(0.0))
        store(env.joint_guess, row, spread(0.0))
    return spread(0.0)


@compiled
def axes(env: Record) -> Axes:
    return axes_of(load(env.rotation, 0))


@compiled
def _enter_rotor(
    island: Record, rotor: int, arm: Vec, turns: Axes, inertia: Axes, torque: Vec
) -> None:
    """`turns` are its angular velocities for a unit of each of its block's three unknowns."""
    zero = spread(0.0)
    set_body(island, rotor_slot(island, rotor), zero, 0.0, inertia, zero, torque)
    a, b = blocks_of(cross(arm, turns[0]), turns[0]), blocks_of(cross(arm, turns[1]), turns[1])
    c = blocks_of(cross(arm, turns[2]), turns[2])
    set_block(island.joints, rotor, 0, transposed((a[0], b[0], c[0])))
    set_block(island.joints, rotor, 1, transposed((a[1], b[1], c[1])))


@compiled
def enter(env: Record, island: Record, action: Action) -> None:
    """Torques are worked out in the chassis's frame."""
    frame, place, zero = axes(env), position(env, 0), spread(0.0)
    spin, wheels, caster = (
        to_local(frame, load(env.spin, 0)),
        load(env.joints, 0),
        load(env.joints, 1),
    )
    motors = least(most(vec(action[0], action[1], 0.0), -_TORQUE_LIMIT), _TORQUE_LIMIT)
    on_wheels = motors - _JOINT_DAMPING * wheels
    on_caster = -_JOINT_DAMPING * caster - _CASTER_INERTIA * cross(spin, caster)
    own = to_world(_matrix(_INERTIA), spin)
    of_wheels, of_caster = _WHEEL_INERTIA * (wheels + spin[0]), _CASTER_INERTIA * (caster + spin)
    momentum = own + of_caster + vec(of_wheels[0] + of_wheels[1], 0.0, 0.0)
    reaction = on_caster + vec(on_wheels[0] + on_wheels[1], 0.0, 0.0)
    torque = to_world(frame, DAMPING * own - cross(spin, momentum) - reaction)

    swing = cross(spin, _vector(_CENTRE))
    force = DAMPING * load(env.velocity, 0) - vec(0.0, 0.0, GRAVITY)
    force += to_world(frame, DAMPING * swing - cross(spin, swing))
    inertia = product(transposed(frame), product(_matrix(_INERTIA), frame))
    centre = place + to_world(frame, _vector(_CENTRE))
    set_body(island, 0, centre, _MASS, inertia, _MASS * force, torque)

    arm, axle = place - load(island.origin, 0), frame[0]
    inertia, drives = axial_inertia(0.0, _WHEEL_INERTIA, axle), DAMPING * of_wheels + on_wheels
    hub = arm + to_world(frame, _vector(LEFT))  # Any point of the axle will do for both.
    _enter_rotor(island, 0, hub, (axle, zero, zero), inertia, axle * drives[0])
    _enter_rotor(island, 1, hub, (zero, axle, zero), inertia, axle * drives[1])
    hub, drive = arm + to_world(frame, _vector(CASTER)), DAMPING * of_caster + on_caster
    inertia = axial_inertia(_CASTER_INERTIA, 0.0, axle)
    _enter_rotor(island, 2, hub, frame, inertia, to_world(frame, drive))
    for row in range(2):
        store(island.twist, island.stop + row, load(env.joint_guess, row))


@compiled
def leave(env: Record, island: Record) -> None:
    for row in range(2):
        store(env.joint_guess, row, load(island.twist, island.stop + row))


@compiled
def advance(env: Record, action: Action, is_solved: bool) -> None:
    """One substep of MuJoCo's Euler integrator, which is implicit in the joints' damping."""
    frame, (linear, angular) = axes(env), accelerations(env, 0)
    wheels, caster = load(env.joints, 0), load(env.joints, 1)
    by_wheels = load(env.joint_guess, 0) - DAMPING * wheels
    by_caster = load(env.joint_guess, 1) - DAMPING * caster
    lost = vec(_WHEEL_INERTIA * _WHEEL_LOSS * (by_wheels[0] + by_wheels[1]), 0.0, 0.0)
    kick = to_world(_matrix(_YIELD), lost + _CASTER_INERTIA * _CASTER_LOSS * by_caster)
    wheels += TIMESTEP * (1 - _WHEEL_LOSS) * (by_wheels - vec(kick[0], kick[0], 0.0))
    caster += TIMESTEP * (1 - _CASTER_LOSS) * (by_caster - kick)
    store(env.joints, 0, wheels)
    store(env.joints, 1, caster)
    store(env.caster, 0, turned(load(env.caster, 0), TIMESTEP * caster))
    linear -= to_world(frame, cross(kick, _vector(_CENTRE)))
    integrate(env, 0, (linear, angular + to_world(frame, kick)), TIMESTEP)


@compiled
def accelerometer(env: Record, action: Action, is_solved: bool) -> Vec:
    return to_local(axes(env), accelerations(env, 0)[0] + vec(0.0, 0.0, GRAVITY))


@compiled
def sense_joints(env: Record, obs: np.ndarray) -> None:
    """The caster's spin in its own frame, then its rotation matrix."""
    frame = axes_of(load(env.caster, 0))
    spin = to_local(frame, load(env.joints, 1))
    for i in range(3):
        obs[12 + i] = spin[i]
        obs[15 + 3 * i], obs[16 + 3 * i], obs[17 + 3 * i] = frame[0][i], frame[1][i], frame[2][i]
