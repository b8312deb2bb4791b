import shutil
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
from sweep.harness import BRIEF_TEST, FAST, same_numbers
from tensorboardX.proto.event_pb2 import Event

from rl_pareto.cli.commands import main
from rl_pareto.store import lease
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder
from rl_pareto.sweep import resume, trial_run
from rl_pareto.sweep.file import make_sweep
from rl_pareto.sweep.grid import expand
from rl_pareto.tracking import tensorboard

pytestmark = pytest.mark.usefixtures("ray_session")

SMALL = {"num_envs_per_env_runner": 2, "rollout_fragment_length": 600, "rollouts_per_iteration": 1}


@pytest.fixture(autouse=True)
def save_every_iteration(monkeypatch):
    monkeypatch.setenv("RL_PARETO_CHECKPOINT_SECONDS", "0")


def record(**keys):
    values = {"name": "t", "algorithms": "control", "envs": FAST, "steps": 4800}
    return expand(make_sweep(values | {"settings": SMALL | BRIEF_TEST} | keys, (), "t")).records[0]


def train(out, record):
    return finish(store.create_trial(out, record))


def finish(trial):
    with lease.claimed(trial.folder.parent) as token:
        session = trial_run.TrialRun(trial, token) if trial.state != "finished" else None
        while trial.state != "finished":
            session.advance()
    return trial


def logged_speeds(trial):
    data, steps = trial.folder.read(tensorboard.FILE), []
    while data:
        (size,) = struct.unpack("<Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        steps += [event.step for v in event.summary.value if v.tag == "train/steps_per_second"]
    return steps


def test_a_crash_after_any_write_resumes_to_the_same_bits(tmp_path, monkeypatch):
    write, copies = Folder.write, []

    def write_and_copy(folder, name, data):
        write(folder, name, data)
        copies.append(shutil.copytree(tmp_path / "whole", tmp_path / f"crash{len(copies)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", write_and_copy)
        whole = train(tmp_path / "whole", record())

    assert whole.curves()["steps"].tolist() == [1200, 2400, 3600, 4800] and len(copies) > 15
    for copy in copies:
        (copy / whole.folder.name / ".checkpoint.npz.0.partial").write_bytes(b"PK")
        resumed = train(copy, record())
        assert same_numbers(resumed, whole), copy
        assert logged_speeds(resumed) == [1200, 2400, 3600, 4800]
    assert store.open_trial(copies[5]).folder.files() == whole.folder.files()
    assert not same_numbers(train(tmp_path / "other", record(seeds=1)), whole)


def test_a_replay_buffer_is_written_once_and_resumed_exactly(tmp_path, monkeypatch):
    write, blocks, copies = Folder.write, [], []
    settings = {"replay_size": 1000, "replay_start": 200, "updates_per_step": 0.02}
    settings |= {"rollouts_per_iteration": 12}
    own = record(algorithms="sac-lag", steps=3000, settings=settings | BRIEF_TEST)

    def write_and_copy(folder, name, data):
        write(folder, name, data)
        blocks.extend([name] * (folder.name == store.REPLAY))
        if name in (store.CHECKPOINT, "10.npz"):
            copies.append(shutil.copytree(tmp_path / "whole", tmp_path / f"crash{len(copies)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", write_and_copy)
        whole = train(tmp_path / "whole", own)

    assert len(blocks) == len(set(blocks)) > 12 and not (whole.folder / store.REPLAY).files()
    damaged = store.open_trial(shutil.copytree(copies[0], tmp_path / "damaged"))
    (damaged.folder / store.REPLAY).delete("2.npz")
    damaged.repair()
    assert "started again" in damaged.warnings[0]
    for copy in (*copies, tmp_path / "damaged"):
        assert same_numbers(train(copy, own), whole), copy


def test_a_trial_can_start_from_anothers_policy(tmp_path):
    first = train(tmp_path / "first", record())
    still = record(seeds=1, start_from=first.path, settings=SMALL | BRIEF_TEST | {"lr": 1e-12})
    store.create_trial(tmp_path / "next", still).folder.write(
        store.START_POLICY, first.policy().to_bytes()
    )
    weights = train(tmp_path / "next", still).policy().layers[1][0]
    np.testing.assert_allclose(weights, first.policy().layers[1][0], atol=1e-6)


def test_a_new_label_renames_a_finished_trial_and_trains_nothing(tmp_path):
    trial = train(tmp_path, record(steps=1200))
    named = record(
        steps=1200, algorithms={"name": "control", "label": "Ours"}, envs={"id": FAST, "label": 1}
    )
    plan = resume.plan([named], [trial], accept_edit=False)

    resume.prepare(Folder.at(tmp_path), plan.records[0], plan, None)

    stored = store.open_trial(tmp_path).record
    assert not plan.to_do and (stored.algorithm_label, stored.env_label) == ("Ours", "1")


def test_a_worker_that_outlives_its_driver_writes_nothing(tmp_path):
    trial = store.create_trial(tmp_path, replace(record(), total_steps=10**6))
    with lease.claimed(Folder.at(tmp_path)) as token:
        orphan = trial_run.TrialRun(trial, token)
    with lease.claimed(Folder.at(tmp_path)), pytest.raises(ValueError, match="taken over"):
        orphan.advance()
    assert trial.checkpoint() is None


def resumed(out, sweep):
    """As `run` does it: the folder's trials are matched with the sweep's, and go on."""
    folder, records = Folder.at(out), expand(make_sweep({"name": "t"} | sweep, (), "t")).records
    plan = resume.plan(records, store.find_trials(folder), accept_edit=False)
    return [finish(resume.prepare(folder, own, plan, None)) for own in plan.records]


def test_format_2_trials_go_on_with_the_settings_that_they_began_with(tmp_path):
    """The fixtures are the first halves of two trials."""
    out = shutil.copytree(Path(__file__).with_name("format2"), tmp_path / "out")
    halves = {trial.path: trial.curves() for trial in store.list_trials(out)}
    tiny = {"hidden": [4], "critic_hidden": [4], "candidates": 1, "test_episodes": 2}
    sweep = {"algorithms": ["ppo-lag", "cpo"], "envs": "ConstrainedCartPole-v0", "steps": 2048}

    trials = resumed(out, sweep | {"settings": tiny | {"multiplier_rule": "classic"}})

    assert len(store.list_trials(out)) == 2
    for trial in trials:
        assert trial.record.settings["bootstrap_truncation"]
        assert trial.curves()["steps"].tolist() == [1024, 2048]
        assert trial.curves()["return"][0] == halves[trial.path]["return"][0]
    assert np.diff(trials[0].curves()["multiplier"]) == pytest.approx(-0.035, rel=0.05)


def test_a_setting_without_effect_is_let_pass_only_where_a_sweep_began_with_it(tmp_path, capsys):
    out = shutil.copytree(Path(__file__).with_name("format2"), tmp_path / "out")
    given = "hidden=4 critic_hidden=4 candidates=1 test_episodes=2 multiplier_rule=classic"
    command = ["train", "cpo", "ConstrainedCartPole-v0", "--steps=2048", "--dry-run"]
    command += [f"--set={change}" for change in given.split()]
    assert main([*command, f"--out={out}"]) == 0 and "1 to resume" in capsys.readouterr().out
    assert main([*command, f"--out={tmp_path}/new"]) == 2


def test_a_format_1_checkpoint_resumes_in_its_own_folder(tmp_path):
    """The fixture is half of a trial, and the curves that release 0.1.0 went on to give it."""
    out = shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "out")
    settings = SMALL | BRIEF_TEST | {"hidden": [4], "critic_hidden": [4], "candidates": 1}

    (trial,) = resumed(
        out, {"algorithms": "control", "envs": FAST, "steps": 4800, "settings": settings}
    )

    assert [found.path for found in store.list_trials(out)] == [trial.path]
    expected = pandas.read_csv(out / "expected.csv")
    for name in expected:  # The first row after the checkpoint; rounding parts trajectories later.
        np.testing.assert_allclose(
            trial.curves()[name][:3], expected[name][:3], 0.02, 1e-3, err_msg=name
        )
    for name in ("steps", "return", "std", "threshold"):
        np.testing.assert_allclose(trial.curves()[name], expected[name], atol=0.05)
