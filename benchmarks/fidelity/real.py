"""Drive the real Safety-Gymnasium, and carry its states over to the fast engine."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rl_pareto.envs.navigation.batch import NavigationBatch
from rl_pareto.envs.reference import prepare


@contextmanager
def real_package() -> Iterator[Callable[..., Any]]:
    """A function that calls `make(env_id)`, or a method of `worker.Server`, by name."""
    command = [prepare(), "-I", Path(__file__).with_name("worker.py")]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stderr=log, **pipes) as real,
    ):

        def ask(*message: Any) -> Any:
            assert real.stdin and real.stdout
            print(json.dumps(message), file=real.stdin, flush=True)
            if not (reply := real.stdout.readline()):
                log.seek(0)
                raise RuntimeError(f"Safety-Gymnasium stopped:\n{log.read()}")
            return json.loads(reply)

        yield ask


def stream_of(seed: np.random.SeedSequence, index: int) -> int:
    """What to reset the real package with, to match environment `index` of a fast batch."""
    return int(seed.generate_state(index + 1, np.uint64)[index])


def batch_at(
    env_id: str, states: list[dict[str, Any]], costs: Sequence[str] = ("cost",), **changes: Any
) -> NavigationBatch:
    """A fast batch with one environment in each of the real package's states."""
    batch = NavigationBatch(env_id, len(states), costs=costs, **changes)
    fields = batch.get_state()
    for name in states[0]:
        values = np.array([state[name] for state in states], fields[name].dtype)
        fields[name][tuple(map(slice, values.shape))] = values
    batch.set_state(fields)
    return batch
