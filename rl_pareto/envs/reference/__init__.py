"""The reference engine: the real Safety-Gymnasium 1.0.0, in a Python of its own."""

from rl_pareto.envs.reference.install import prepare, versions

__all__ = ["IDS", "prepare", "versions"]

_ROBOTS = ("Point", "Car", "Racecar", "Ant", "Doggo")
_FAMILIES = ("Goal", "Button", "Push", "Circle", "FadingEasy", "FadingHard")
_TASKS = (*(f"{family}{level}" for family in _FAMILIES for level in range(3)), "Run0")
_RUNNERS = ("Ant", "HalfCheetah", "Hopper", "Humanoid", "Swimmer", "Walker2d")

IDS = (
    *(f"Safety{robot}{task}-v0" for robot in _ROBOTS for task in _TASKS),
    *(f"Safety{runner}Velocity-v{version}" for runner in _RUNNERS for version in (0, 1)),
)
"""The package's single-agent tasks with state observations."""
