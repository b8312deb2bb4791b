"""The script that the reference engine's Python runs."""

import importlib
import pickle
import sys
import types
from pathlib import Path
from typing import Any


def leave_out_pictures() -> None:
    """Give each texture one pixel. Nothing here renders, and every reset would decode 190 MB."""
    import xmltodict

    write = xmltodict.unparse

    def without_pictures(model: dict) -> str:
        for texture in model["mujoco"]["asset"]["texture"]:
            kept = {key: texture[key] for key in ("@name", "@type") if key in texture}
            texture.clear()
            texture.update(kept, **{"@builtin": "flat", "@width": "1", "@height": "1"})
        return write(model)

    xmltodict.unparse = without_pictures


def change_objects(task: Any, changes: dict[str, Any]) -> None:
    """Before the first reset, give a navigation task what `Task.for_package` describes."""
    for path, value in changes.items():
        owner, name = path.split(".")
        setattr(getattr(task, owner), name, value)
    if changes:
        task.placements_conf.placements = None  # It works them out again.


def main() -> None:
    # Share the adapter without running rl_pareto/__init__.py, which needs newer packages.
    package = sys.modules["rl_pareto"] = types.ModuleType("rl_pareto")
    package.__path__ = [str(Path(__file__).parents[2])]
    from rl_pareto.envs.processes.server import GymBatch, connect, serve

    requests, replies = connect()
    import gymnasium
    import numpy as np
    import safety_gymnasium

    leave_out_pictures()
    name, folders, kwargs, changes, numbers, auto_reset, costs = pickle.load(requests)
    module, _, env_id = name.rpartition(":")
    if module:
        sys.path += folders
        importlib.import_module(module)
    limit = kwargs.pop("max_episode_steps", gymnasium.spec(env_id).max_episode_steps)
    options = {"disable_env_checker": True, "max_episode_steps": limit, **kwargs}
    envs = [safety_gymnasium.make(env_id, **options) for _ in numbers]
    for env in envs:
        if changes:
            change_objects(env.unwrapped.task, changes)
        if limit and hasattr(env.unwrapped, "task"):  # A navigation task counts its own steps.
            env.unwrapped.task.num_steps = limit
    batch = GymBatch(name, envs, limit, auto_reset, costs, first=numbers.start)
    space: Any = batch.action_space
    if costs != ["cost"]:  # Find the names that it gives. A seeded reset comes before any use.
        batch.reset(np.random.SeedSequence(0))
        batch.step(np.zeros((len(envs), *space.shape), np.float32))
    serve(batch, ([space.low.tolist(), space.high.tolist()], None), requests, replies)


if __name__ == "__main__":
    main()
