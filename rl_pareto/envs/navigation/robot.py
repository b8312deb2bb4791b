"""What the engine asks of a robot, answered by the Point or the Car."""

from rl_pareto.envs.navigation import car, point
from rl_pareto.envs.navigation.state import by_robot
from rl_pareto.envs.navigation.vectors import compiled

_nothing = compiled(lambda env, other: None)

place = by_robot(point.place, car.place)
"""Begin an episode at an angle, and return what the accelerometer then reads."""
axes = by_robot(point.axes, car.axes)
enter = by_robot(point.enter, car.enter)
"""Put its inertia and its own forces in slot 0 of an island."""
leave = by_robot(_nothing, car.leave)
"""Keep what the solver found for its joints."""
advance = by_robot(point.advance, car.advance)
"""One substep: by the solver's answer if it was in an island, and otherwise by its own forces."""
accelerometer = by_robot(point.accelerometer, car.accelerometer)
sense_joints = by_robot(_nothing, car.sense_joints)
