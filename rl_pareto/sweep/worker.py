"""The Ray Tune actor that runs trials, one after another."""

import faulthandler
import gc
import logging
import os
import signal
import sys
import tempfile
import traceback
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

from ray import tune
from ray.exceptions import RayActorError
from ray.util.metrics import Gauge

from rl_pareto.ray_internals import NOISY_LOGGERS
from rl_pareto.store import search
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder
from rl_pareto.store.trials import Progress
from rl_pareto.user_code import secrets, watchdog
from rl_pareto.user_code.imports import load_unedited
from rl_pareto.user_code.sources import Digests

if TYPE_CHECKING:
    from rl_pareto.sweep.rule_run import RuleRun
    from rl_pareto.sweep.trial_run import TrialRun

GAUGES = {
    "return": "Mean return of the latest training episodes.",
    "cost": "Mean cost of the latest training episodes.",
    "steps": "Environment steps so far.",
    "steps_per_second": "Environment steps per second of training.",
}


class TrialWorker(tune.Trainable):
    """Its config is the trial's folder: that, not a snapshot of Tune's, says where to go on."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory(config["trial"]["bundles"])

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], variables: dict[str, str], code: dict[str, Digests]
    ) -> None:
        os.environ.update(variables)
        self.code = code
        self.modules = {module for digests in code.values() for module in digests}
        self.crash_log: IO[str] | None = None
        self.run: TrialRun | RuleRun | None = None
        self.gauges = {
            name: Gauge(f"rl_pareto_{name}", text, tag_keys=("sweep", "trial"))
            for name, text in GAUGES.items()
        }

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._release()
        return True

    def cleanup(self) -> None:
        self._release()
        # Ray is about to end this process, and its own handler would print a traceback.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _release(self) -> None:
        run, self.run = self.run, None
        if run:
            with suppress(Exception), self._watching(run.trial):
                run.close()
            gc.collect()  # An Algorithm is full of cycles, and its buffers are large.
        if self.crash_log:
            faulthandler.enable(sys.__stderr__ or 2)
            self.crash_log.close()
            Path(self.crash_log.name).unlink(missing_ok=True)
            self.crash_log = None

    def _watching(self, trial: store.Trial) -> AbstractContextManager[None]:
        return watchdog.watching(self.modules, trial.record.timeout, self.crash_log)

    def _check_last_crash(self, trial: store.Trial) -> None:
        """A process that crashes leaves its stack on its node, for the one that takes its place."""
        path = Path(tempfile.gettempdir(), f"rl-pareto-{self.config['token']}-{trial.record.id}")
        began, _, log = (path.read_text() if path.exists() else "").partition("\n")
        self.crash_log = path.open("w")
        print(trial.progress.steps, file=self.crash_log, flush=True)
        faulthandler.enable(self.crash_log)
        if began == str(trial.progress.steps) and (cause := watchdog.last_words(log)):
            error = watchdog.UserCodeError(cause)
            error.add_note(log)
            raise error

    def step(self) -> dict[str, Any]:
        trial = self.run.trial if self.run else self._open()
        passed = len(search.rungs_passed(trial)) if trial else 0
        if trial is None:
            progress = Progress("failed", error=_UNSHARED)
        elif trial.state == "finished":  # Its last worker died after finishing it.
            progress = replace(trial.progress, state="finished")
        else:
            progress = self._advance(trial)
        result = {"progress": asdict(progress), "done": progress.state != "running"}
        if trial and trial.record.searched and progress.state == "finished":
            return result | {"merit": search.merit(trial)}
        if trial and trial.record.searched and progress.state == "running":
            for rung in search.rungs_passed(trial)[passed:][-1:]:
                return result | {"rung": rung, "merit": search.merit_at(trial, rung)}
        return result

    def _open(self) -> store.Trial | None:
        with suppress(ValueError):
            return store.open_trial(Folder.at(self.config["trial"]["path"]).patient())
        return None

    def _advance(self, trial: store.Trial) -> Progress:
        try:
            if not self.crash_log:
                self._check_last_crash(trial)
            with self._watching(trial):
                self.run = self.run or _start(trial, self.config["token"], self.code)
                self.run.advance()
        except RayActorError:
            raise  # One of its other processes was lost. Tune starts the trial again.
        except Exception as error:
            with suppress(OSError):
                trial.folder.write(store.TRACEBACK, secrets.scrub(traceback.format_exc()).encode())
            kind = "" if isinstance(error, watchdog.UserCodeError) else f"{type(error).__name__}: "
            return replace(trial.progress, state="failed", error=secrets.scrub(f"{kind}{error}"))
        progress = trial.progress
        speed = progress.steps / progress.train_seconds if progress.train_seconds else None
        values = progress.train_return, progress.train_cost, progress.steps, speed
        tags = {
            "sweep": quote(trial.record.sweep),
            "trial": quote(trial.folder.name),
        }  # ASCII only.
        for gauge, value in zip(self.gauges.values(), values, strict=True):
            if value is not None:
                gauge.set(value, tags)
        return progress


def _start(trial: store.Trial, token: str, code: dict[str, Digests]) -> TrialRun | RuleRun:
    """PyTorch and RLlib are imported here, so that the driver never loads them."""
    import threadpoolctl
    import torch

    from rl_pareto.sweep.rule_run import RuleRun
    from rl_pareto.sweep.trial_run import TrialRun

    if not gc.get_freeze_count():
        gc.freeze()  # Or every collection walks the libraries' million objects.
        for name in NOISY_LOGGERS:
            logging.getLogger(name).setLevel(logging.ERROR)  # Notices about RLlib's own API.
        torch.set_num_threads(1)
        threadpoolctl.threadpool_limits(1)
    for part in trial.record.code:
        name = getattr(trial.record, part)
        load_unedited(
            name, code.get(name, {}), part == "env" and trial.record.engine == "reference"
        )
    return (RuleRun if trial.record.is_rule else TrialRun)(trial, token)


_UNSHARED = (
    "This trial's node cannot read its folder. Give --out a folder that every node shares, or a "
    "URI such as s3://bucket/sweep."
)
