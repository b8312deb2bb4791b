"""A user's own code, edited or faulty, through the commands."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from sweep.harness import command, mlflow_runs, run_sweep, trials, write_sweep

from rl_pareto.cli.commands import main
from rl_pareto.report.cells import load_cells
from rl_pareto.store import trials as store
from rl_pareto.tracking.tracker import Tracker

pytestmark = pytest.mark.usefixtures("ray_session")

OUT = Path("runs/sweep")
TINY = {"test_episodes": 4, "num_envs_per_env_runner": 1, "rollout_fragment_length": 100}


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Tracker, "_start", lambda self: None)


def valves(*kwargs, **keys):
    shutil.copy(Path(__file__).parents[1] / "user_code/faulty.py", ".")
    envs = [{"id": "faulty:Valve-v0", "kwargs": own} for own in kwargs]
    write_sweep(
        Path(), **{"algorithms": "ppo-lag", "envs": envs, "steps": 200, "settings": TINY} | keys
    )


def test_an_edit_makes_new_trials_unless_it_is_accepted():
    valves({}, algorithms="my_lab:Seesaw")
    source, method = Path("faulty.py"), Path("my_lab.py")
    assert command("run", "sweep.yaml")[0] == 0
    (first,) = trials(OUT)

    source.write_text(f"# A comment.\n{source.read_text()}")
    assert "1 already finished" in command("run", "sweep.yaml", "--dry-run")[1]
    method.write_text(original := method.read_text() + "\nUNUSED = 1")
    assert "began: my_lab.py" in command("run", "sweep.yaml", "--dry-run")[1]
    assert command("evaluate", OUT, "--episodes", 2, "--workers", 1)[0] == 0
    assert "1 already finished" in command("run", "sweep.yaml", "--accept-edit")[1]
    assert trials(OUT)[0].record.accepted_code.keys() == {"algorithm"}
    assert command("run", "sweep.yaml", "--set", "seeds=[0,1]")[0] == 0
    assert method.read_text() == original and len(load_cells([OUT])) == 1

    source.write_text(source.read_text().replace("action[0] + extra", "10 * action[0]"))
    for arguments in (["evaluate", OUT], ["video", first.path, "x.gif"]):
        code, output = command(*arguments)
        assert code == 2 and "faulty.py changed after" in output
    code, output = command("run", "sweep.yaml")
    assert code == 0 and "began: faulty.py" in output and "1 to start" in output
    assert main(["archive", str(OUT), "--out", "kept"]) == 0
    old, new = sorted(load_cells([OUT, "kept"]), key=lambda cell: -len(cell.trials))
    assert (len(old.trials), len(new.trials)) == (2, 1) and old.method != new.method
    assert new.trials[0].result["cost"] > 3 * first.result["cost"]


def test_a_format_2_trial_is_kept_only_while_its_code_is():
    valves({"api_key": "hunter2"})
    assert command("run", "sweep.yaml")[0] == 0
    path = Path(trials(OUT)[0].path, store.RECORD)
    record = json.loads(path.read_text())
    del record["code"], record["created"], record["settings"]["bootstrap_truncation"]
    record["versions"]["faulty"] = (
        f"sha256:{hashlib.sha256(Path('faulty.py').read_bytes()).hexdigest()}"
    )
    path.write_text(
        json.dumps(record | {"format_version": 2, "env_kwargs": {"api_key": "hunter2"}})
    )

    output = command("run", "sweep.yaml", "--dry-run")[1]
    assert "1 already finished" in output and "bootstrap_truncation=True" in output
    assert "hunter2" not in str(trials(OUT)[0].record)
    Path("faulty.py").write_text(Path("faulty.py").read_text() + "\nEDIT = 1")
    assert "1 to start" in command("run", "sweep.yaml", "--dry-run")[1]


def test_every_fault_in_training_fails_its_own_trial_with_its_cause():
    causes = {
        "exit": "sys.exit(0) in",
        "segfault": "Segmentation fault at",
        "sleep": "No answer for 3 s from",
        "leak": "*** was refused",
    }
    kwargs = [{"fault": fault, "in_training": True, "api_key": "hunter2"} for fault in causes]
    valves(*kwargs, {"alone": True}, {"source": "season"}, timeout=3, name="sweep\x1b[31m")

    code, output = command("run", "sweep.yaml", "--out", OUT)

    assert code == 1 and "no policy will be called feasible" in output
    for trial in trials(OUT):
        if fault := trial.record.env_kwargs.get("fault"):
            assert causes[fault] in trial.error and b"faulty.py" in trial.folder.read("error.txt")
        else:
            assert trial.result["repeatable"] == ("alone" in trial.record.env_kwargs)
    assert main(["report", str(OUT)]) == 0
    assert "hunter2" not in output and not re.search(r"\x1b\[(2J|31m)", output)
    assert not any(b"hunter2" in file.read_bytes() for file in OUT.rglob("*") if file.is_file())


def test_an_exception_in_a_remote_runner_is_the_trials_error():
    valves({"fault": "raise", "in_training": True}, settings=TINY | {"num_env_runners": 1})
    assert command("run", "sweep.yaml")[0] == 1
    (trial,) = trials(OUT)
    assert "ZeroDivisionError" in trial.error and b"faulty.py" in trial.folder.read("error.txt")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["num_env_runners=200"], "needs 201 cores"),
        (
            ["num_envs_per_env_runner=500", "rollout_fragment_length=10000"],
            "rollout_fragment_length",
        ),
        (["hidden=[4096,4096,4096,4096,4096,4096,4096,4096]", "candidates=40"], "lower hidden"),
    ],
)
def test_a_trial_that_cannot_fit_is_refused(changes, message, monkeypatch, capsys):
    monkeypatch.setattr("rl_pareto.sweep.cluster.capacity", lambda: (8, 4 * 2**30))
    options = [f"--set={change}" for change in changes]
    assert main(["train", "control", "SafetyPointGoal1-v0", "--dry-run", *options]) == 2
    assert message in capsys.readouterr().err and not os.listdir()  # noqa: PTH208


def test_a_damaged_file_costs_nothing_that_the_checkpoint_holds(capsys):
    files = store.PROGRESS, store.RESULT, store.POLICY, store.CURVES, store.RECORD, store.CHECKPOINT
    write_sweep(
        Path(),
        algorithms="ppo",
        envs="ConstrainedCartPole-v0",
        steps=200,
        settings=TINY,
        seeds=[*range(6)],
    )
    assert main(["run", "sweep.yaml"]) == 0
    kept = store.RESULT, store.POLICY, store.CURVES
    whole = [[trial.folder.read(name) for name in kept] for trial in trials(OUT)]
    for trial, name in zip(trials(OUT), files, strict=True):
        trial.folder.write(name, trial.folder.read(name)[: 0 if name == store.PROGRESS else 50])
    trial.folder.delete(store.RESULT)
    capsys.readouterr()

    assert main(["status", str(OUT), "--json"]) == 0
    printed = capsys.readouterr()
    states = [row["state"] for row in json.loads(printed.out)]
    assert states == ["finished", "failed", "failed", "finished", "pending"]
    assert "trial.json" in printed.err and "policy.npz" in printed.out
    assert main(["run", "sweep.yaml"]) == 0
    assert [[trial.folder.read(name) for name in kept] for trial in trials(OUT)] == whole
    assert all(trial.progress.steps == 200 for trial in trials(OUT))


def test_every_constraint_shows_in_status_evaluate_mlflow_and_the_report(capsys):
    shutil.copy(Path(__file__).parents[1] / "known_optima.py", ".")
    limits = [{"heat": {"limit": 10, "chance": 0.2}, "wear": 5000}, {"heat": 10}]
    write_sweep(
        Path(), algorithms="control", envs="known_optima:Furnace-v0", steps="5k", cost_limits=limits
    )
    with run_sweep(Path.cwd()) as run:
        assert run.wait() == 0
    assert re.search(r"heat chance \S+/0.2", run.output) and "/5000" in run.output

    for arguments in (["status"], ["evaluate", "--episodes=20", "--workers=1"]):
        assert main([*arguments, str(OUT), "--json"]) == 0
        rows = json.loads(capsys.readouterr().out)
        (both,) = (row["constraints"] for row in rows if row["cost_limit"] == limits[0])
        assert [(own["name"], own["kind"]) for own in both] == [
            ("heat", "chance"),
            ("wear", "mean"),
        ]
        assert all(own["interval"][0] <= own["value"] <= own["interval"][1] for own in both)
    runs = mlflow_runs(f"sqlite:///{OUT.resolve()}/mlflow.db", "sweep")[1]
    assert any({"test/chance/heat", "train/mean/wear"} <= run.data.metrics.keys() for run in runs)
    assert main(["report", str(OUT)]) == 0
    assert len(list(OUT.glob("report/distribution-*.png"))) == 2
    assert any("chance/heat_high" in file.read_text() for file in OUT.glob("report/results-*.csv"))
