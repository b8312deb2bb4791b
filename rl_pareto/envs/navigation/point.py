"""The Point robot: a ball with a cube for a nose, which slides and turns without floor friction."""

import math
from typing import NamedTuple

from rl_pareto.envs.navigation.bodies import accelerations, axial_inertia
from rl_pareto.envs.navigation.island import DAMPING, set_body
from rl_pareto.envs.navigation.state import GRAVITY, SUBSTEPS, Action, Record, position
from rl_pareto.envs.navigation.vectors import Axes, Vec, compiled, load, small_turn, store, vec

TIMESTEP = 0.002
RADIUS = 0.1
NOSE = 0.05
"""Half the cube's side. Its centre is on the ball's surface."""
_BALL_MASS = 4 / 3 * math.pi * RADIUS**3
_NOSE_MASS = (2 * NOSE) ** 3
MASS = _BALL_MASS + _NOSE_MASS
MOMENT = _NOSE_MASS * RADIUS
"""The mass times how far the centre of mass is ahead of the ball's centre."""
INERTIA = 0.4 * _BALL_MASS * RADIUS**2 + _NOSE_MASS * (2 / 3 * NOSE**2 + RADIUS**2)
"""About the ball's centre."""

_SLIDE_DAMPING = 0.01
_TURN_DAMPING = 0.005
_GEAR = 0.3
_FORCE_LIMIT = 0.05

Planar = tuple[float, float, float]
"""A force and torque, or an acceleration, at the ball's centre: ahead, to the left, turning."""


class Robot(NamedTuple):
    x: float
    y: float
    cos: float
    sin: float
    vx: float
    vy: float
    spin: float


@compiled
def read(env: Record) -> Robot:
    velocity, (cos, sin) = load(env.velocity, 0), (env.heading[0], env.heading[1])
    return Robot(env.x[0], env.y[0], cos, sin, velocity[0], velocity[1], env.spin[0, 2])


@compiled
def write(env: Record, robot: Robot) -> None:
    rescale = 1.5 - 0.5 * (robot.cos**2 + robot.sin**2)  # Rounding must not add up.
    env.x[0], env.y[0] = robot.x, robot.y
    env.heading[0], env.heading[1] = robot.cos * rescale, robot.sin * rescale
    store(env.velocity, 0, vec(robot.vx, robot.vy, 0.0))
    store(env.spin, 0, vec(0.0, 0.0, robot.spin))


@compiled
def seen(robot: Robot, x: float, y: float) -> tuple[float, float]:
    """How far a direction in the world points ahead, and to the left."""
    return robot.cos * x + robot.sin * y, robot.cos * y - robot.sin * x


@compiled
def unseen(robot: Robot, ahead: float, left: float) -> tuple[float, float]:
    return robot.cos * ahead - robot.sin * left, robot.sin * ahead + robot.cos * left


@compiled
def own_forces(robot: Robot, action: Action) -> Planar:
    """Motors, damping and the centrifugal force: all but contacts."""
    ahead, left = seen(robot, robot.vx, robot.vy)
    drive = _GEAR * min(max(action[0], -_FORCE_LIMIT), _FORCE_LIMIT)
    steer = _GEAR * min(max(action[1] - _GEAR * robot.spin, -_FORCE_LIMIT), _FORCE_LIMIT)
    return (
        drive + MOMENT * robot.spin**2 - _SLIDE_DAMPING * ahead,
        -_SLIDE_DAMPING * left,
        steer - _TURN_DAMPING * robot.spin,
    )


@compiled
def acceleration(forces: Planar, implicit_time: float) -> Planar:
    """Solve (M + implicit_time · damping) a = forces."""
    mass = MASS + implicit_time * _SLIDE_DAMPING
    inertia = INERTIA + implicit_time * _TURN_DAMPING
    determinant = mass * inertia - MOMENT**2
    return (
        forces[0] / mass,
        inertia / determinant * forces[1] - MOMENT / determinant * forces[2],
        mass / determinant * forces[2] - MOMENT / determinant * forces[1],
    )


@compiled
def advanced(robot: Robot, forces: Planar) -> Robot:
    """One substep of MuJoCo's Euler integrator, which is implicit in the damping."""
    ahead, left, turning = acceleration(forces, TIMESTEP)
    ax, ay = unseen(robot, ahead, left)
    vx, vy = robot.vx + TIMESTEP * ax, robot.vy + TIMESTEP * ay
    spin = robot.spin + TIMESTEP * turning
    angle = TIMESTEP * spin
    cos, sinc = small_turn(angle * angle)
    cos, sin = unseen(robot, cos, sinc * angle)
    return Robot(robot.x + TIMESTEP * vx, robot.y + TIMESTEP * vy, cos, sin, vx, vy, spin)


@compiled
def _forces(env: Record, action: Action, is_solved: bool) -> Planar:
    if not is_solved:
        return own_forces(read(env), action)
    linear, angular = accelerations(env, 0)
    ahead, left = seen(read(env), linear[0], linear[1])
    return MASS * ahead, MASS * left + MOMENT * angular[2], MOMENT * left + INERTIA * angular[2]


@compiled
def place(env: Record, angle: float) -> Vec:
    env.heading[0], env.heading[1] = math.cos(angle), math.sin(angle)
    return vec(0.0, 0.0, GRAVITY)


@compiled
def axes(env: Record) -> Axes:
    cos, sin = env.heading[0], env.heading[1]
    return vec(cos, sin, 0.0), vec(-sin, cos, 0.0), vec(0.0, 0.0, 1.0)


@compiled
def enter(env: Record, island: Record, action: Action) -> None:
    now, offset = read(env), MOMENT / MASS
    own, inertia = own_forces(now, action), INERTIA - MOMENT * offset
    x, y = unseen(now, own[0], own[1] + DAMPING * MOMENT * now.spin)
    force = vec(x, y, 0.0) + DAMPING * MASS * load(env.velocity, 0)
    torque = vec(0.0, 0.0, own[2] - offset * own[1] + DAMPING * inertia * now.spin)
    centre = position(env, 0) + vec(now.cos, now.sin, 0.0) * offset
    set_body(island, 0, centre, MASS, axial_inertia(inertia, 0.0, centre), force, torque)


@compiled
def advance(env: Record, action: Action, is_solved: bool) -> None:
    write(env, advanced(read(env), _forces(env, action, is_solved)))


@compiled
def accelerometer(env: Record, action: Action, is_solved: bool) -> Vec:
    ahead, left, _ = acceleration(_forces(env, action, is_solved), 0.0)
    return vec(ahead, left, GRAVITY)


@compiled
def coast(env: Record, action: Action) -> None:
    """A whole step in which it touches nothing."""
    now = read(env)
    for _ in range(SUBSTEPS):
        now = advanced(now, own_forces(now, action))
    write(env, now)
