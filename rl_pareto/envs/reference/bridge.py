"""Drive Safety-Gymnasium in a worker process, as an `EnvBatch`."""

import os
import pickle
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.batch import Step
from rl_pareto.envs.reference.install import prepare
from rl_pareto.envs.reference.wire import receive, send

_LOG_TAIL = 4000


class ReferenceBatch:
    """All N environments live in one worker: a trial has one core, and a step is one message."""

    def __init__(self, env_id: str, kwargs: Mapping[str, Any], num_envs: int) -> None:
        self.name, self.num_envs = env_id, num_envs
        python = prepare()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [python, "-I", Path(__file__).with_name("worker.py"), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        self._stop = weakref.finalize(self, _stop, self.process, self._log)
        self.obs_size, low, high, self.max_episode_steps = self._ask(env_id, dict(kwargs), num_envs)
        self.action_space: Box | Discrete = Box(low, high)

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        entropy = np.array(seed.entropy).tolist()  # Plain integers, of any size.
        return self._ask("reset", (entropy, [int(key) for key in seed.spawn_key]))

    def restart(self, which: np.ndarray) -> np.ndarray:
        return self._ask("restart", which)

    def step(self, actions: np.ndarray) -> Step:
        return Step(*self._ask("step", actions))

    def get_state(self) -> None:
        """Safety-Gymnasium has no way to save an environment."""

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        raise NotImplementedError(f"{self.name} has no state to restore.")

    def close(self) -> None:
        self._stop()

    def _ask(self, *message: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            send(self.process.stdin, message)
            return receive(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
            last_words = self._log.read().decode(errors="replace").strip()
            self.close()
            code = self.process.returncode
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            raise RuntimeError(
                f"The reference engine's worker for {self.name} {how}.\n{last_words}"
            ) from None


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    with log, suppress(BrokenPipeError), process:  # Closes the pipes and reaps the worker.
        pass
