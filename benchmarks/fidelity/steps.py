"""Compare single steps: the same state and action in the real package and the fast engine.

A scripted robot drives the real task into every kind of object. Run with
`python -m benchmarks.fidelity.steps`.
"""

import argparse
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.fidelity.real import batch_at, real_package, stream_of
from rl_pareto.envs.navigation.tasks import TASKS

_PATIENCE = 200
_SHOVE = 25


class Tour(NamedTuple):
    """T steps of the real package."""

    first_obs: np.ndarray
    before: list[dict[str, Any]]
    after: list[dict[str, Any]]
    actions: np.ndarray
    obs: np.ndarray
    outcomes: np.ndarray
    contact: np.ndarray
    """[T] "none", "pillar" or "other": what touches at the step's start or end, but the floor."""
    infos: np.ndarray


class Errors(NamedTuple):
    """[T] the largest difference in each step."""

    obs: np.ndarray
    reward: np.ndarray
    cost: np.ndarray
    position: np.ndarray
    velocity: np.ndarray


def _offsets(state: dict[str, Any]) -> np.ndarray:
    """Where each object is for the robot, as ahead + left · i."""
    places = np.array(state["x"]) + 1j * np.array(state["y"])
    return (places - places[0]) / complex(*state["heading"]) * (1j if "joints" in state else 1)


def tour(ask: Callable[..., Any], env_id: str, seed: int, steps: int, **changes: Any) -> Tour:
    """Visit the nearest object of each kind in turn, and shove it for a while."""
    rng, task = np.random.default_rng(seed), TASKS[env_id].changed(changes)
    kinds = np.array([group.kind for group in task.objects])
    visits = itertools.cycle(group.kind for group in reversed(task.groups))
    first_obs = ask("reset", stream_of(np.random.SeedSequence(seed), 0))
    state, touching, left, rows = ask("state"), [], 0, []
    for _ in range(steps):
        if left == 0:
            kind, left = next(visits), _PATIENCE
            target = np.where(kinds == kind, abs(_offsets(state)), np.inf).argmin()
            if kind == "goal" and "box" in kinds:
                ask("put_goal_on_box")
                state, left = ask("state"), 1
        offset = _offsets(state)[target]
        if task.is_circle:  # Round it, and so across the walls.
            offset *= np.exp(2.2j if abs(offset) < 1.4 else 0.7j)
        left = min(left, _SHOVE) - 1 if abs(offset) < 0.4 else left - 1
        action = np.array([np.cos(np.angle(offset)) - 0.7, 2 * np.angle(offset)])
        action += rng.normal(0, 0.3, 2)
        if task.robot == "Car":  # Its motors are at their limit from 0.02.
            action = 0.05 * (action[0] + np.array([1, -1]) * action[1] / 3)
        obs, reward, cost, _ = ask("step", action.tolist())
        before, touched, state, touching = state, touching, ask("state"), ask("touching")
        names = "".join(touched + touching)
        contact = "pillar" if "pillar" in names else "other" if names else "none"
        rows.append((before, state, action, obs, (reward, cost), contact, ask("info")))
    before, after, *columns = zip(*rows, strict=True)
    return Tour(np.array(first_obs), list(before), list(after), *map(np.array, columns))


def errors(env_id: str, real: Tour, **changes: Any) -> Errors:
    """Take every step of a tour again in the fast engine."""
    batch = batch_at(env_id, real.before, **changes)
    start = batch.get_state()
    batch.step(real.actions)
    # That step, with everything awake, shows which bodies the engine would have put to sleep.
    start["awake"][2:] = batch.get_state()["awake"][1:-1]
    batch.set_state(start)
    step = batch.step(real.actions)
    obs = np.where((step.terminated | step.truncated)[:, None], step.final_obs, step.obs)
    got, wanted = batch.get_state(), batch_at(env_id, real.after, **changes).get_state()
    return Errors(
        abs(obs - real.obs).max(1),
        *abs(step.outcomes - real.outcomes).T,
        position=np.max([abs(got[axis] - wanted[axis]) for axis in "xyz"], axis=(0, 2)),
        velocity=abs(got["velocity"] - wanted["velocity"]).max((1, 2)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1, help="for each task")
    parser.add_argument("--robot", choices=["Point", "Car"], default="Point")
    arguments, contacts, found = parser.parse_args(), [], []
    with real_package() as ask:
        for env_id in (id for id, task in TASKS.items() if task.robot == arguments.robot):
            ask("make", env_id)
            for seed in range(arguments.episodes):
                real = tour(ask, env_id, seed, TASKS[env_id].steps - 1)
                contacts.append(real.contact[1:])  # See "Known differences" in docs/simulator.md.
                found.append(np.array(errors(env_id, real))[:, 1:])
    contact, error = np.concatenate(contacts), Errors(*np.concatenate(found, axis=1))
    columns = "obs", "reward", "position", "velocity"
    table = Table("Contact", "Steps", "Costs that differ", *columns, title="Median / 99% / largest")
    for kind in "none", "other", "pillar":
        chosen = contact == kind
        spreads = [np.quantile(getattr(error, name)[chosen], [0.5, 0.99, 1]) for name in columns]
        cells = [" / ".join(f"{value:.0e}" for value in spread) for spread in spreads]
        table.add_row(kind, str(chosen.sum()), f"{error.cost[chosen].sum():.0f}", *cells)
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
