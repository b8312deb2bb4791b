"""The quick fault drills: the installed command, real processes and real signals."""

import json
import os
import signal
import subprocess
import sys

from sweep import harness
from sweep.harness import BRIEF_TEST, FAST, run_sweep, steps, trials, wait_for, write_sweep

from rl_pareto.cli.commands import main
from rl_pareto.sweep import cluster
from rl_pareto.tracking.tracker import Tracker


def test_a_sweep_survives_a_killed_trial_a_killed_driver_and_ctrl_c(
    tmp_path, monkeypatch, capsys, ray_session
):
    write_sweep(tmp_path, algorithms="control", envs=FAST, steps="400k", settings=BRIEF_TEST)
    out = tmp_path / "runs" / "sweep"
    database = f"sqlite:///{out}/mlflow.db"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RL_PARETO_CHECKPOINT_SECONDS", "0")

    with run_sweep(tmp_path) as first:
        first.until(lambda: steps(out) > 64_000)
        (worker,) = first.until(first.workers)
        worker.kill()
        assert main(["run", "sweep.yaml"]) == 2 and "Another run" in capsys.readouterr().err
        wait_for(lambda: not harness.is_alive(worker))
        reached = steps(out)
        first.until(lambda: steps(out) > reached)
        # Ray's own processes can idle for a minute more; the harness ends them.
        (mirror,) = [
            p for p in first.process.children() if "rl_pareto.tracking.sync" in p.cmdline()
        ]
        first.kill()
        wait_for(lambda: not harness.is_alive(mirror))
    assert [trial.state for trial in trials(out)] == ["pending"]
    assert [run.info.status for run in harness.mlflow_runs(database, "sweep")[1]] == ["KILLED"]

    with run_sweep(tmp_path) as second:
        reached = steps(out)
        second.until(lambda: steps(out) > reached)
        second.family()
        os.killpg(second.process.pid, signal.SIGINT)  # A terminal signals the whole group.
        assert second.wait() == 130
        wait_for(lambda: not second.family())
    assert "1 to resume" in second.output and "Run the same command again" in second.output
    assert "Traceback" not in second.output and trials(out)[0].state == "pending"

    assert main(["run", "sweep.yaml"]) == 0
    harness.assert_mirrored(database, out)
    monkeypatch.setattr(Tracker, "_start", lambda self: None)
    assert main(["run", "sweep.yaml", "--out", "unbroken"]) == 0
    assert harness.same_numbers(trials(out)[0], trials("unbroken")[0])


def test_a_users_own_code_runs_privately_and_a_failed_trial_fails_the_command(tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    home.mkdir(), work.mkdir()
    # Should the product start the process that queries cloud metadata, this file keeps it quiet.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (work / "trap").touch()
    envs = [
        {"id": "my_lab:Dial-v0", "kwargs": kwargs} for kwargs in ({"trap": "trap"}, {"gain": 9})
    ]
    write_sweep(work, name="../é", algorithms="my_lab:Seesaw", envs=envs, steps="20k")
    out = work / "runs" / "é"

    # The product must make its own arrangements, so it gets none from the tests.
    ours = [*cluster.private_environment(), "RAY_ENABLE_AUTO_CONNECT"]
    bare = [f"-u{name}" for name in ours]
    command = [*bare, f"HOME={home}", harness.BIN / "rl-pareto", "run", "sweep.yaml"]
    with harness.Process("/usr/bin/env", *command, "--parallel", 1, cwd=work) as run:
        run.until(lambda: steps(out))
        family = [run.process, *run.family()]
        addresses = {c.laddr.ip for p in family if harness.is_alive(p) for c in p.net_connections()}
        commands = " ".join(" ".join(p.cmdline()) for p in family if harness.is_alive(p))
        assert run.wait() == 1

    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "raylet" in commands and "dashboard.py" not in commands
    assert [path.name for path in home.iterdir()] == ["ray_bootstrap_config.yaml"]
    failed, finished = sorted(trials(out), key=lambda trial: trial.state)
    assert (failed.state, finished.state) == ("failed", "finished")
    assert "the dial came off" in run.output and b"my_lab.py" in failed.folder.read("error.txt")
    assert finished.result["return"] > 10 and "over [0@1]" in finished.curves()
    runs = harness.mlflow_runs(f"sqlite:///{out}/mlflow.db", "../é")[1]
    assert sorted(run.info.status for run in runs) == ["FAILED", "FINISHED"]


def test_only_new_trials_run_and_changed_settings_overwrite_nothing(
    tmp_path, monkeypatch, capsys, ray_session
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Tracker, "_start", lambda self: None)
    command = ["train", "PPO", "ConstrainedCartPole-v0", "--steps", "2k", "--out", "out"]
    command += ["--set", "test_episodes=2"]
    assert main(command) == 0
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/*/*")}

    assert main([*command, "--set", "seeds=[0,1]", "--set", "gamma=[1,0.5]"]) == 0
    assert "3 to start, 1 already finished" in capsys.readouterr().out
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    assert main(["status", "out", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [(row["state"], row["steps"] >= 2000) for row in rows] == [("finished", True)] * 4

    assert main(["archive", "out", "--out", "kept"]) == 0 and len(trials("kept")) == 4
    assert main(["export", rows[0]["path"], "p.onnx"]) == 0 and (tmp_path / "p.onnx").exists()
    capsys.readouterr()
    assert main(["evaluate", rows[0]["path"], "--episodes=2", "--noise=0", "--workers=1"]) == 0
    assert [line.split()[4] for line in capsys.readouterr().out.splitlines()[2:]] == [
        "trained",
        "0",
    ]


def test_results_may_not_land_in_a_jobs_temporary_folder(tmp_path, monkeypatch, capsys):
    job = tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg_1"
    job.mkdir(parents=True)
    monkeypatch.chdir(job)
    assert main(["train", "control", FAST]) == 2
    assert "Give --out an absolute path" in capsys.readouterr().err and not list(job.iterdir())


def test_quick_commands_load_nothing_heavy(tmp_path):
    harness.fake_trial(tmp_path, algorithm="[bold]x")
    script = f"""
import sys
from rl_pareto.cli.commands import main
for command in ["--help"], ["status", {str(tmp_path)!r}]:
    assert main(command) == 0
assert not {{"torch", "ray", "numba", "mujoco", "pandas", "scipy", "mlflow"}} & set(sys.modules)
assert main(["list"]) == 0 and not {{"torch", "ray"}} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(word in printed for word in ("ppo-lag", "gae_lambda", "[bold]x", "3.0/25"))
