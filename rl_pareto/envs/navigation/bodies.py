"""What every rigid body shares: its acceleration from the solver's answer, and Euler's step."""

from rl_pareto.envs.navigation.island import DAMPING
from rl_pareto.envs.navigation.state import Record, move, position
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    compiled,
    compose,
    dot,
    load,
    small_turn,
    store,
    total,
    vec,
    vec4,
)


@compiled
def axial_inertia(even: float, extra: float, axis: Vec) -> Axes:
    """even · I + extra · axis ⊗ axis."""
    return (
        vec(even, 0.0, 0.0) + axis * (extra * axis[0]),
        vec(0.0, even, 0.0) + axis * (extra * axis[1]),
        vec(0.0, 0.0, even) + axis * (extra * axis[2]),
    )


@compiled
def accelerations(env: Record, index: int) -> tuple[Vec, Vec]:
    linear = load(env.guess, (index, 0)) - DAMPING * load(env.velocity, index)
    return linear, load(env.guess, (index, 1)) - DAMPING * load(env.spin, index)


@compiled
def turned(rotation: Vec, angle: Vec) -> Vec:
    """A quaternion, after a small turn about the direction of `angle`."""
    half = 0.5 * angle
    cos, sinc = small_turn(dot(half, half))
    rotation = compose(half * sinc + vec4(0.0, 0.0, 0.0, cos), rotation)
    return rotation * (1.5 - 0.5 * total(rotation * rotation))


@compiled
def integrate(env: Record, index: int, by: tuple[Vec, Vec], timestep: float) -> None:
    velocity = load(env.velocity, index) + timestep * by[0]
    spin = load(env.spin, index) + timestep * by[1]
    store(env.velocity, index, velocity)
    store(env.spin, index, spin)
    move(env, index, position(env, index) + timestep * velocity)
    store(env.rotation, index, turned(load(env.rotation, index), timestep * spin))
