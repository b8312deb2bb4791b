"""Trying an environment before anything depends on it."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from rl_pareto.envs import reference
from rl_pareto.envs.actions import is_continuous, random_action
from rl_pareto.envs.batch import EnvBatch, shape_of
from rl_pareto.envs.costs import require_costs
from rl_pareto.envs.navigation.tasks import EPISODE_STEPS, TASKS
from rl_pareto.envs.registry import EnvSpec, is_vector, known_ids, make_batch
from rl_pareto.user_code import isolation
from rl_pareto.user_code.sources import Digests
from rl_pareto.user_code.watchdog import TIMEOUT

_STEPS, _SECONDS = 1000, 3.0
_REPLAYS, _REPLAY_SECONDS = 500, 1.0
_TIMED_SECONDS = 0.2
_LARGEST_REFERENCE_OBS = 376


@dataclass(frozen=True)
class Findings:
    obs_shape: tuple[int, ...]
    code: Digests = field(default_factory=dict)
    """The user's own modules behind it."""
    packages: dict[str, str] = field(default_factory=dict)
    """The versions of the installed packages that it loads."""
    unrepeatable: str | None = None
    """Why it can never be called feasible, if so."""
    is_vector: bool = False
    is_continuous: bool = True
    """Whether its actions are a Box and no more."""
    step_seconds: float | None = None
    """For one step of one copy, if it was timed."""
    length: float = EPISODE_STEPS
    """Of an episode, by random actions."""


def check(spec: EnvSpec, copies: int = 1, timeout: float = TIMEOUT) -> Findings:
    """Raise a ValueError now for an environment that would fail later.

    Args:
        copies: how many one process must hold at once.
    """
    if spec.engine == "fast":
        task = TASKS[spec.id]
        require_costs(spec.id, spec.costs, list(task.costs))
        if spec.changes:
            make_batch(spec, 1)  # Which refuses objects that do not fit.
        return Findings((task.obs_size,), length=spec.kwargs.get("max_episode_steps", task.steps))
    if spec.engine == "reference":
        reference.prepare()
        if spec.id in known_ids() and not spec.kwargs and spec.costs == ("cost",):
            return Findings((_LARGEST_REFERENCE_OBS,))
    return isolation.isolated(spec.id, timeout, try_out, spec, copies, True)


def try_out(spec: EnvSpec, copies: int = 1, is_isolated: bool = False) -> Findings:
    """The check itself, in this process."""
    if spec.processes and is_vector(spec):
        make_batch(spec, 1)  # Which refuses it.
    module, spec = spec.id.rpartition(":")[0], replace(spec, processes=0)
    with closing(make_batch(spec, 1)) as batch:
        obs = batch.reset(np.random.SeedSequence(0))
        batch.action_space.seed(0)
        step = batch.step(random_action(batch.action_space, obs))
        code = isolation.loaded_code(module) if module and is_isolated else {}
        # With no time limit, go on to see whether the episode ever ends.
        open_ended, steps = batch.max_episode_steps is None, 1
        deadline = time.monotonic() + _SECONDS
        while (open_ended or steps < _STEPS) and time.monotonic() < deadline:
            open_ended &= not (step.terminated[0] or step.truncated[0])
            step, steps = batch.step(random_action(batch.action_space, step.obs)), steps + 1
        if spec.costs != ("cost",):
            require_costs(spec.id, spec.costs, list(batch.given))  # type: ignore[attr-defined]
        if copies > 1 and spec.engine == "gymnasium" and not is_vector(spec):
            _try_second_copy(spec)
    return Findings(
        shape_of(batch),
        code,
        isolation.loaded_packages() if is_isolated else {},
        why_unrepeatable(spec),
        is_vector(spec),
        is_continuous(batch.action_space),
        *(_pace(spec, copies) if is_isolated else ()),
    )


def _pace(spec: EnvSpec, copies: int) -> tuple[float, float]:
    """`Findings.step_seconds` and `length`."""
    count = copies if is_vector(spec) else 1
    with closing(make_batch(spec, count)) as batch:
        obs, steps, ended, seconds = batch.reset(np.random.SeedSequence(0)), 0, 0, list[float]()
        while len(seconds) < _STEPS and sum(seconds) < _TIMED_SECONDS:
            actions = random_action(batch.action_space, obs)
            start = time.perf_counter()
            obs, _, terminated, truncated, _ = batch.step(actions)
            seconds.append(time.perf_counter() - start)
            steps, ended = steps + count, ended + int((terminated | truncated).sum())
        length = steps / ended if ended else batch.max_episode_steps or max(steps / count, 100)
    return float(np.median(seconds)) / count, length  # A busy machine would inflate the mean.


def _try_second_copy(spec: EnvSpec) -> None:
    try:
        with closing(make_batch(spec, 1)) as second:
            second.reset(np.random.SeedSequence(1))
    except Exception as error:
        raise ValueError(
            f"A second {spec.id} cannot be opened beside the first ({type(error).__name__}: "
            f"{error}). Give each copy a process: set num_env_processes and "
            "num_envs_per_env_runner to the same number."
        ) from error


def why_unrepeatable(spec: EnvSpec) -> str | None:
    """Play one seed and the same actions again and again, with other episodes in between."""
    if spec.id in known_ids():
        return None
    with closing(make_batch(spec, 1, auto_reset=False)) as batch:
        first, deadline = _play(batch, 0, _STEPS), time.monotonic() + _REPLAY_SECONDS
        for replay in range(1, _REPLAYS):
            _play(batch, replay, len(first))
            again = _play(batch, 0, len(first))
            shared = min(len(first), len(again))
            if not np.allclose(first[:shared], again[:shared], rtol=1e-4, atol=1e-6):
                return _advice(spec, batch)
            if time.monotonic() > deadline:
                break
    return None


def _play(batch: EnvBatch, seed: int, most: int) -> list[np.ndarray]:
    """Each step's observations, reward, cost and end, for as long as an episode or a second."""
    rows: list[np.ndarray] = []
    obs, deadline = batch.reset(np.random.SeedSequence(seed)), time.monotonic() + _REPLAY_SECONDS
    batch.action_space.seed(seed)
    while len(rows) < most:
        before = obs[0].copy()
        obs, outcomes, terminated, truncated, _ = batch.step(random_action(batch.action_space, obs))
        rows.append(np.concatenate([before, outcomes[0], terminated | truncated]))
        if rows[-1][-1] or time.monotonic() > deadline:
            break
    return rows


def _advice(spec: EnvSpec, batch: EnvBatch) -> str:
    layers = str(getattr(batch, "envs", ""))
    mend = (
        "Remove its Normalize wrapper, whose statistics the policy would not hold. It is not "
        "needed: training normalises observations and rewards itself."
        if "<Normalize" in layers
        else "Have reset() call super().reset(seed=seed), start everything afresh, and draw all "
        "that varies, such as which day to play, from self.np_random."
    )
    return (
        f"{spec.id} gives another episode when the same seed and actions are played again. Its "
        "episodes may depend on earlier ones, so no test of it is a fair sample, and no policy "
        f"will be called feasible. {mend}"
    )
