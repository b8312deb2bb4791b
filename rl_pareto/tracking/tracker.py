"""Where MLflow's data goes, and the separate process that sends it, which no trial waits for."""

import hashlib
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

import platformdirs
from pydantic import SecretStr
from rich.console import Console

from rl_pareto.store import search
from rl_pareto.store.folder import Folder
from rl_pareto.store.lease import holder
from rl_pareto.store.trials import Trial, list_trials
from rl_pareto.user_code import secrets

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
"""Without these, MLflow calls home."""

PATIENCE_SECONDS = 120.0
"""After the last trial, the mirror gets this long to catch up, and a second for each trial."""

NEEDS_HELP = 3
"""The mirror's exit code once it has said what to do, because waiting will not help."""


def tracking_uri(given: SecretStr | None, experiment: str) -> str | None:
    """The server that the sweep or the environment names."""
    named = given and secrets.reveal(given.get_secret_value())
    uri = named or os.environ.get("MLFLOW_TRACKING_URI")
    if uri and not re.match(r"[a-z][\w+]*://|databricks$", uri):
        raise ValueError("The tracking URI needs a scheme, as in http://localhost:5000.")
    if uri and uri.startswith("file:"):
        raise ValueError(
            "MLflow has retired its file store. Use sqlite:///PATH/mlflow.db, or none."
        )
    if uri and uri.startswith("databricks") and not experiment.startswith("/"):
        raise ValueError("Databricks takes a path as the sweep's name, as in /Users/YOU/my-sweep.")
    if uri and "@" in uri and "@" not in urlsplit(uri).netloc and not uri.startswith("sqlite"):
        raise ValueError("Percent-encode the tracking URI's password: / is %2F, # %23 and ? %3F.")
    return uri or None


def without_secrets(text: str, uri: str) -> str:
    """The text without the URI's user, password and query."""
    parts = urlsplit(uri)
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    for secret in filter(None, (parts.password or parts.username, parts.query)):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def home(out: Folder) -> Path:
    """Where a sweep's own MLflow database lives. SQLite cannot work on an object store."""
    if out.is_local:
        return Path(out.location)
    digest = hashlib.sha256(out.location.encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("rl_pareto") / "mlflow" / digest


def database_uri(out: Folder) -> str:
    return f"sqlite:///{quote(str(home(out) / 'mlflow.db'))}"


class Tracker:
    """Tells the mirror which trials have news. On leaving, waits for it to catch up."""

    def __init__(self, out: Folder, uri: str | None, console: Console) -> None:
        self.out, self.uri, self.console = out, uri, console
        self.cwd = Path.cwd()  # A URI may name a database by a relative path.
        self.names: SimpleQueue[str | None] = SimpleQueue()
        self.process: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def update(self, trial: Trial) -> None:
        self._start()  # Not sooner, since loading MLflow would slow the first trials' start.
        self.names.put(search.place(trial))

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        if kind is None:
            self._start()
        if self.process is None:
            return
        self.names.put(None)
        try:
            self.process.wait(20 if kind else PATIENCE_SECONDS + len(self.out.folders()))
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.process.kill()
            self.relay.join()
        if self.process.wait() not in (0, NEEDS_HELP):
            self.console.print("MLflow is behind. Run the same command again to catch it up.")

    def _start(self) -> None:
        if self.process is not None:
            return
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rl_pareto.tracking.sync", self.out.location],
            env=os.environ | QUIET | {"MLFLOW_TRACKING_URI": self.uri or ""},
            cwd=self.cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # MLflow's own messages quote the URI, password and all.
            encoding="utf-8",
            process_group=0,  # Out of Ctrl-C's reach: it has runs to close.
        )
        threading.Thread(target=self._send, args=[self.process.stdin], daemon=True).start()
        self.relay = threading.Thread(target=self._print, args=[self.process.stdout], daemon=True)
        self.relay.start()

    def _send(self, pipe: Any) -> None:
        with suppress(OSError), pipe:
            for name in iter(self.names.get, None):
                print(name, file=pipe, flush=True)

    def _print(self, pipe: Any) -> None:
        with pipe:
            for line in pipe:
                self.console.print(line.rstrip(), soft_wrap=True)


def serve_ui(out: Folder, port: int, console: Console) -> None:
    """Bring the sweep's own database up to date, then become MLflow's server, on loopback."""
    if not search.search_trials(out):
        list_trials(out)
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise ValueError(f"Port {port} is taken: choose another with --port.") from None
    if not (holder(out) and out.has("mlflow.db")):  # Or the sweep's own mirror is at it.
        with Tracker(out, None, console):
            console.print("Bringing MLflow up to date...")
    charts = f"http://127.0.0.1:{port}/#/experiments/1/runs?compareRunsMode=CHART"
    console.print(f"In a few seconds, open {charts}\nCtrl-C stops it.", soft_wrap=True)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--workers", "1", "--backend-store-uri", database_uri(out)]
    command += ["--artifacts-destination", str(home(out) / "mlartifacts")]
    command += ["--uvicorn-opts", "--log-level critical"]  # Or Ctrl-C prints a traceback.
    # Both serve LLM work, and the first starts several processes.
    unused = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    os.execve(sys.executable, command, os.environ | QUIET | unused | {"PYTHONWARNINGS": "ignore"})
