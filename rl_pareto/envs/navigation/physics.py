"""Move every body through one action.

Bodies that touch are solved together, as an island. A body at rest, or a gremlin on its orbit,
sleeps until something touches it. A robot that touches nothing moves in closed form.
"""

import math

from rl_pareto.envs.navigation import robot
from rl_pareto.envs.navigation.collision import gather
from rl_pareto.envs.navigation.island import (
    DAMPING,
    STIFFNESS,
    get_twist,
    impedance,
    set_body,
    set_twist,
)
from rl_pareto.envs.navigation.robot import Action, Planar
from rl_pareto.envs.navigation.solver import solve
from rl_pareto.envs.navigation.state import (
    GRAVITY,
    SUBSTEPS,
    TICKS,
    TIMESTEP,
    Record,
    first,
    move,
    position,
    within,
)
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    axes_of,
    compiled,
    compose,
    cross,
    dot,
    load,
    small_turn,
    spread,
    store,
    total,
    vec,
    vec4,
)

_WELD_STIFFNESS = STIFFNESS / 1.5**2
_ORBIT_RADIUS = 0.35
_ORBIT_RISE = 0.1
_STILL = 1e-5
"""A body sleeps below this speed (m/s): a tenth of the speed at which a vase costs."""


@compiled
def _weld(error: Vec, twist_error: Vec) -> tuple[float, float]:
    """A gremlin's tether, as added mass for each unit of its own, and as a stiffness."""
    hardness = impedance(spread(math.sqrt(dot(error, error) + dot(twist_error, twist_error))))[0]
    return hardness / (1 - hardness), _WELD_STIFFNESS * hardness


@compiled
def _tether(tick: int) -> Vec:
    """Where gremlins are pulled to, from their homes."""
    time = tick * TIMESTEP
    return vec(_ORBIT_RADIUS * math.sin(time), _ORBIT_RADIUS * math.cos(time), _ORBIT_RISE)


@compiled
def trace_orbit(task: Record) -> None:
    """Follow one untouched gremlin through an episode. All of them move alike."""
    offset = velocity = spread(0.0)
    for tick in range(TICKS):
        store(task.orbit, (tick, 2), _tether(tick))
        error = _tether(tick) - offset
        ratio, stiffness = _weld(error, spread(0.0))
        pull = ratio * (stiffness * error - DAMPING * velocity)
        velocity += TIMESTEP * (pull - vec(0.0, 0.0, GRAVITY)) / (1 + ratio)
        offset += TIMESTEP * velocity
        store(task.orbit, (tick + 1, 0), offset)
        store(task.orbit, (tick + 1, 1), velocity)


@compiled
def _orbit(task: Record, tick: int, row: int) -> Vec:
    """A row of `task.orbit`. Past the table's end the motion is steady, and only turns."""
    if tick < TICKS:
        return load(task.orbit, (tick, row))
    last, angle = load(task.orbit, (TICKS - 1, row)), (tick - TICKS + 1) * TIMESTEP
    cos, sin = math.cos(angle), math.sin(angle)
    return vec(cos * last[0] + sin * last[1], cos * last[1] - sin * last[0], last[2])


@compiled
def _follow_orbit(env: Record, task: Record, tick: int) -> None:
    asleep = task.gremlins & ~env.awake
    while asleep:
        index = first(asleep)
        asleep &= asleep - 1
        move(env, index, load(env.home, index) + _orbit(task, tick, 0))
        store(env.velocity, index, _orbit(task, tick, 1))


@compiled
def _inertia(even: float, extra: float, axis: Vec) -> Axes:
    """even · I + extra · axis ⊗ axis."""
    return (
        vec(even, 0.0, 0.0) + axis * (extra * axis[0]),
        vec(0.0, even, 0.0) + axis * (extra * axis[1]),
        vec(0.0, 0.0, even) + axis * (extra * axis[2]),
    )


@compiled
def _twist_error(env: Record, index: int) -> Vec:
    """The quaternion that would turn a gremlin back to how it started."""
    undo = load(env.rotation, index) * vec4(-1.0, -1.0, -1.0, 1.0)
    return compose(load(env.home_rotation, index), undo)


@compiled
def _enter_body(env: Record, task: Record, island: Record, slot: int, tick: int) -> None:
    index = island.member[slot]
    centre, spin = position(env, index), load(env.spin, index)
    mass, even, extra = task.mass, task.inertia, task.extra_inertia
    axis = axes_of(load(env.rotation, index))[2]
    momentum = even * spin + axis * (extra * dot(axis, spin))
    force = mass * (DAMPING * load(env.velocity, index) - vec(0.0, 0.0, GRAVITY))
    torque = DAMPING * momentum - cross(spin, momentum)
    if task.gremlins:
        # MuJoCo 2.3.3 weighs a weld's turning rows by the mass too, not by the inertia.
        error = load(env.home, index) + _orbit(task, tick, 2) - centre
        turn = _twist_error(env, index)
        axis = vec(turn[0], turn[1], turn[2])
        ratio, stiffness = _weld(error, axis)
        added = ratio * mass
        force += error * (added * stiffness)
        torque += axis * (added * stiffness * turn[3] / 2)
        mass, even, extra = mass + added, even + added / 4, -added / 4
    set_body(island, slot, centre, mass, _inertia(even, extra, axis), force, torque)
    set_twist(island, slot, centre, load(env.guess, (index, 0)), load(env.guess, (index, 1)))


@compiled
def _enter_robot(env: Record, island: Record, own: Planar) -> None:
    now, offset = robot.read(env), robot.MOMENT / robot.MASS
    inertia = robot.INERTIA - robot.MOMENT * offset
    x, y = robot.unseen(now, own[0], own[1] + DAMPING * robot.MOMENT * now.spin)
    force = vec(x, y, 0.0) + DAMPING * robot.MASS * load(env.velocity, 0)
    torque = vec(0.0, 0.0, own[2] - offset * own[1] + DAMPING * inertia * now.spin)
    centre = position(env, 0) + vec(now.cos, now.sin, 0.0) * offset
    set_body(island, 0, centre, robot.MASS, _inertia(inertia, 0.0, centre), force, torque)
    set_twist(island, 0, position(env, 0), load(env.guess, (0, 0)), load(env.guess, (0, 1)))


@compiled
def _solve_island(env: Record, task: Record, island: Record, own: Planar, tick: int) -> None:
    """Leave each member's answer in `env.guess`. `own` is the robot's own forces."""
    if island.start == 1:
        _enter_robot(env, island, own)
    for slot in range(1, island.stop >> 1):
        _enter_body(env, task, island, slot, tick)
    solve(island)
    for slot in range(island.start >> 1, island.stop >> 1):
        index = island.member[slot]
        linear, angular = get_twist(island, slot, position(env, index))
        store(env.guess, (index, 0), linear)
        store(env.guess, (index, 1), angular)


@compiled
def _acceleration(env: Record, index: int) -> tuple[Vec, Vec]:
    linear = load(env.guess, (index, 0)) - DAMPING * load(env.velocity, index)
    return linear, load(env.guess, (index, 1)) - DAMPING * load(env.spin, index)


@compiled
def _solved_robot_forces(env: Record) -> Planar:
    linear, angular = _acceleration(env, 0)
    ahead, left = robot.seen(robot.read(env), linear[0], linear[1])
    return (
        robot.MASS * ahead,
        robot.MASS * left + robot.MOMENT * angular[2],
        robot.MOMENT * left + robot.INERTIA * angular[2],
    )


@compiled
def _advance_body(env: Record, index: int) -> None:
    linear, angular = _acceleration(env, index)
    velocity = load(env.velocity, index) + TIMESTEP * linear
    spin = load(env.spin, index) + TIMESTEP * angular
    store(env.velocity, index, velocity)
    store(env.spin, index, spin)
    move(env, index, position(env, index) + TIMESTEP * velocity)
    half = spin * (TIMESTEP / 2)
    cos, sinc = small_turn(dot(half, half))
    rotation = compose(half * sinc + vec4(0.0, 0.0, 0.0, cos), load(env.rotation, index))
    store(env.rotation, index, rotation * (1.5 - 0.5 * total(rotation * rotation)))


@compiled
def _sleep_if_still(env: Record, task: Record, island: Record, members: int, tick: int) -> None:
    for slot in range(1, island.stop >> 1):
        index = island.member[slot]
        velocity, spin = load(env.velocity, index), load(env.spin, index) * task.size[index]
        if task.gremlins:  # What is left of a disturbance fades within about 0.1 s.
            velocity -= _orbit(task, tick, 1)
            linear = 10.0 * (position(env, index) - load(env.home, index))
            linear -= 10.0 * _orbit(task, tick, 0)
            angular = _twist_error(env, index)
        else:
            linear, angular = _acceleration(env, index)
            linear, angular = 0.01 * linear, 0.01 * task.size[index] * angular
        motion = dot(velocity, velocity) + dot(spin, spin)
        if motion + dot(linear, linear) + dot(angular, angular) > _STILL**2:
            return
    env.awake &= ~members
    for slot in range(1, island.stop >> 1):
        index = island.member[slot]
        store(env.velocity, index, spread(0.0))
        store(env.spin, index, spread(0.0))
        if task.gremlins:
            store(env.rotation, index, load(env.home_rotation, index))


@compiled
def _step_with_contacts(
    env: Record, task: Record, island: Record, action: Action
) -> tuple[Planar, int]:
    start = env.steps * SUBSTEPS
    for tick in range(start, start + SUBSTEPS + 1):
        # The last round moves nothing: it is for the sensors, and sees the tether's last place.
        sensing = tick == start + SUBSTEPS
        _follow_orbit(env, task, tick)
        forces = robot.own_forces(robot.read(env), action)
        pending, done = 1 if sensing else env.awake | 1, 0
        while pending:
            seed = first(pending)
            members, touched = gather(env, task, island, seed, done)
            done |= members
            pending &= ~members
            if seed or touched:
                _solve_island(env, task, island, forces, tick - sensing)
            if seed == 0:
                if touched:
                    forces = _solved_robot_forces(env)
                if sensing:
                    return forces, touched
                robot.write(env, robot.advanced(robot.read(env), forces))
            env.awake |= members & ~1
            for slot in range(1, island.stop >> 1):
                _advance_body(env, island.member[slot])
            if seed and tick == start + SUBSTEPS - 1:
                _sleep_if_still(env, task, island, members, tick + 1)
    return forces, 0


@compiled
def step(env: Record, task: Record, island: Record, action: Action) -> tuple[Planar, int]:
    """Return the robot's acceleration at the end of the step, and the set it then touches."""
    now, tick = robot.read(env), env.steps * SUBSTEPS
    # Within one step, the robot's own forces change its speed by less than 0.3 m/s.
    travel = (math.sqrt(now.vx**2 + now.vy**2) + 0.3) * (TIMESTEP * SUBSTEPS)
    if task.gremlins:
        drift = _orbit(task, tick + SUBSTEPS, 0) - _orbit(task, tick, 0)
        travel += math.sqrt(dot(drift, drift))
    if env.awake or within(env, now.x, now.y, task.reach[0] + travel, task.reach) & ~1:
        forces, touched = _step_with_contacts(env, task, island, action)
    else:
        for _ in range(SUBSTEPS):
            now = robot.advanced(now, robot.own_forces(now, action))
        robot.write(env, now)
        _follow_orbit(env, task, tick + SUBSTEPS)
        forces, touched = robot.own_forces(now, action), 0
    return robot.acceleration(forces, 0.0), touched
