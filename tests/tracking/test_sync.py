import io
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from pydantic import SecretStr
from rich.console import Console
from sweep.harness import (
    assert_mirrored,
    fake_trial,
    free_port,
    mlflow_runs,
    mlflow_server,
    serving,
    wait_for,
)

from rl_pareto.store import lease
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder
from rl_pareto.tracking import tracker
from rl_pareto.tracking.sync import MlflowSync, remedy


def test_one_run_a_trial_through_lost_replies_restarts_and_a_move(tmp_path):
    out = Folder.at(tmp_path / "é #1?")
    uri = tracker.database_uri(out)
    with lease.claimed(out):
        trial = fake_trial(out, state="running", settings={"hidden": [8, 8]})
        mirror = MlflowSync(out, None)
        for call in ("create_run", "log_batch"):
            real = getattr(mirror.client, call)

            def reply_lost(*args, real=real, **kwargs):
                real(*args, **kwargs)
                raise TimeoutError

            with mock.patch.object(mirror.client, call, reply_lost), pytest.raises(TimeoutError):
                mirror.sync(trial)
            mirror.recheck(trial)
        mirror.sync(trial)
        mirror.runs[trial.record.id].rows = 1  # As if the count had been lost, but not the rows.
        mirror.sync(trial)
        assert [run.info.status for run in mlflow_runs(uri, "demo")[1]] == ["RUNNING"]
    MlflowSync(out, None).sync(store.open_trial(out))
    assert [run.info.status for run in mlflow_runs(uri, "demo")[1]] == ["KILLED"]

    moved = Folder.at(shutil.move(out.location, tmp_path / "moved"))
    MlflowSync(moved, None).sync(fake_trial(moved, rows=700, settings={"hidden": [8, 8]}))

    client, (run,) = assert_mirrored(tracker.database_uri(moved), moved)
    assert run.data.params.items() >= {"hidden": "[8, 8]", "cell": trial.record.cell}.items()
    assert run.data.tags["version.ray"] == "2"
    policy = client.download_artifacts(run.info.run_id, store.POLICY, str(tmp_path))
    assert Path(policy).read_bytes() == store.open_trial(moved).folder.read(store.POLICY)
    assert not Path(out.location).exists()


def test_a_server_that_stops_mid_sweep_is_caught_up_and_its_password_never_shows(tmp_path):
    port, out, log = free_port(), Folder.at(tmp_path / "out"), io.StringIO()
    plain = f"http://127.0.0.1:{port}"
    follower = tracker.Tracker(out, plain.replace("//", "//me:hunter2@"), Console(file=log))
    with follower, lease.claimed(out):
        with mlflow_server(tmp_path, port):
            follower.update(fake_trial(out, state="running"))
            wait_for(lambda: any(run.data.metrics for run in mlflow_runs(plain, "demo")[1]))
        follower.update(fake_trial(out, rows=6))
        follower.update(fake_trial(out, seed=1))
        wait_for(lambda: "not taking results" in log.getvalue())
        with mlflow_server(tmp_path, port):
            wait_for(lambda: "caught up" in log.getvalue())
            assert_mirrored(plain, out)
    assert "behind" not in log.getvalue() and "hunter2" not in log.getvalue()
    assert not any(b"hunter2" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    "uri",
    ["https://me:hunter2@h/", "https://hunter2@h", "postgresql://h/db?password=hunter2"],
)
def test_secrets_are_cut_from_messages(uri):
    text = tracker.without_secrets(f"no answer from {uri}", uri)
    assert text.startswith("no answer from") and "hunter2" not in text


def test_ui_serves_a_folder_that_was_never_mirrored_on_loopback(tmp_path):
    fake_trial(tmp_path / "out")
    port = free_port()
    with serving(port, "rl-pareto", "ui", "out", "--port", port, cwd=tmp_path) as ui:
        assert_mirrored(f"http://127.0.0.1:{port}", tmp_path / "out")
        assert {c.laddr.ip for p in ui.family() for c in p.net_connections()} == {"127.0.0.1"}
        os.killpg(ui.process.pid, signal.SIGINT)
        ui.wait()
    assert "Traceback" not in ui.output and "behind" not in ui.output


def test_a_users_own_database_keeps_its_paths_and_a_deleted_experiment_is_named(tmp_path):
    out = Folder.at(tmp_path / "with space")
    trial = fake_trial(out)
    client, _ = mlflow_runs(tracker.database_uri(out), "demo")
    theirs = client.create_run(client.create_experiment("theirs", "s3://elsewhere")).info
    for _ in range(2):
        MlflowSync(out, None).sync(trial)
    assert client.get_run(theirs.run_id).info.artifact_uri == theirs.artifact_uri
    assert client.get_experiment(theirs.experiment_id).artifact_location == "s3://elsewhere"

    client.delete_experiment(client.get_experiment_by_name("demo").experiment_id)
    fake_trial(out, seed=1)
    with tracker.Tracker(out, None, Console(file=(log := io.StringIO()))):
        pass
    assert "mlflow experiments restore" in log.getvalue()


def test_an_artifact_store_that_lacks_its_package_names_it(tmp_path, monkeypatch):
    trial = fake_trial(out := Folder.at(tmp_path))
    mirror = MlflowSync(out, f"sqlite:///{tmp_path}/server.db")
    mirror.client.create_experiment("demo", "s3://bucket/artifacts")
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ImportError) as error:
        mirror.sync(trial)
    assert "pip install boto3" in remedy(error.value)


@pytest.mark.parametrize(("uri", "message"), [("file:///x", "sqlite"), ("databricks", "/Users/")])
def test_a_server_that_could_never_work_is_refused(uri, message):
    with pytest.raises(ValueError, match=message):
        tracker.tracking_uri(SecretStr(uri), "t")
