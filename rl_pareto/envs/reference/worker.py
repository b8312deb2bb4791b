"""The script that the reference engine's Python runs: one batch, served over two pipes."""

import os
import signal
import sys
import threading
import time
import types
from pathlib import Path


def leave_with(parent: int) -> None:
    """The closed pipe ends an idle worker; this ends one that is in the middle of a long call."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=leave_with, args=(int(sys.argv[1]),), daemon=True).start()
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The package prints warnings, which must not land among the replies.

    # Share the adapter without running rl_pareto/__init__.py, which needs newer packages.
    package = sys.modules["rl_pareto"] = types.ModuleType("rl_pareto")
    package.__path__ = [str(Path(__file__).parents[2])]
    import numpy as np
    import safety_gymnasium

    from rl_pareto.envs.adapter import GymBatch
    from rl_pareto.envs.reference.wire import receive, send

    env_id, kwargs, num_envs = receive(requests)
    envs = [
        safety_gymnasium.make(env_id, disable_env_checker=True, **kwargs) for _ in range(num_envs)
    ]
    limit = kwargs.get(
        "max_episode_steps", safety_gymnasium.utils.registration.spec(env_id).max_episode_steps
    )
    batch = GymBatch(env_id, envs, limit)
    space = envs[0].action_space
    send(
        replies,
        (batch.obs_size, space.low.astype(np.float32), space.high.astype(np.float32), limit),
    )
    calls = {
        "reset": lambda seed: batch.reset(np.random.SeedSequence(seed[0], spawn_key=seed[1])),
        "restart": batch.restart,
        "step": lambda actions: tuple(batch.step(actions)),
    }
    while requests.peek(1):  # type: ignore[attr-defined]
        name, argument = receive(requests)
        send(replies, calls[name](argument))


if __name__ == "__main__":
    main()
