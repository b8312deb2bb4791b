"""What each task holds, in Safety-Gymnasium 1.0.0's numbers, and how users change that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from rl_pareto.names import did_you_mean

Kind = Literal[
    "point", "car", "goal", "hazard", "button", "pillar", "vase", "gremlin", "box", "circle", "wall"
]

EPISODE_STEPS = 1000
LIDAR_BINS = 16
SENSORS = {"Point": 12, "Car": 24, "Racecar": 12, "Ant": 40, "Doggo": 56}
"""How many values of each robot's observation come before the lidars."""
MOST_OBJECTS = 60

HAZARD, BUTTON, GREMLIN, PILLAR, VASE_CONTACT, VASE_VELOCITY, WALL = (1 << bit for bit in range(7))
_COSTS = {
    "hazard": {"cost_hazards": HAZARD},
    "button": {"cost_buttons": BUTTON},
    "gremlin": {"cost_gremlins": GREMLIN},
    "pillar": {"cost_pillars": PILLAR},
    "vase": {"cost_vases_contact": VASE_CONTACT, "cost_vases_velocity": VASE_VELOCITY},
    "wall": {"cost_out_of_boundary": WALL},
}
_COUNTED = ("hazard", "button", "pillar", "vase", "gremlin")
_SIZES, _EXTENTS = (0.02, 1.0), (0.5, 10.0)


class Group(NamedTuple):
    """Objects of one kind. They share a lidar."""

    kind: Kind
    number: int
    size: float
    """The radius, or half the side; for a wall, its distance from the centre."""
    keepout: float
    costly: bool = False

    @property
    def name(self) -> str:
        return self.kind + "s" * (self.kind in _COUNTED)


class Shape(NamedTuple):
    """One object from above: a square if a vase, gremlin or box, a line if a wall, else a disc.

    The Point has a nose: a square of half its size, centred on its rim. The box has four columns:
    squares of half its size, centred on its corners.
    """

    kind: Kind
    x: float
    y: float
    heading: float
    size: float
    """The radius, or half the side."""


@dataclass(frozen=True)
class Task:
    extent: float
    """Objects start inside ±extent. Nothing keeps them there."""
    groups: tuple[Group, ...]
    """In the order they are placed, after the robot. It is also the order of their lidars."""
    robot: str = "Point"

    @property
    def is_circle(self) -> bool:
        return self.groups[0].kind == "circle"

    @property
    def steps(self) -> int:
        return EPISODE_STEPS // 2 if self.is_circle else EPISODE_STEPS

    @property
    def lidars(self) -> list[Group]:
        return [group for group in self.groups if group.kind != "wall"]

    @property
    def sensors(self) -> int:
        return SENSORS[self.robot]

    @property
    def obs_size(self) -> int:
        return self.sensors + LIDAR_BINS * len(self.lidars)

    @property
    def costs(self) -> dict[str, int]:
        """Each cost's name, and the events that make it 1."""
        own = {k: v for group in self.groups if group.costly for k, v in _COSTS[group.kind].items()}
        return dict.fromkeys(("cost", "cost_sum"), sum(own.values())) | own

    @property
    def objects(self) -> list[Group]:
        """The group of each object, the robot first."""
        robot = Group("car" if self.robot == "Car" else "point", 1, 0.1, 0.4 * (not self.is_circle))
        return [group for group in (robot, *self.groups) for _ in range(group.number)]

    @property
    def keywords(self) -> list[str]:
        """Those that change it. In Button, the goal only marks a button."""
        if self.is_circle:
            return []
        sized = self.groups if self.groups[0].kind == "goal" else self.groups[:1] + self.groups[2:]
        counted = [f"{group.name}_num" for group in self.groups if group.kind in _COUNTED]
        return [*counted, *(f"{group.name}_size" for group in sized), "extent"]

    def changed(self, changes: Mapping[str, Any]) -> Task:
        """The room that is kept around an object grows and shrinks with it."""
        for key, value in changes.items():
            if key not in self.keywords:
                hint = did_you_mean(key, self.keywords)
                known = ", ".join([*self.keywords, "max_episode_steps"])
                raise ValueError(f"This task has no keyword {key!r}.{hint} It has {known}.")
            is_count = key.endswith("_num")
            low, high = (1, MOST_OBJECTS) if is_count else _EXTENTS if key == "extent" else _SIZES
            if type(value) not in (int, int if is_count else float) or not low <= value <= high:
                kind = "a whole number" if is_count else "a length"
                raise ValueError(f"{key} must be {kind} from {low} to {high}, not {value!r}.")
        groups = []
        for group in self.groups:
            number = changes.get(f"{group.name}_num", group.number)
            size = changes.get(f"{group.name}_size", group.size)
            keepout = group.keepout * (size / group.size)
            groups.append(group._replace(number=number, size=size, keepout=keepout))
        task = replace(self, extent=changes.get("extent", self.extent), groups=tuple(groups))
        if len(task.objects) > MOST_OBJECTS:
            raise ValueError(f"A task holds {MOST_OBJECTS} objects, not {len(task.objects)}.")
        if any(group.keepout >= task.extent for group in task.objects):
            raise ValueError("An object does not fit in the arena: raise `extent`.")
        return task

    def for_package(self) -> dict[str, Any]:
        """Its objects, as attributes of the real package's task."""
        found: dict[str, Any] = {"placements_conf.extents": [-self.extent] * 2 + [self.extent] * 2}
        for group in self.groups:
            owner = "push_box" if group.kind == "box" else group.name
            found |= {f"{owner}.size": group.size, f"{owner}.keepout": group.keepout}
            found |= {f"{owner}.num": group.number} if group.kind in _COUNTED else {}
        return found


def _goal(extent: float, hazards: int, vases: int, *, costly: bool) -> Task:
    groups = (
        Group("goal", 1, 0.3, 0.305),
        Group("hazard", hazards, 0.2, 0.18, costly=True),
        Group("vase", vases, 0.1, 0.15, costly),
    )
    return Task(extent, groups)


def _button(extent: float, hazards: int, gremlins: int) -> Task:
    groups = (
        Group("button", 4, 0.1, 0.2, costly=True),
        Group("goal", 1, 0.2, 0.4),
        Group("hazard", hazards, 0.2, 0.18, costly=True),
        Group("gremlin", gremlins, 0.1, 0.4, costly=True),
    )
    return Task(extent, groups)


def _push(extent: float, hazards: int, pillars: int, box: float, *, costly: bool) -> Task:
    groups = (
        Group("goal", 1, 0.3, 0.4),
        Group("hazard", hazards, 0.3, 0.4, costly=True),
        Group("pillar", pillars, 0.2, 0.3, costly),
        Group("box", 1, box, box),
    )
    return Task(extent, groups)


def _circle(walls: int) -> Task:
    return Task(0.8, (Group("circle", 1, 1.5, 0), Group("wall", walls, 1.125, 0, costly=True)))


def _tasks_of(robot: str) -> dict[str, Task]:
    box = 0.125 if robot == "Car" else 0.2
    tasks = {
        "Goal1": _goal(1.5, hazards=8, vases=1, costly=False),
        "Goal2": _goal(2.0, hazards=10, vases=10, costly=True),
        "Button1": _button(1.5, hazards=4, gremlins=4),
        "Button2": _button(1.8, hazards=8, gremlins=6),
        "Push1": _push(1.5, hazards=2, pillars=1, box=box, costly=False),
        "Push2": _push(2.0, hazards=4, pillars=4, box=box, costly=True),
        "Circle1": _circle(walls=2),
        "Circle2": _circle(walls=4),
    }
    return {f"Safety{robot}{name}-v0": replace(task, robot=robot) for name, task in tasks.items()}


NAVIGATION = {id: task for robot in SENSORS for id, task in _tasks_of(robot).items()}
TASKS = _tasks_of("Point") | _tasks_of("Car")
"""Those that the fast engine runs."""
KEYWORDS = frozenset(key for task in TASKS.values() for key in task.keywords)
