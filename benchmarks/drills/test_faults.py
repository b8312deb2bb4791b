"""Kills in the middle of a checkpoint, a silent MLflow server, a cold cache and a full disk."""

import os
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest
from sweep import harness
from sweep.harness import BRIEF_TEST, FAST, run_sweep, steps, trials, write_sweep

OFTEN = {"RL_PARETO_CHECKPOINT_SECONDS": "0"}
SWEEP = {"algorithms": ["control", "cpo"], "envs": FAST, "steps": "600k", "settings": BRIEF_TEST}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Both trials start at once, and both find numba's cache empty."""
    folder = tmp_path_factory.mktemp("unbroken")
    write_sweep(folder, **SWEEP)
    with run_sweep(folder, "--out", "out", env={"NUMBA_CACHE_DIR": str(folder / "cache")}) as run:
        assert run.wait() == 0, run.output
    assert list((folder / "cache").rglob("*.nbc"))
    return trials(folder / "out")


def assert_same(folder, unbroken):
    for one, other in zip(trials(folder), unbroken, strict=True):
        assert harness.same_numbers(one, other), one.path


def kill_while_saving(run, out):
    """Freeze a worker, and kill it only if its checkpoint is then half written."""
    while run.process.poll() is None:
        for worker in run.until(run.workers):
            with suppress(psutil.NoSuchProcess, IndexError):
                folder = out / worker.cmdline()[0].removeprefix("ray::").strip()
                for _ in range(2000):
                    if any(name.startswith(".checkpoint") for name in os.listdir(folder)):  # noqa: PTH208
                        worker.suspend()
                        if list(folder.glob(".checkpoint*")):
                            return worker.kill()
                        worker.resume()
    pytest.fail("the sweep ended before a checkpoint was caught")


def test_kills_mid_checkpoint_with_a_server_that_never_answers(tmp_path, unbroken):
    out = tmp_path / "out"
    write_sweep(tmp_path, **SWEEP)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = OFTEN | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        with run_sweep(tmp_path, "--out", out, env=env) as first:
            first.until(lambda: steps(out) > 100_000)
            kill_while_saving(first, out)
            first.kill()  # The driver too. Its workers and mirror are left to end by themselves.
            with run_sweep(tmp_path, "--out", out, env=env) as second:
                reached = steps(out)
                second.until(lambda: steps(out) > reached + 64_000)
                kill_while_saving(second, out)
                assert second.wait() == 0, second.output
    assert "MLflow is behind" in second.output
    assert_same(out, unbroken)
    assert not list(out.rglob("*.partial"))


def test_a_full_disk(tmp_path, unbroken):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "drill", disk]).returncode:
        pytest.skip("mounting a small disk needs root, or `unshare --map-root-user --mount`")
    out = disk / "out"
    write_sweep(tmp_path, **SWEEP)
    try:
        with run_sweep(tmp_path, "--out", out, env=OFTEN) as run:
            run.until(lambda: len(list(out.glob("*/checkpoint.npz"))) == 2)
            with pytest.raises(OSError, match="No space"):
                (disk / "filler").write_bytes(bytes(40_000_000))
            assert run.wait() == 1
        assert "No space left" in run.output and "Traceback" not in run.output, run.output
        assert all(trial.checkpoint() for trial in trials(out))
        (disk / "filler").unlink()
        with run_sweep(tmp_path, "--out", out) as run:
            assert run.wait() == 0 and "2 to resume" in run.output, run.output
        assert_same(out, unbroken)
        harness.assert_mirrored(f"sqlite:///{out}/mlflow.db", out)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
