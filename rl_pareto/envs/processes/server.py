"""A worker's side of the bridge: one batch, served over two pipes.

A request is a letter and its argument: `s`tep, `r`eset or `a`bandon. The reply is the bytes of the
batch's `Step`. The reference engine's worker runs this file too, so only plain Python values are
pickled: the two NumPys cannot read each other's.
"""

import os
import pickle
import random
import signal
import sys
import threading
import time
from typing import IO, Any

import numpy as np

from rl_pareto.envs.gymnasium.adapter import GymBatch


def connect() -> tuple[Any, IO[bytes]]:
    """The pipes of requests and replies. Call this before anything can print."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=_leave_with, args=(int(sys.argv[-1]),), daemon=True).start()
    pipes = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipes


def _leave_with(parent: int) -> None:
    """The closed pipe ends an idle worker; this ends one that is in the middle of a long call."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def serve(batch: GymBatch, spaces: tuple[Any, Any], requests: Any, replies: IO[bytes]) -> None:
    """`spaces` are the flat actions and the environment's own pair, as the parent can read them."""
    about = batch.obs_size, batch.obs_shape, batch.max_episode_steps, list(batch.given)
    pickle.dump((*about, *spaces), replies)
    replies.flush()
    actions = np.zeros((batch.num_envs, *(batch.action_space.shape or ())), np.float32)
    untouched = None
    while command := requests.read(1):
        if command == b"s":
            requests.readinto(actions.data)
            batch.step(actions)
        elif command == b"r":
            entropy, key, has_others = pickle.load(requests)
            batch.seed_globals(seed := np.random.SeedSequence(entropy, spawn_key=key))
            untouched = _global_generators() if has_others else None
            batch.reset(seed)
        else:
            batch.restart(pickle.load(requests))
        if untouched and untouched != _global_generators():
            sys.exit(
                f"{batch.name} draws from NumPy's or random's global generator, so its numbers "
                "would depend on num_env_processes. Draw from self.np_random."
            )
        replies.write(batch.memory.data)
        replies.flush()


def _global_generators() -> tuple[Any, ...]:
    legacy: Any = np.random.get_state()  # noqa: NPY002
    return legacy[1][0], *legacy[2:], random.getstate()
