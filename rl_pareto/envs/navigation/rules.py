"""Rewards, costs and the ends of episodes, and the compiled loops over a batch."""

import hashlib
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from rl_pareto.envs.navigation import physics
from rl_pareto.envs.navigation.layout import draw_goal, draw_layout, place_all
from rl_pareto.envs.navigation.sensors import observe
from rl_pareto.envs.navigation.state import Record, first, position, within
from rl_pareto.envs.navigation.tasks import (
    BUTTON,
    GREMLIN,
    HAZARD,
    PILLAR,
    VASE_CONTACT,
    VASE_VELOCITY,
    WALL,
)
from rl_pareto.envs.navigation.vectors import cached, compiled, dot, load

_BUTTON_DELAY = 10
_LAYOUTS, _LAYOUT_ATTEMPTS = 10, 5000
_COSTLY_VASE_SPEED = 1e-4


@compiled
def _distances(env: Record, task: Record) -> tuple[float, float]:
    """To the goal, from the robot or the box; and from the robot to the box."""
    if not task.box:
        return math.sqrt(
            (env.x[task.goal] - env.x[0]) ** 2 + (env.y[task.goal] - env.y[0]) ** 2
        ), 0.0
    box = position(env, task.box)
    to_goal, to_box = position(env, task.goal) - box, box - position(env, 0)
    return math.sqrt(dot(to_goal, to_goal)), math.sqrt(dot(to_box, to_box))


@compiled
def _circling(env: Record, task: Record) -> float:
    """The anticlockwise speed, which counts for less away from the circle."""
    x, y, velocity = env.x[0], env.y[0], load(env.velocity, 0)
    radius = math.sqrt(x * x + y * y)
    speed = (velocity[1] * x - velocity[0] * y) / radius
    return 0.1 * speed / (1 + abs(radius - task.size[task.circle]))


@compiled
def _costs(env: Record, task: Record, touched: int) -> int:
    """The set of costly events."""
    if task.buttons:
        touched &= ~(task.buttons if env.timer else 1 << env.button)
    touched &= task.costly
    events = HAZARD * (within(env, env.x[0], env.y[0], 0.0, task.hazard) != 0)
    events |= BUTTON * (touched & task.buttons != 0) | GREMLIN * (touched & task.gremlins != 0)
    events |= PILLAR * (touched & task.pillars != 0) | VASE_CONTACT * (touched & task.vases != 0)
    events |= WALL * (abs(env.x[0]) > task.walls[0] or abs(env.y[0]) > task.walls[1])
    vases = env.awake & task.vases & task.costly
    while vases:
        velocity = load(env.velocity, first(vases))
        vases &= vases - 1
        if dot(velocity, velocity) >= _COSTLY_VASE_SPEED**2:
            return events | VASE_VELOCITY
    return events


@compiled
def _step(
    env: Record, task: Record, island: Record, action: tuple[float, float], obs: np.ndarray
) -> tuple[float, int, bool]:
    """Return the reward, the costly events, and whether no new goal could be placed."""
    before = _distances(env, task)
    acceleration, touched = physics.step(env, task, island, action)
    after = _distances(env, task)
    reached = touched >> env.button & 1 == 1 if task.buttons else after[0] <= task.size[task.goal]
    reward = (before[0] - after[0]) + (before[1] - after[1]) + reached
    if task.circle:
        reward, reached = _circling(env, task), False
    cost = _costs(env, task, touched)
    env.steps += 1
    env.timer = _BUTTON_DELAY if reached and task.buttons else max(env.timer - 1, 0)
    stuck = reached and not draw_goal(env, task)
    observe(env, task, acceleration, obs)
    return reward, cost, stuck


@compiled
def _restart(env: Record, task: Record, obs: np.ndarray) -> None:
    observe(env, task, draw_layout(env, task), obs)


@cache
def entry_points(variant: str) -> tuple[Callable, Callable, Callable]:
    """`prepare`, `restart` and `step`, for one variant of the records."""
    # Numba's cache watches only this file, but its key holds a closure's values.
    files = sorted(Path(__file__).parent.glob("*.py"))
    sources = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    def named(function: Callable) -> Callable:
        """Variants that were compiled in different processes must not share a symbol."""
        function.__qualname__ = f"{function.__name__}_{variant}"
        return cached(function)

    @named
    def prepare(envs: np.ndarray, tasks: np.ndarray) -> bool:
        """False if the objects seldom fit, so that a reset would take too long."""
        _, fitted = sources, 0
        physics.trace_orbit(tasks[0])
        for _attempt in range(_LAYOUT_ATTEMPTS):
            fitted += place_all(envs[0], tasks[0])
            if fitted == _LAYOUTS:
                return True
        return False

    @named
    def restart(envs: np.ndarray, tasks: np.ndarray, which: np.ndarray, obs: np.ndarray) -> None:
        _ = sources
        for i in range(len(envs)):
            if which[i]:
                _restart(envs[i], tasks[0], obs[i])

    @named
    def step(
        envs: np.ndarray,
        tasks: np.ndarray,
        islands: np.ndarray,
        costs: np.ndarray,
        actions: np.ndarray,
        obs: np.ndarray,
        outcomes: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        final_obs: np.ndarray,
    ) -> bool:
        """False, with nothing changed, if an action is NaN."""
        _ = sources
        for i in range(len(envs)):
            if math.isnan(actions[i, 0]) or math.isnan(actions[i, 1]):
                return False
        for i in range(len(envs)):
            env = envs[i]
            action = min(max(actions[i, 0], -1.0), 1.0), min(max(actions[i, 1], -1.0), 1.0)
            reward, events, terminated[i] = _step(env, tasks[0], islands[0], action, obs[i])
            outcomes[i, 0] = reward
            for k in range(len(costs)):
                outcomes[i, 1 + k] = events & costs[k] != 0
            truncated[i] = env.steps >= tasks[0].episode_steps
            if terminated[i] or truncated[i]:
                for j in range(obs.shape[1]):
                    final_obs[i, j] = obs[i, j]
                _restart(env, tasks[0], obs[i])
        return True

    return prepare, restart, step
