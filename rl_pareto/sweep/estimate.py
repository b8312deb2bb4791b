"""Roughly how long a sweep will take, and in how much memory.

A user's environment is timed by its check. The rest is counted from the settings, at the speeds
of one core of the machine in docs/speed.md.
"""

import math
import re
from itertools import pairwise
from typing import Any, NamedTuple

from rl_pareto.envs.checks import Findings
from rl_pareto.learning.monitor import TestSettings
from rl_pareto.settings import Settings
from rl_pareto.store.records import Record
from rl_pareto.sweep.grid import Grid

SEARCHED_SHARE = 0.55
"""Of its steps, what a search's trial takes on average."""

# In seconds.
_START = 15.0
_ENGINE_STEP = {  # By the first pattern that is found in the task's id.
    "fast": {"CarPush": 28e-6, "Car": 13e-6, "Push": 7e-6, "": 1.5e-6},
    "reference": {"Humanoid|AntVel": 4e-4, "Velocity": 7e-5, "Point": 1e-3, "": 3e-3},
}
_ACT, _PIPE, _RULE = 30e-6, 15e-6, 15e-6
_GRADIENT, _MULTIPLY = 150e-6, 2.5e-11
_TORCH = 4  # Times the compiled perceptron's.
_DRIVER_BYTES, _PROCESS_BYTES = 0.6 * 2**30, 0.06 * 2**30


class Estimate(NamedTuple):
    seconds: float
    memory: float
    at_once: int


def of(grid: Grid, work: list[tuple[Record, float]], cores: float, most: int | None) -> Estimate:
    """`work` has each trial with the share of its training that is left."""
    cells = {record.cell: record for record, _ in work}
    needs = [grid.needs(record) for record in cells.values()]
    at_once = int(max(min(cores / max(own.cores for own in needs), most or math.inf, len(work)), 1))
    costs = {cell: _seconds(record, grid.findings_for(record)) for cell, record in cells.items()}
    each = [costs[r.cell][0] * max(share, 0) + costs[r.cell][1] for r, share in work]
    memory = max(
        own.memory + _PROCESS_BYTES * record.settings.get("num_env_processes", 0)
        for own, record in zip(needs, cells.values(), strict=True)
    )
    seconds = _START + max(sum(each) / at_once, *each)
    return Estimate(seconds, _DRIVER_BYTES + at_once * memory, at_once)


def _seconds(record: Record, findings: Findings) -> tuple[float, float]:
    """To train, and to test."""
    s, processes = record.settings, record.settings.get("num_env_processes") or 0
    step = findings.step_seconds or next(
        own for part, own in _ENGINE_STEP[record.engine].items() if re.search(part, record.env)
    )
    step = step / processes + _PIPE if processes else step
    is_batched = record.engine == "fast" or findings.is_vector
    episodes = Settings(**s).build("", TestSettings).episodes(record.total_steps, findings.length)
    tested = episodes * findings.length
    if record.is_rule:
        return 0.0, tested * (step + _RULE)
    sampling = (step + _ACT / s["num_envs_per_env_runner"]) / max(s["num_env_runners"], 1)
    learning = _learning(s, math.prod(findings.obs_shape), 1 + len(record.limits))
    return record.total_steps * (sampling + learning), 2 * tested * (step + _ACT / 50**is_batched)


def _learning(s: dict[str, Any], obs_size: int, objectives: int) -> float:
    """For one step of the environment."""

    def one_pass(network: str, widths: str, directions: int) -> float:
        sizes = [obs_size, *s.get(widths, (64, 64))]
        multiplies = (1 + 2 * directions) * sum(a * b for a, b in pairwise(sizes))
        slowness = 1 if s[network] == "mlp" else _TORCH
        return slowness * (multiplies * _MULTIPLY + directions * _GRADIENT / s["minibatch_size"])

    actor = one_pass("network", "hidden", objectives)
    critic = one_pass("critic_network", "critic_hidden", 1)
    if "replay_size" in s:  # Twin critics with their targets; and the actor's slopes.
        update = 2.7 * critic + (actor + critic) / s["actor_delay"]
        return s["updates_per_step"] * s["minibatch_size"] * update
    return s.get("num_epochs", 3) * actor + s["critic_epochs"] * critic
