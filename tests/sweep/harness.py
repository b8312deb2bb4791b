"""Driving the installed command, and the servers that it talks to, all on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from rl_pareto.policy.policy import Policy
from rl_pareto.store import trials as store

BIN = Path(sys.executable).parent
FAST = "SafetyPointGoal1-v0"
BRIEF_TEST = {"validation_episodes": 2, "test_episodes": 2}


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_sweep(folder, **keys):
    """A sweep file, with the user's own module beside it."""
    shutil.copy(Path(__file__).with_name("my_lab.py"), folder)
    (folder / "sweep.yaml").write_text(json.dumps(keys))


def trials(folder):
    with suppress(ValueError):
        return store.list_trials(folder)
    return []


def steps(folder):
    return sum(trial.progress.steps for trial in trials(folder))


def same_numbers(one, other):
    """Whether two trials have the same curves, policy and test, to the bit."""
    files = (store.CURVES, store.POLICY, store.RESULT)
    return all(one.folder.read(name) == other.folder.read(name) is not None for name in files)


def tiny_policy():
    layers = (np.ones((2, 4)), np.zeros(4)), (np.ones((4, 2)), np.zeros(2))
    return Policy(layers, "relu", np.zeros(2), np.ones(2))


def fake_trial(folder, rows=3, state="finished", **changes):
    """A trial's folder, without training. Its return at step 100 n is n, and its cost 2 n."""
    values = {"algorithm": "control", "env": FAST, "engine": "fast", "cost_limit": 25.0, "seed": 0}
    values |= {"total_steps": 1000, "sweep": "demo", "versions": {"ray": "2"}}
    trial = store.create_trial(folder, store.Record(**values | changes))
    count = np.arange(1.0, rows + 1)
    trial.write_curves({"steps": 100 * count, "return": count, "cost": 2 * count})
    claim = trial.folder.parent.read_json("driver.json") or {}
    trial.write_progress(store.Progress(state, 100 * rows, 2.0, driver=claim.get("token")))
    if state == "finished":
        trial.finish(tiny_policy(), {"return": 7.0, "cost": 3.0, "verdict": "feasible"})
    return trial


class Process:
    """A command with its output in a file. Leaving the block ends it and its descendants."""

    def __init__(self, *command, cwd, env=None):
        self.log = Path(cwd) / f"log-{time.monotonic_ns()}.txt"
        self.descendants = set()
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [BIN / command[0], *map(str, command[1:])],
                cwd=cwd,
                env=os.environ | {"PYTHONUNBUFFERED": "1"} | (env or {}),
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for process in self.descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    @property
    def output(self):
        return self.log.read_text()

    def family(self):
        with suppress(psutil.NoSuchProcess):
            self.descendants |= set(self.process.children(recursive=True))
        return [process for process in self.descendants if is_alive(process)]

    def workers(self):
        """The processes that are training a trial now."""
        found = []
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                found += [process] if "_seed" in " ".join(process.cmdline()) else []
        return found

    def until(self, condition):
        def met():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, self.output
            return value

        return wait_for(met)

    def kill(self):
        self.family()
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()

    def wait(self):
        return int(self.process.wait(1200))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def run_sweep(folder, *options, env=None):
    return Process("rl-pareto", "run", "sweep.yaml", *options, cwd=folder, env=env)


@contextmanager
def serving(port, *command, cwd, env=None):
    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with Process(*command, cwd=cwd, env=env) as server:
        server.until(listens)
        yield server


def mlflow_server(folder, port):
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return serving(port, *command, cwd=folder, env=env)


@contextmanager
def s3_bucket(folder):
    """Yields a URI on a new S3 server, and the made-up keys' environment."""
    import requests

    port = free_port()
    keys = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up-too"}
    with serving(port, "moto_server", "-H", "127.0.0.1", "-p", port, cwd=folder):
        requests.put(f"http://127.0.0.1:{port}/bucket", timeout=60).raise_for_status()
        options = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
        yield f"s3://bucket/sweep?{options}", keys


def mlflow_runs(uri, experiment):
    """The client, and the experiment's runs."""
    import mlflow

    client = mlflow.MlflowClient(uri)
    found = client.get_experiment_by_name(experiment)
    return client, client.search_runs([found.experiment_id], max_results=5000) if found else []


def assert_mirrored(uri, folder):
    """MLflow has one finished run for each trial, with each point of its curves once."""
    by_id = {trial.record.id: trial for trial in store.list_trials(folder)}
    client, runs = mlflow_runs(uri, next(iter(by_id.values())).record.sweep)
    assert sorted(run.data.tags["rl_pareto.trial"] for run in runs) == sorted(by_id)
    for run in runs:
        trial = by_id[run.data.tags["rl_pareto.trial"]]
        assert run.info.status == "FINISHED"
        assert run.data.tags["verdict"] == trial.result["verdict"]
        assert run.data.metrics["test/cost"] == trial.result["cost"]
        curves = trial.curves()
        for name in ("return", "cost"):
            history = client.get_metric_history(run.info.run_id, f"train/{name}")
            rows = zip(curves["steps"], curves[name], strict=True)
            assert sorted((m.step, m.value) for m in history) == [r for r in rows if r[1] == r[1]]
    return client, runs


def command(*arguments):
    """Its exit code and output, from a process of its own, as an edited module needs. No MLflow."""
    script = (
        "import sys; from rl_pareto.cli import commands; from rl_pareto.tracking import tracker; "
        "tracker.Tracker._start = lambda self: None; sys.exit(commands.main(sys.argv[1:]))"
    )
    with Process("python", "-P", "-c", script, *arguments, cwd=Path.cwd()) as process:
        return process.wait(), process.output
