"""Handing trials to Ray Tune, which places them and restarts those whose process dies."""

import logging
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import ray
from ray import tune
from ray.tune.experiment import Trial as TuneTrial

from rl_pareto import ray_internals
from rl_pareto.store.trials import TRACEBACK, Progress, Trial
from rl_pareto.sweep import cluster
from rl_pareto.sweep.grid import Grid
from rl_pareto.sweep.worker import TrialWorker
from rl_pareto.user_code import secrets

RESTARTS = 5
"""In a row, with no new checkpoint in between."""

Listener = Callable[[Trial, Progress], None]


def run_trials(
    trials: list[Trial], grid: Grid, token: str, listener: Listener, parallel: int | None
) -> None:
    config = {"trial": tune.grid_search([point(trial, grid) for trial in trials]), "token": token}
    run_tune(grid, config, Relay(trials, listener), parallel)


def point(trial: Trial, grid: Grid) -> dict[str, Any]:
    bundles = grid.needs(trial.record).bundles
    return {"name": trial.folder.name, "path": trial.path, "bundles": bundles}


def run_tune(
    grid: Grid, config: dict[str, Any], relay: Relay, parallel: int | None, **options: Any
) -> None:
    """Run trials to their end, or until Ctrl-C, which raises KeyboardInterrupt once they stop."""
    environment = {
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # A search's merit is in only some results.
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # Nothing reads Tune's snapshots.
        "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
        "RAY_AIR_NEW_OUTPUT": "0",  # The new output cannot be silenced.
        "RAY_CHDIR_TO_TRIAL_DIR": "0",  # A user's environment may open files by relative paths.
    }
    if not cluster.address():
        cpus = int(ray.cluster_resources()["CPU"])
        environment["TUNE_MAX_PENDING_TRIALS_PG"] = str(cpus)  # More is for an autoscaler to see.
    # A cell's record names the code that it began with. The worker must find today's.
    code = {getattr(r, part): now for r in grid.records for part, now in r.code.items()}
    variables = secrets.variables_in([spec.kwargs for spec in grid.findings])
    # These travel in Ray's object store: Tune writes a config to disk.
    worker = tune.with_parameters(TrialWorker, variables=variables, code=code)
    for name in ("ray.tune", "ray.air", "ray.train"):  # They advise on restoring Tune's snapshots.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with (
        _environment(environment),
        tempfile.TemporaryDirectory(prefix="rl-pareto-") as scratch,
        _stopped_by_signals() as stopper,
    ):
        tune.run(
            worker,
            name="sweep",
            config=config,
            storage_path=scratch,
            trial_name_creator=lambda trial: trial.config["trial"]["name"],
            trial_dirname_creator=lambda trial: trial.trial_id,
            callbacks=[relay],
            stop=stopper,
            reuse_actors=True,
            max_failures=RESTARTS,
            max_concurrent_trials=parallel,
            raise_on_failed_trial=False,
            verbose=0,
            **options,
        )


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


class Relay(tune.Callback):
    def __init__(self, trials: list[Trial], listener: Listener) -> None:
        self.trials, self.listener = {trial.folder.name: trial for trial in trials}, listener
        self.stopped: set[str] = set()
        """By a scheduler."""

    def on_trial_start(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        ray_internals.name_tasks(trial, quote(str(trial)))
        self._change(trial, state="running", error=None)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: TuneTrial, result: Any, **info: Any
    ) -> None:
        ray_internals.forget_failures(trial)  # Each result is a new checkpoint.
        ending = {"state": "stopped", "driver": None} if str(trial) in self.stopped else {}
        self.listener(self.trials[str(trial)], Progress(**result["progress"] | ending))

    def on_trial_recover(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        self._change(trial, state="pending")

    def on_trial_error(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        history = secrets.scrub(Path(trial.error_file).read_text())
        ours = self.trials[str(trial)]
        with suppress(OSError):
            ours.folder.write(TRACEBACK, history.encode())
        cause = history.strip().splitlines()[-1][:300]
        if "ActorDiedError" in history.rpartition("Failure #")[2]:
            cause = "its process exits, or is killed, perhaps for want of memory."
        error = f"Gave up after {RESTARTS} restarts without progress: {cause}"
        self._change(trial, state="failed", error=error)

    def _change(self, trial: TuneTrial, **changes: Any) -> None:
        ours = self.trials[str(trial)]
        self.listener(ours, replace(ours.progress, **changes))


class _Stopper(tune.Stopper):
    asked = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.asked


@contextmanager
def _stopped_by_signals() -> Iterator[_Stopper]:
    """The first Ctrl-C or SIGTERM lets trials reach a checkpoint; a second does not."""
    stopper = _Stopper()

    def ask(*_: Any) -> None:
        if stopper.asked:
            raise KeyboardInterrupt
        stopper.asked = True

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stopper
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if stopper.asked:
        raise KeyboardInterrupt
