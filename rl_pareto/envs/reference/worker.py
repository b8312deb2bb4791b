"""The script that the reference engine's Python runs: one batch, served over two pipes.

A request is a letter and its argument: `s`tep, `r`eset or `a`bandon. The reply is the bytes of the
batch's `Step`. Only plain Python values are pickled: the two NumPys cannot read each other's.
"""

import os
import pickle
import signal
import sys
import threading
import time
import types
from pathlib import Path
from typing import Any


def leave_with(parent: int) -> None:
    """The closed pipe ends an idle worker; this ends one that is in the middle of a long call."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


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


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=leave_with, args=(int(sys.argv[1]),), daemon=True).start()
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The package prints warnings, which must not land among the replies.

    # Share the adapter without running rl_pareto/__init__.py, which needs newer packages.
    package = sys.modules["rl_pareto"] = types.ModuleType("rl_pareto")
    package.__path__ = [str(Path(__file__).parents[2])]
    import gymnasium
    import numpy as np
    import safety_gymnasium

    from rl_pareto.envs.gymnasium.adapter import GymBatch

    leave_out_pictures()
    env_id, kwargs, num_envs, auto_reset, costs = pickle.load(requests)
    limit = kwargs.pop("max_episode_steps", gymnasium.spec(env_id).max_episode_steps)
    options = {"disable_env_checker": True, "max_episode_steps": limit, **kwargs}
    envs = [safety_gymnasium.make(env_id, **options) for _ in range(num_envs)]
    for env in envs:
        if hasattr(env.unwrapped, "task"):  # A navigation task also counts its own steps.
            env.unwrapped.task.num_steps = limit
    batch = GymBatch(env_id, envs, limit, auto_reset, costs)
    space: Any = batch.action_space
    if costs != ["cost"]:  # Find the names that it gives. A seeded reset comes before any use.
        batch.reset(np.random.SeedSequence(0))
        batch.step(np.zeros((num_envs, *space.shape), np.float32))
    pickle.dump(
        (batch.obs_size, space.low.tolist(), space.high.tolist(), limit, list(batch.given)), replies
    )
    replies.flush()
    actions = np.zeros((num_envs, *space.shape), np.float32)
    while command := requests.read(1):
        if command == b"s":
            requests.readinto(actions.data)
            batch.step(actions)
        elif command == b"r":
            entropy, key = pickle.load(requests)
            batch.reset(np.random.SeedSequence(entropy, spawn_key=key))
        else:
            batch.restart(pickle.load(requests))
        replies.write(batch.memory.data)
        replies.flush()


if __name__ == "__main__":
    main()
