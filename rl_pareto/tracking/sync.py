"""Copying trials' folders into MLflow. Any part of the copy can be repeated without harm.

`Tracker` runs this as a process. It reads the names of trials with news from standard input.
When that closes, because the sweep ended or its driver died, it closes every run and exits.
"""

import json
import math
import os
import re
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import filelock
import numpy as np

from rl_pareto.store import search
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder
from rl_pareto.store.labels import variants
from rl_pareto.store.trials import Trial
from rl_pareto.tracking import tracker

SYNC_SECONDS = 10.0
BATCH = 900
"""MLflow takes 1,000 values in a call."""

TRIAL_TAG = "rl_pareto.trial"
ROWS_TAG = "rl_pareto.rows"
COMPLETE_TAG = "rl_pareto.complete"
_PARAMS = "cell algorithm env engine cost_limit seed total_steps env_kwargs start_from"
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
"""The seeds of a cell share one."""
_REFUSED = re.compile(r"\b40[13]\b|credentials|AccessDenied", re.IGNORECASE)
_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED", "pending": "KILLED"}
_STATUS["stopped"] = "KILLED"


@dataclass
class _Run:
    id: str
    started: int
    status: str
    rows: int | None
    """How many rows of the curves it has; None until it has its settings."""
    closed: bool
    """It has everything, or its user deleted it."""


class _DeletedError(Exception):
    pass


class MlflowSync:
    def __init__(self, out: Folder, uri: str | None) -> None:
        os.environ.update(tracker.QUIET)
        # The next round is the retry. MLflow's own could create a run twice.
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
        import mlflow

        self.entities = mlflow.entities
        self.artifacts = None if uri else (tracker.home(out) / "mlartifacts").as_uri()
        self.client = mlflow.MlflowClient(uri or tracker.database_uri(out))
        self.experiments: dict[str, str] = {}
        self.runs: dict[str, _Run] = {}
        self.labels = variants(trial.record for trial in _trials(out) if not trial.record.searched)
        if not uri:
            self._follow_move(tracker.home(out) / "mlflow.db")

    def sync(self, trial: Trial) -> None:
        """Send what the trial's run lacks."""
        state = trial.state
        if state in ("pending", "running") and not trial.progress.steps:
            return
        run = self._run(trial)
        if run.closed:
            return
        if run.rows is None:
            self._send_settings(trial, run)
        self._send_curves(trial, run)
        if state == "finished":
            self._send_outcome(trial, run)
        if run.status != _STATUS[state]:
            error = trial.error if state == "failed" else None
            if error or run.status == "FAILED":
                self.client.set_tag(run.id, "error", (error or "")[:5000])
            if state == "running":
                self.client.update_run(run.id, "RUNNING")
            else:
                self.client.set_terminated(run.id, _STATUS[state])
            run.status = _STATUS[state]
        if state == "finished":  # Last, since a server's artifact store can fail by itself.
            self._send_files(trial, run)

    def recheck(self, trial: Trial) -> None:
        """Ask what MLflow has of a trial: a call that failed here may have landed there."""
        self.experiments.pop(self._name(trial), None)  # It may have been deleted meanwhile.
        self._experiment(trial)

    def _run(self, trial: Trial) -> _Run:
        record = trial.record
        experiment = self._experiment(trial)
        if record.id not in self.runs:
            name = f"{record.algorithm} seed={record.seed} {record.env} limit={record.limits}"
            name = f"{name} {self.labels.setdefault(record.cell, '')}".strip()[:250]
            if record.searched:
                name = f"search #{search.number(trial)} {record.algorithm} {record.env}"[:250]
            colour = _COLOURS[list(self.labels).index(record.cell) % len(_COLOURS)]
            tags = {TRIAL_TAG: record.id, "folder": trial.path, "mlflow.runColor": colour}
            tags |= {"search": ", ".join(record.searched)} if record.searched else {}
            self._remember(self.client.create_run(experiment, tags=tags, run_name=name))
        return self.runs[record.id]

    def _name(self, trial: Trial) -> str:
        return trial.record.sweep or trial.folder.parent.name

    def _experiment(self, trial: Trial) -> str:
        """Its id. The first call learns which runs it has."""
        name = self._name(trial)
        if name not in self.experiments:
            found = self.client.get_experiment_by_name(name)
            if found and found.lifecycle_stage == "deleted":
                raise _DeletedError(
                    f"Its experiment {name!r} was deleted. Restore it (mlflow experiments restore "
                    f"--experiment-id {found.experiment_id}), or name another server."
                )
            id = (
                found.experiment_id
                if found
                else self.client.create_experiment(name, self.artifacts)
            )
            self._search(id)
            self.experiments[name] = id
        return self.experiments[name]

    def _search(self, experiment: str) -> None:
        everything, token = self.entities.ViewType.ALL, None
        while True:
            page = self.client.search_runs([experiment], "", everything, 200, page_token=token)
            for run in page:
                self._remember(run)
            if not (token := page.token):
                return

    def _remember(self, run: Any) -> None:
        info, tags = run.info, run.data.tags
        rows = int(tags[ROWS_TAG]) if ROWS_TAG in tags else None
        closed = info.lifecycle_stage == "deleted" or COMPLETE_TAG in tags
        if TRIAL_TAG in tags:
            self.runs[tags[TRIAL_TAG]] = _Run(
                info.run_id, info.start_time, info.status, rows, closed
            )

    def _send_settings(self, trial: Trial, run: _Run) -> None:
        r = trial.record
        params = {key: getattr(r, key) for key in _PARAMS.split()} | r.settings
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in params.items()}
        tags = {_key(f"version.{name}"): v for name, v in r.versions.items()} | {ROWS_TAG: "0"}
        self.client.log_batch(
            run.id,
            params=[self.entities.Param(key, text[:6000]) for key, text in texts.items()],
            tags=[self.entities.RunTag(*tag) for tag in tags.items()],
        )
        run.rows = 0

    def _send_curves(self, trial: Trial, run: _Run) -> None:
        curves = trial.curves()
        steps = curves.pop("steps", np.empty(0))
        columns = {_key(f"{_section(name)}/{name}"): column for name, column in curves.items()}
        size = BATCH // max(len(columns), 1)
        for start in range(run.rows or 0, len(steps), size):
            end = min(start + size, len(steps))
            # MLflow drops a repeat only if its time is the same too, so the row fixes the time.
            metrics = [
                self.entities.Metric(key, float(column[row]), run.started + row, int(steps[row]))
                for key, column in columns.items()
                for row in range(start, end)
                if math.isfinite(column[row])
            ]
            self.client.log_batch(run.id, metrics, tags=[self.entities.RunTag(ROWS_TAG, str(end))])
            run.rows = end

    def _send_outcome(self, trial: Trial, run: _Run) -> None:
        result = trial.outcome
        scores = {f"test/{key}": result[key] for key in ("return", "cost")}
        verdicts = {"verdict": result["verdict"]}
        for own in () if trial.record.limits.is_plain else result["constraints"]:
            scores[_key(f"test/{own['kind']}/{own['name']}")] = own["value"]
            verdicts[_key(f"verdict.{own['name']}")] = own["verdict"]
        scores["train_details/seconds"] = trial.progress.train_seconds
        metrics = [
            self.entities.Metric(key, value, run.started, 0) for key, value in scores.items()
        ]
        self.client.log_batch(
            run.id, metrics, tags=[self.entities.RunTag(*tag) for tag in verdicts.items()]
        )

    def _send_files(self, trial: Trial, run: _Run) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name in (store.POLICY, store.RESULT):
                if data := trial.folder.read(name):
                    Path(scratch, name).write_bytes(data)
            self.client.log_artifacts(run.id, scratch)
        self.client.set_tag(run.id, COMPLETE_TAG, "true")
        run.closed = True

    def _follow_move(self, database: Path) -> None:
        """MLflow stores absolute paths, which would lead out of a folder that has been moved."""
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            # The database may be the user's own, with other runs and experiments in it.
            ours = f"run_uuid IN (SELECT run_uuid FROM tags WHERE key = '{TRIAL_TAG}')"
            connection.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id IN "
                f"(SELECT experiment_id FROM runs WHERE {ours}) "
                "AND artifact_location LIKE 'file:%/mlartifacts'",
                [self.artifacts],
            )
            connection.execute(
                "UPDATE runs SET artifact_uri = ? || '/' || run_uuid || '/artifacts' "
                f"WHERE {ours} AND artifact_uri LIKE 'file:%/mlartifacts/' || run_uuid || '/%'",
                [self.artifacts],
            )


def _trials(out: Folder) -> list[Trial]:
    return search.every_trial(out) or store.list_trials(out)


def _section(column: str) -> str:
    """MLflow charts a section's metrics together."""
    is_headline = column in ("return", "cost") or column.startswith(("mean/", "chance/", "cvar/"))
    return "train" if is_headline else "train_details"


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


def remedy(error: Exception) -> str | None:
    """What the user must do about an error that will not pass by itself."""
    text, code = str(error), getattr(error, "error_code", "")
    if isinstance(error, _DeletedError):
        return text
    if isinstance(error, ModuleNotFoundError):
        package = {"botocore": "boto3", "google": "google-cloud-storage"}.get(error.name or "")
        return f"It needs a package here: pip install {package or error.name}"
    if code in ("UNAUTHENTICATED", "PERMISSION_DENIED") or _REFUSED.search(text):
        return "Check the credentials for the server, and for its artifact store."
    if "not a database" in text or "malformed" in text:
        return "Its mlflow.db is damaged. Move it away, and it will be rebuilt."
    if "mlflow db upgrade" in text:
        return "Its database is of another version of MLflow: run `mlflow db upgrade` on it."
    if code in ("INVALID_PARAMETER_VALUE", "ENDPOINT_NOT_FOUND") or isinstance(
        error, PermissionError
    ):
        return "Check the tracking URI, the sweep's name, and the server's artifact root."
    return None


def follow(out: Folder, uri: str | None) -> int:
    """Copy the sweep until standard input closes. Return 0 if MLflow then has everything."""
    news: SimpleQueue[str] = SimpleQueue()
    closed, doomed = threading.Event(), threading.Event()

    def listen() -> None:
        for line in sys.stdin.buffer:
            news.put(line.decode().strip())
        time.sleep(0.2)  # A killed driver's pipes close just before it counts as dead.
        closed.set()

    def terminate(*_: Any) -> None:
        """`ray job stop` signals every process of a job, and kills them three seconds later."""
        doomed.set()
        closed.set()

    signal.signal(signal.SIGTERM, terminate)
    threading.Thread(target=listen, daemon=True).start()
    mirror, is_down = None, False
    waiting = {search.place(trial) for trial in _trials(out)}
    live: set[str] = set()
    while True:
        is_last = closed.is_set()
        while not news.empty():
            live.add(name := news.get())
            waiting.add(name)
        waiting |= live if is_last else set()
        error = None
        try:
            mirror = mirror or MlflowSync(out, uri)
            for name in sorted(waiting):
                trial = store.open_trial(out / name)
                if doomed.is_set() and trial.state == "running":
                    trial.state = "pending"
                try:
                    mirror.sync(trial)
                except Exception as problem:
                    error = problem
                    mirror.recheck(trial)  # If MLflow answers, the other trials get their turn.
                else:
                    waiting.remove(name)
                    live -= {name} if trial.has_ended or trial.state == "failed" else set()
        except Exception as problem:
            mirror, error = None, problem
        if error and not is_down:
            reason = tracker.without_secrets(str(error), uri or "").partition("\n")[0][:300]
            _say(f"MLflow is not taking results; they are safe in the folder. {reason}")
        elif is_down and not error:
            _say("MLflow has caught up.")
        is_down = error is not None
        if is_last:
            if error and (advice := remedy(error)):
                _say(f"MLflow is behind. {advice}\nThen run the same command again to catch it up.")
                return tracker.NEEDS_HELP
            return int(is_down)
        closed.wait(SYNC_SECONDS)


def _say(text: str) -> None:
    with suppress(OSError):  # The driver may be dead.
        os.write(1, f"{text}\n".encode())


if __name__ == "__main__":
    os.nice(5)
    sys.stdout = sys.stderr  # MLflow prints links to runs, password and all.
    sweep = Folder.at(sys.argv[1])
    tracker.home(sweep).mkdir(parents=True, exist_ok=True)
    server = os.environ.pop("MLFLOW_TRACKING_URI", None) or None
    # A killed driver's mirror may still be closing its runs.
    with filelock.FileLock(tracker.home(sweep) / (".server.lock" if server else ".mlflow.lock")):
        code = follow(sweep, server)
    os._exit(code)  # Python would abort if standard input is still being read.
