"""The Ray Tune actor that runs trials, one after another."""

import gc
import logging
import signal
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ray import tune
from ray.exceptions import RayActorError
from ray.util.metrics import Gauge

from rl_pareto.results import store
from rl_pareto.results.store import Progress

if TYPE_CHECKING:
    from rl_pareto.sweep.training import Training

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
        return tune.PlacementGroupFactory([{"CPU": 1}] * config["trial"]["cpus"])

    def setup(self, config: dict[str, Any]) -> None:
        self.training: Training | None = None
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
        if self.training:
            self.training.close()
            self.training = None
            gc.collect()  # An Algorithm is full of cycles, and its buffers are large.

    def step(self) -> dict[str, Any]:
        trial = self.training.trial if self.training else self._open()
        if trial is None:
            progress = Progress("failed", error=_UNSHARED)
        elif trial.state == "finished":  # Its last worker died after finishing it.
            progress = replace(trial.progress, state="finished")
        else:
            progress = self._advance(trial)
        return {"progress": asdict(progress), "done": progress.state != "running"}

    def _open(self) -> store.Trial | None:
        with suppress(ValueError):
            return store.open_trial(self.config["trial"]["path"])
        return None

    def _advance(self, trial: store.Trial) -> Progress:
        try:
            self.training = self.training or _start(trial, self.config["token"])
            self.training.advance()
        except Exception as error:
            is_remote = isinstance(error, OSError) and not trial.folder.is_local
            if is_remote or isinstance(error, RayActorError):
                raise  # Worth another try, which Tune gives it. The rest would only recur.
            with suppress(OSError):
                trial.folder.write(store.TRACEBACK, traceback.format_exc().encode())
            return replace(trial.progress, state="failed", error=f"{type(error).__name__}: {error}")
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


def _start(trial: store.Trial, token: str) -> "Training":
    """PyTorch and RLlib are imported here, so that the driver never loads them."""
    import threadpoolctl
    import torch

    from rl_pareto.sweep.training import Training

    if not gc.get_freeze_count():
        gc.freeze()  # Or every collection walks the libraries' million objects.
        for name in ("ray.rllib.algorithms.algorithm_config", "ray._common.deprecation"):
            logging.getLogger(name).setLevel(logging.ERROR)  # Notices about RLlib's own API.
        torch.set_num_threads(1)
        threadpoolctl.threadpool_limits(1)
    return Training(trial, token)


_UNSHARED = (
    "This trial's node cannot read its folder. Give --out a folder that every node shares, or a "
    "URI such as s3://bucket/sweep."
)
