"""Move every body through one action.

Bodies that touch are solved together, as an island. A body at rest, or a gremlin on its orbit,
sleeps until something touches it. A Point that touches nothing moves in closed form.
"""

import math

from rl_pareto.envs.navigation import point, robot
from rl_pareto.envs.navigation.bodies import accelerations, axial_inertia, integrate
from rl_pareto.envs.navigation.collision import gather
from rl_pareto.envs.navigation.island import (
    DAMPING,
    STIFFNESS,
    get_twist,
    impedance,
    set_body,
    set_twist,
)
from rl_pareto.envs.navigation.solver import solve
from rl_pareto.envs.navigation.state import (
    GRAVITY,
    SUBSTEPS,
    TICKS,
    Action,
    Record,
    by_robot,
    first,
    move,
    position,
    tilts,
    within,
)
from rl_pareto.envs.navigation.vectors import (
    Vec,
    axes_of,
    compiled,
    compose,
    cross,
    dot,
    load,
    spread,
    store,
    vec,
    vec4,
)

_WELD_STIFFNESS = STIFFNESS / 1.5**2
_ORBIT_RADIUS = 0.35
_STILL = 1e-5
"""A body sleeps below this speed (m/s): a tenth of the speed at which a vase costs."""


@compiled
def _weld(error: Vec, twist_error: Vec) -> tuple[float, float]:
    """A gremlin's tether, as added mass for each unit of its own, and as a stiffness."""
    hardness = impedance(spread(math.sqrt(dot(error, error) + dot(twist_error, twist_error))))[0]
    return hardness / (1 - hardness), _WELD_STIFFNESS * hardness


@compiled
def _tether(task: Record, tick: int) -> Vec:
    """Where gremlins are pulled to, from their homes."""
    time, rise = tick * task.timestep, task.size[first(task.gremlins)]
    return vec(_ORBIT_RADIUS * math.sin(time), _ORBIT_RADIUS * math.cos(time), rise)


@compiled
def trace_orbit(task: Record) -> None:
    """Follow one untouched gremlin through an episode. All of them move alike."""
    offset = velocity = spread(0.0)
    for tick in range(TICKS if task.gremlins else 0):
        store(task.orbit, (tick, 2), _tether(task, tick))
        error = _tether(task, tick) - offset
        ratio, stiffness = _weld(error, spread(0.0))
        pull = ratio * (stiffness * error - DAMPING * velocity)
        velocity += task.timestep * (pull - vec(0.0, 0.0, GRAVITY)) / (1 + ratio)
        offset += task.timestep * velocity
        store(task.orbit, (tick + 1, 0), offset)
        store(task.orbit, (tick + 1, 1), velocity)


@compiled
def _orbit(task: Record, tick: int, row: int) -> Vec:
    """A row of `task.orbit`. Past the table's end the motion is steady, and only turns."""
    if tick < TICKS:
        return load(task.orbit, (tick, row))
    last, angle = load(task.orbit, (TICKS - 1, row)), (tick - TICKS + 1) * task.timestep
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
    set_body(island, slot, centre, mass, axial_inertia(even, extra, axis), force, torque)
    set_twist(island, slot, centre, load(env.guess, (index, 0)), load(env.guess, (index, 1)))


@compiled
def _solve_island(env: Record, task: Record, island: Record, action: Action, tick: int) -> None:
    """Leave each member's answer in `env.guess`."""
    if island.start < 2:
        robot.enter(env, island, action)
        set_twist(island, 0, position(env, 0), load(env.guess, (0, 0)), load(env.guess, (0, 1)))
    for slot in range(1, island.stop >> 1):
        _enter_body(env, task, island, slot, tick)
    solve(island)
    if island.start < 2:
        robot.leave(env, island)
    for slot in range(island.start >> 1, island.stop >> 1):
        index = island.member[slot]
        linear, angular = get_twist(island, slot, position(env, index))
        store(env.guess, (index, 0), linear)
        store(env.guess, (index, 1), angular)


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
            linear, angular = accelerations(env, index)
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
) -> tuple[Vec, int]:
    start = env.steps * SUBSTEPS
    for tick in range(start, start + SUBSTEPS + 1):
        # The last round moves nothing: it is for the sensors, and sees the tether's last place.
        sensing = tick == start + SUBSTEPS
        _follow_orbit(env, task, tick)
        pending, done = 1 if sensing else env.awake | 1, 0
        while pending:
            seed = first(pending)
            members, touched = gather(env, task, island, seed, done)
            done |= members
            pending &= ~members
            is_solved = seed > 0 or touched > 0 or tilts(env)
            if is_solved:
                _solve_island(env, task, island, action, tick - sensing)
            if seed == 0:
                if sensing:
                    return robot.accelerometer(env, action, is_solved), touched
                robot.advance(env, action, is_solved)
            env.awake |= members & ~1
            for slot in range(1, island.stop >> 1):
                index = island.member[slot]
                integrate(env, index, accelerations(env, index), task.timestep)
            if seed and tick == start + SUBSTEPS - 1:
                _sleep_if_still(env, task, island, members, tick + 1)
    return spread(0.0), 0


@compiled
def _step_point(env: Record, task: Record, island: Record, action: Action) -> tuple[Vec, int]:
    now, tick = point.read(env), env.steps * SUBSTEPS
    # Within one step, the robot's own forces change its speed by less than 0.3 m/s.
    travel = (math.sqrt(now.vx**2 + now.vy**2) + 0.3) * (task.timestep * SUBSTEPS)
    if task.gremlins:
        drift = _orbit(task, tick + SUBSTEPS, 0) - _orbit(task, tick, 0)
        travel += math.sqrt(dot(drift, drift))
    if env.awake or within(env, now.x, now.y, task.reach[0] + travel, task.reach) & ~1:
        return _step_with_contacts(env, task, island, action)
    point.coast(env, action)
    _follow_orbit(env, task, tick + SUBSTEPS)
    return point.accelerometer(env, action, False), 0


step = by_robot(_step_point, _step_with_contacts)
"""Return what the accelerometer reads at the end of the step, and the set then touched."""
