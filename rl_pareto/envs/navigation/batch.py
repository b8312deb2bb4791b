"""The fast engine as an `EnvBatch`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.batch import Step
from rl_pareto.envs.costs import require_costs
from rl_pareto.envs.navigation import rules
from rl_pareto.envs.navigation.island import island_type
from rl_pareto.envs.navigation.packing import pack
from rl_pareto.envs.navigation.state import env_type
from rl_pareto.envs.navigation.tasks import MOST_OBJECTS, TASKS, Shape
from rl_pareto.maths.memory import aligned_zeros

_USUAL_OBJECTS, _USUAL_BODIES = 24, 10


class NavigationBatch:
    """`num_envs` copies of a task, stepped by one compiled call.

    Args:
        max_episode_steps: 0 for the task's own; None for no limit.
        changes: to its objects, by `Task.keywords`.
    """

    def __init__(
        self,
        env_id: str,
        num_envs: int,
        max_episode_steps: int | None = 0,
        costs: Sequence[str] = ("cost",),
        **changes: Any,
    ) -> None:
        if env_id not in TASKS:
            raise ValueError(f"The fast engine has no {env_id!r}. It has {', '.join(TASKS)}.")
        if num_envs < 1:
            raise ValueError(f"num_envs must be at least 1, not {num_envs}.")
        self.task, self._number = TASKS[env_id].changed(changes), list(TASKS).index(env_id)
        self.num_envs = num_envs
        self.max_episode_steps = self.task.steps if max_episode_steps == 0 else max_episode_steps
        self.given = list(self.task.costs)
        require_costs(env_id, costs, self.given)
        self._costs = np.array([self.task.costs[name] for name in costs])
        self.obs_size = self.task.obs_size
        self.action_space: Box | Discrete = Box(-1, 1, (2,), np.float32)
        self._prepare()
        self._result = Step(
            obs=np.zeros((num_envs, self.obs_size), np.float32),
            outcomes=np.zeros((num_envs, 1 + len(costs))),
            terminated=np.zeros(num_envs, bool),
            truncated=np.zeros(num_envs, bool),
            final_obs=np.zeros((num_envs, self.obs_size), np.float32),
        )
        self.reset(np.random.SeedSequence())

    def _prepare(self) -> None:
        task, is_car = self.task, self.task.robot == "Car"
        bodies = sum(group.kind in ("vase", "gremlin", "box") for group in task.objects)
        is_usual = len(task.objects) <= _USUAL_OBJECTS and bodies <= _USUAL_BODIES
        capacity, bodies = (_USUAL_OBJECTS, _USUAL_BODIES) if is_usual else (MOST_OBJECTS,) * 2
        self._envs = aligned_zeros(self.num_envs, env_type(capacity, is_car))
        self._island = aligned_zeros(1, island_type(bodies, capacity, is_car))
        self._task = pack(task, self.max_episode_steps or np.iinfo(np.int64).max, capacity)
        prepare, self._restart, self._step = rules.entry_points(f"{task.robot}{capacity}")
        if not prepare(self._envs, self._task):
            raise ValueError("These objects seldom fit in the arena: raise `extent`.")

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        self._envs["random"] = seed.generate_state(self.num_envs, np.uint64)
        return self.restart(np.ones(self.num_envs, bool))

    def reseed(self, which: np.ndarray, streams: np.ndarray) -> None:
        """Give the environments marked in `which` these uint64 states of their random streams."""
        self._envs["random"][which] = streams

    def restart(self, which: np.ndarray) -> np.ndarray:
        which = np.array(which, bool)
        if which.shape != (self.num_envs,):
            raise ValueError(
                f"Expected {self.num_envs} flags, not an array of shape {which.shape}."
            )
        self._restart(self._envs, self._task, which, self._result.obs)
        return self._result.obs

    def step(self, actions: np.ndarray) -> Step:
        actions = np.array(actions, np.float64, order="C")
        if actions.shape != (self.num_envs, 2):
            raise ValueError(f"Expected actions of shape {self.num_envs, 2}, not {actions.shape}.")
        if not self._step(
            self._envs, self._task, self._island, self._costs, actions, *self._result
        ):
            raise ValueError("An action is NaN.")
        return self._result

    def get_state(self) -> dict[str, np.ndarray]:
        state = {name: self._envs[name].copy() for name in self._envs.dtype.names or ()}
        return state | {"task": np.array(self._number), "obs": self._result.obs.copy()}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        if state.get("task") != self._number or state["obs"].shape != self._result.obs.shape:
            raise ValueError("This state is from another task or another number of environments.")
        for name in self._envs.dtype.names or ():
            self._envs[name] = state[name]
        self._result.obs[:] = state["obs"]

    def scene(self, index: int) -> list[Shape]:
        """Every object of one environment, from above, the robot first."""
        env, shapes = self._envs[index], []
        for i, group in enumerate(self.task.objects):
            x, y, z, w = env["rotation"][i]
            cos, sin = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z)
            if group.kind == "point":
                cos, sin = env["heading"]
            if math.hypot(cos, sin) < 0.5:  # It has tipped over, so follow its y instead.
                cos, sin = 2 * (x * y - w * z), 1 - 2 * (x * x + z * z)
            place = float(env["x"][i]), float(env["y"][i])
            shapes.append(Shape(group.kind, *place, math.atan2(sin, cos), group.size))
        return shapes

    def close(self) -> None:
        pass
