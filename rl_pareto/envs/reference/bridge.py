"""Drive Safety-Gymnasium in a worker process, as an `EnvBatch`."""

import os
import pickle
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn, cast

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.batch import Step
from rl_pareto.envs.gymnasium.adapter import blank_step
from rl_pareto.envs.reference.install import prepare

_LOG_TAIL = 4000


class ReferenceBatch:
    """All N environments live in one worker: a trial has one core, and a step is one message."""

    def __init__(
        self,
        env_id: str,
        kwargs: Mapping[str, Any],
        num_envs: int,
        auto_reset: bool,
        costs: Sequence[str] = ("cost",),
    ) -> None:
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
        self._requests, self._replies = cast(Any, (self.process.stdin, self.process.stdout))
        self._send(pickle.dumps((env_id, dict(kwargs), num_envs, auto_reset, list(costs))))
        if not self._replies.peek(1):
            self._fail()
        self.obs_size, low, high, self.max_episode_steps, self.given = pickle.load(self._replies)
        self.action_space: Box | Discrete = Box(*np.array([low, high], np.float32))
        self._actions_shape = num_envs, len(low)
        self._step, self._memory = blank_step(num_envs, self.obs_size, len(costs))

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        plain = np.array(seed.entropy).tolist(), [int(key) for key in seed.spawn_key]
        return self._ask(b"r" + pickle.dumps(plain)).obs

    def restart(self, which: np.ndarray) -> np.ndarray:
        return self._ask(b"a" + pickle.dumps(which.tolist())).obs

    def step(self, actions: np.ndarray) -> Step:
        if actions.shape != self._actions_shape:  # The worker would wait.
            raise ValueError(f"{self.name} cannot take actions of shape {actions.shape}.")
        return self._ask(b"s" + np.asarray(actions, np.float32).tobytes())

    def get_state(self) -> None:
        """Safety-Gymnasium has no way to save an environment."""

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        raise NotImplementedError(f"{self.name} has no state to restore.")

    def close(self) -> None:
        self._stop()

    def _send(self, request: bytes) -> None:
        try:
            self._requests.write(request)
            self._requests.flush()
        except BrokenPipeError:
            self._fail()

    def _ask(self, request: bytes) -> Step:
        self._send(request)
        if self._replies.readinto(self._memory) < len(self._memory):
            self._fail()
        return self._step

    def _fail(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        lines = self._log.read().decode(errors="replace").splitlines()
        self.close()
        code = self.process.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        # A package that Safety-Gymnasium imports always prints a notice about its robot hands.
        last_words = "".join(f"\n{line}" for line in lines if not line.startswith("AdroitHand"))
        raise RuntimeError(
            f"The reference engine's worker for {self.name} {how}.{last_words}"
        ) from None


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    with log, suppress(BrokenPipeError), process:  # Closes the pipes and reaps the worker.
        pass
