import io
import json
import pickle
import re
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sweep.harness import fake_trial, s3_bucket

from rl_pareto.cli.commands import main
from rl_pareto.store import lease
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    with s3_bucket(folder) as (uri, keys), pytest.MonkeyPatch.context() as patch:
        for key, value in keys.items():
            patch.setenv(key, value)
        yield Folder.at(uri)


@pytest.fixture(params=["disk", "s3"])
def sweep(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "SETTLE_SECONDS", 0)
    if request.param == "disk":
        return Folder.at(tmp_path / "é 100%")
    return request.getfixturevalue("bucket") / f"é {tmp_path.name}"


def test_a_trial_reads_back_from_the_path_that_status_prints(sweep):
    curves = {"steps": [1e7, 2e10], "return": [np.nan, 0.1 + 0.2], "a,b": [-np.inf, 1e-300]}
    written = fake_trial(sweep, env="pkg.mod:Été-v0")
    written.write_curves(curves)
    written.write_evaluation("fast-noise0.4", {"cost": 1})
    fake_trial(sweep, seed=1, env="pkg.mod:Été-v0", state="failed")

    first, second = (trial.summary() for trial in store.list_trials(sweep.location))
    trial = store.open_trial(first["path"])

    assert (first["state"], first["return"], first["verdict"]) == ("finished", 7, "feasible")
    assert second["state"] == "failed" and "return" not in second
    assert trial.record == written.record and trial.folder.parent == sweep
    np.testing.assert_equal(trial.curves(), {k: np.array(v) for k, v in curves.items()})
    assert {name: own["cost"] for name, own in trial.evaluations().items()} == {"fast-noise0.4": 1}
    assert store.load_policy(first["path"]).outputs(np.ones(2)).tolist() == [8, 8]
    with pytest.raises(ValueError, match="no policy: it is failed"):
        store.load_policy(second["path"])
    with pytest.raises(ValueError, match="holds 2 trials"):
        store.open_trial(sweep)


def test_one_driver_at_a_time_and_its_trials_run_only_while_it_does(sweep):
    with lease.claimed(sweep) as token:
        fake_trial(sweep, state="running")
        assert store.open_trial(sweep).state == "running"
        with pytest.raises(ValueError, match="Another run"), lease.claimed(sweep):
            pass
        lease.check(sweep, token)
    assert store.open_trial(sweep).state == "pending"
    with lease.claimed(sweep):
        assert store.open_trial(sweep).state == "pending"
        with pytest.raises(ValueError, match="taken over"):
            lease.check(sweep, token)


def test_a_dead_drivers_claim_ends_at_once_here_and_in_time_elsewhere(sweep):
    with lease.claimed(sweep):
        claim = sweep.read_json(lease.FILE)
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        pass
    for change, is_held in [
        ({}, True),
        ({"pid": dead.pid}, False),
        ({"machine": "elsewhere"}, True),
        ({"machine": "elsewhere", "renewed": time.time() - 61}, False),
    ]:
        sweep.write_json(lease.FILE, claim | change)
        assert bool(lease.holder(sweep)) == is_held


def test_whatever_changes_the_numbers_changes_the_folder():
    base = store.Record("control", "a:E-v0", "fast", 25, 0, 100, {"lr": 1, "gamma": 2})
    changes = {"algorithm": "m:control", "env": "b:E-v0", "engine": "reference", "seed": 1}
    changes |= {"cost_limit": 25.0000001, "total_steps": 101, "settings": {"lr": 2, "gamma": 2}}
    changes |= {"env_kwargs": {"a": 1}, "start_from": "ab"}
    assert base.name not in {replace(base, **{k: v}).name for k, v in changes.items()}
    same = replace(base, cost_limit=25.0, settings={"gamma": 2, "lr": 1}, sweep="x")
    assert same.name == base.name


@pytest.mark.parametrize("name", ["../../x", "/etc", "..", "a/../..", "C:\\x", "\0", "é" * 500])
def test_no_name_leaves_its_folder(tmp_path, name):
    path = tmp_path / store.safe_name(name)
    path.mkdir()
    assert path.resolve().parent == tmp_path.resolve()


def test_a_write_that_runs_out_of_space_leaves_the_last_checkpoint(tmp_path):
    trial = fake_trial(tmp_path)
    trial.write_checkpoint({"weights": np.arange(3)})
    files, limits = trial.folder.files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError):
            trial.write_checkpoint({"weights": np.arange(100_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert trial.checkpoint()["weights"].tolist() == [0, 1, 2]
    assert trial.folder.files() == files


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", [store.POLICY, store.CHECKPOINT])
def test_a_pickle_in_someone_elses_results_is_not_run(tmp_path, name):
    trial, proof = fake_trial(tmp_path), tmp_path / "unpickled"
    path = Path(trial.path, name)
    for write in (
        lambda: path.write_bytes(pickle.dumps(Touch(proof))),
        lambda: np.savez(path, format_version=np.array([Touch(proof)])),
    ):
        write()
        with pytest.raises(ValueError, match=f"{name} in .* is damaged"):
            trial.policy() if name == store.POLICY else trial.checkpoint()
    assert not proof.exists()


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 4}', "newer"), ("[]", "damaged"), ("{", "damaged")]
)
def test_an_unreadable_record_is_named(tmp_path, text, message):
    Path(path := fake_trial(tmp_path).path, store.RECORD).write_text(text)
    with pytest.raises(ValueError, match=message):
        store.open_trial(path)


def test_a_folder_in_format_1_opens(tmp_path):
    record = {"format_version": 1, "algorithm": "cpo", "env": "E-v0", "engine": "fast", "seed": 3}
    record |= {"cost_limit": 25.0, "total_steps": 8, "a_later_key": 0}
    (tmp_path / "trial.json").write_text(json.dumps(record))
    (tmp_path / "result.json").write_text('{"return": 1.5, "cost": 2, "verdict": "undecided"}')
    (tmp_path / "curves.csv").write_text("steps,return,cost\n4,,\n8,1,2\n")
    trial = store.open_trial(tmp_path)
    assert trial.summary().items() >= {"state": "finished", "seed": 3, "return": 1.5}.items()
    np.testing.assert_equal(trial.curves()["cost"], [np.nan, 2])


def test_keys_in_a_storage_uri_are_refused_unquoted():
    with pytest.raises(ValueError, match="AWS_ACCESS_KEY_ID") as error:
        Folder.at("s3://me:hun/ter2@bucket/x?endpoint_override=127.0.0.1:1&region=us-east-1")
    assert "ter2" not in str(error.value)


class Flaky:
    """A file system whose reads meet these troubles in turn, and then work."""

    type_name = "s3"

    def __init__(self, *troubles):
        self.troubles = list(troubles)

    def open_input_stream(self, path, compression):
        trouble = self.troubles.pop(0) if self.troubles else b'{"whole": true}'
        if isinstance(trouble, OSError):
            raise trouble
        return io.BytesIO(trouble)


def test_an_outage_is_waited_out_and_a_torn_read_is_repeated(monkeypatch):
    waits, down = [], OSError("AWS Error SLOW_DOWN during GetObject")
    monkeypatch.setattr(time, "sleep", waits.append)
    folder = Folder("s3://b/x", Flaky(*[down] * 30, b'{"who'), "b/x").patient()
    assert folder.read_json("driver.json") == {"whole": True}
    assert len(waits) == 30 and waits[0] < 1 and sum(waits) > 120
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        Folder("s3://b/x", Flaky(OSError("AWS Error ACCESS_DENIED")), "b/x").patient().read("a")


def test_status_shows_which_side_of_a_small_limit_a_cost_is_on(tmp_path, capsys):
    for seed, cost in enumerate([0.034, 0.051, 0.05004]):
        trial = fake_trial(tmp_path, cost_limit=0.05, seed=seed)
        trial.finish(None, {"return": 1, "cost": cost, "verdict": "undecided"})
    assert main(["status", str(tmp_path)]) == 0
    assert re.findall(r"(\S+)/0.05", capsys.readouterr().out) == ["0.034", "0.051", "0.05004"]
