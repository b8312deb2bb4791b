"""Drive worker processes, each with a share of the environments, as one `EnvBatch`."""

import os
import pickle
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import IO, Any, NoReturn, cast

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_pareto.envs.batch import Step
from rl_pareto.envs.gymnasium.base import blank_step

_LOG_TAIL = 4000


class ProcessBatch:
    """A step is one message to each worker. All are sent before any reply is awaited."""

    def __init__(
        self,
        name: str,
        command: Sequence[Any],
        request: Callable[[range], bytes],
        num_envs: int,
        processes: int,
        costs: int,
    ) -> None:
        """`command` starts a `server`; `request` tells it to build the environments so numbered."""
        self.name, self.num_envs = name, num_envs
        edges = np.linspace(0, num_envs, min(processes, num_envs) + 1).astype(int).tolist()
        self.workers = [_Worker(name, command, slice(*ends)) for ends in pairwise(edges)]
        for worker in self.workers:
            worker.send(request(range(num_envs)[worker.rows]))
        about, *_ = [worker.introduction(costs) for worker in self.workers]
        self.obs_size, self.obs_shape, self.max_episode_steps, self.given = about[:4]
        actions, self.own_spaces = about[4:]
        # The reference engine's Gymnasium is another, so it sends bounds in place of a space.
        self.action_space: Box | Discrete = (
            Box(*np.array(actions, np.float32)) if isinstance(actions, list) else actions
        )
        self._actions_shape = num_envs, *(self.action_space.shape or ())
        self._step = blank_step(num_envs, self.obs_size, costs)[0]

    def reset(self, seed: np.random.SeedSequence) -> np.ndarray:
        plain = np.array(seed.entropy).tolist(), [int(key) for key in seed.spawn_key]
        return self._ask(lambda _: b"r" + pickle.dumps((*plain, len(self.workers) > 1))).obs

    def restart(self, which: np.ndarray) -> np.ndarray:
        return self._ask(lambda rows: b"a" + pickle.dumps(which[rows].tolist())).obs

    def step(self, actions: np.ndarray) -> Step:
        actions = np.asarray(actions, np.float32)
        if actions.size != np.prod(self._actions_shape):  # The worker would wait.
            raise ValueError(f"{self.name} cannot take actions of shape {actions.shape}.")
        return self._ask(lambda rows: b"s" + actions[rows].tobytes())

    def get_state(self) -> None:
        """Gymnasium has no way to save an environment."""

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        raise NotImplementedError(f"{self.name} has no state to restore.")

    def close(self) -> None:
        for worker in self.workers:
            worker.stop()

    def _ask(self, request: Callable[[slice], bytes]) -> Step:
        for worker in self.workers:
            worker.send(request(worker.rows))
        if len(self.workers) == 1:
            return self.workers[0].reply()
        for worker in self.workers:
            for whole, part in zip(self._step, worker.reply(), strict=True):
                whole[worker.rows] = part
        return self._step


class _Worker:
    def __init__(self, name: str, command: Sequence[Any], rows: slice) -> None:
        self.name, self.rows = name, rows
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*command, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        self.stop = weakref.finalize(self, _stop, self.process, self._log)
        self._requests, self._replies = cast(Any, (self.process.stdin, self.process.stdout))

    def introduction(self, costs: int) -> Any:
        if not self._replies.peek(1):
            self._fail()
        about = pickle.load(self._replies)
        self._step, self._memory = blank_step(self.rows.stop - self.rows.start, about[0], costs)
        return about

    def send(self, request: bytes) -> None:
        try:
            self._requests.write(request)
            self._requests.flush()
        except BrokenPipeError:
            self._fail()

    def reply(self) -> Step:
        if self._replies.readinto(self._memory) < len(self._memory):
            self._fail()
        return self._step

    def _fail(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        lines = self._log.read().decode(errors="replace").splitlines()
        self.stop()
        code = self.process.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        # A package that Safety-Gymnasium imports always prints a notice about its robot hands.
        last_words = "".join(f"\n{line}" for line in lines if not line.startswith("AdroitHand"))
        raise RuntimeError(f"The worker for {self.name} {how}.{last_words}") from None


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    with log, suppress(BrokenPipeError), process:  # Closes the pipes and reaps the worker.
        pass
