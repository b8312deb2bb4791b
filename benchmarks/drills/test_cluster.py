"""`ray job submit` to two nodes, with results on S3 and an MLflow server, all on loopback."""

import json
import os
import shutil
import socket
from contextlib import contextmanager
from unittest import mock

import requests
from sweep import harness
from sweep.harness import BRIEF_TEST, FAST, Process, free_port, trials, write_sweep

from rl_pareto.sweep.file import examples


@contextmanager
def two_nodes(folder, env):
    """Yields the cluster, its worker node and the dashboard's URL. Each node has one core."""
    from ray.cluster_utils import Cluster

    # Without this file, a head with a dashboard asks the cloud metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))  # A head sends one usage report even when they are off.
        env = env | {
            "HOME": str(folder),
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{nobody.getsockname()[1]}",
            "PATH": f"{harness.BIN}:{os.environ['PATH']}",
        }
        with mock.patch.dict(os.environ, env):
            cluster, port = Cluster(), free_port()
            try:
                node = {"num_cpus": 1, "resources": {"TPU": 0}}
                cluster.add_node(include_dashboard=True, dashboard_port=port, **node)
                yield cluster, cluster.add_node(**node), f"http://127.0.0.1:{port}"
            finally:
                cluster.shutdown()


def submit(work, url, *options, env=None):
    job = ["ray", "job", "submit", "--address", url, "--working-dir", "."]
    return Process(*job, "--", "rl-pareto", "run", "sweep.yaml", *options, cwd=work, env=env)


def get(url):
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    return requests.get(url, headers=token, timeout=60)


def listed(url, what):
    return get(f"{url}/api/v0/{what}?limit=10000").json()["data"]["result"]["result"]


def command(work, *arguments):
    with Process("rl-pareto", *arguments, cwd=work) as process:
        assert process.wait() == 0, process.output
    return process.output


def test_the_quickstart_as_a_job_ends_feasible(tmp_path):
    (work := tmp_path / "work").mkdir()
    shutil.copy(examples()["quickstart"], work / "sweep.yaml")
    with two_nodes(tmp_path, {}) as (_, _, url):
        with submit(work, url, "--dry-run", "--out", tmp_path, "--set=num_env_runners=2") as job:
            assert job.wait() != 0 and "the cluster has at most 2" in job.output, job.output
        with submit(work, url, "--out", tmp_path / "out") as job:
            assert job.wait() == 0, job.output
    print(job.output[-900:])
    assert [trial.result["verdict"] for trial in trials(tmp_path / "out")] == ["feasible"] * 2


def test_a_job_on_two_nodes_that_loses_one_and_its_mlflow_server(tmp_path):
    work, port = tmp_path / "work", free_port()
    work.mkdir()
    (work / "trap").touch()
    envs = [FAST, {"id": "my_lab:Dial-v0", "kwargs": {"trap": "trap"}}]
    write_sweep(
        work, algorithms="control", envs=envs, seeds=[0, 1], steps="1M", settings=BRIEF_TEST
    )
    server = f"http://127.0.0.1:{port}"
    env = {"MLFLOW_TRACKING_URI": server.replace("//", "//me:hunter2@")}
    env |= {"RL_PARETO_CHECKPOINT_SECONDS": "0.5"}

    with (
        harness.s3_bucket(tmp_path) as (out, keys),
        two_nodes(tmp_path, keys | env) as (cluster, worker, url),
    ):
        with submit(work, url, "--out", out, env={"RAY_AUTH_TOKEN": "wrong"}) as job:
            assert job.wait() != 0 and "Authentication" in job.output and not trials(out)
        with submit(work, url) as job:
            assert job.wait() == 1 and "temporary folder" in job.output, job.output

        with (
            harness.mlflow_server(tmp_path, port) as mlflow,
            submit(work, url, "--out", out) as job,
        ):
            job.until(lambda: sum(t.progress.steps > 0 for t in trials(out)) == 2)
            # `tune.with_parameters` wraps the worker in a class of its own.
            actors = [a for a in listed(url, "actors") if "with_parameters" in a["class_name"]]
            assert len({actor["node_id"] for actor in actors}) == 2
            cluster.remove_node(worker, allow_graceful=False)
            job.until(lambda: harness.mlflow_runs(server, "sweep")[1])
            mlflow.kill()
            for process in mlflow.family():
                process.kill()
            metrics = f"http://127.0.0.1:{cluster.head_node.metrics_export_port}"
            job.until(lambda: "rl_pareto_cost{" in get(metrics).text)
            job.until(lambda: "not taking results" in job.output)
            assert job.wait() == 1, job.output
        assert "cost/limit" in job.output and "hunter2" not in job.output
        rows = json.loads(command(work, "status", out, "--json"))
        assert [row["state"] for row in rows] == ["finished"] * 2 + ["failed"] * 2
        assert all("the dial came off" in row["error"] for row in rows[2:])
        assert trials(out)[0].folder.name in {task["name"] for task in listed(url, "tasks")}

        fast_only = "--set", f"envs={FAST}"
        with harness.mlflow_server(tmp_path, port):
            with submit(work, url, "--out", out, *fast_only) as job:
                assert job.wait() == 0 and "2 already finished" in job.output, job.output
            runs = harness.mlflow_runs(server, "sweep")[1]
            assert sorted(run.info.status for run in runs) == ["FAILED"] * 2 + ["FINISHED"] * 2

        del os.environ["MLFLOW_TRACKING_URI"]
        command(work, "run", "sweep.yaml", "--out", "unbroken", *fast_only)
        for one, other in zip(trials(out)[:2], trials(work / "unbroken"), strict=True):
            assert harness.same_numbers(one, other)
        command(work, "evaluate", rows[0]["path"], "--episodes", 2, "--workers", 1)
        command(work, "export", rows[0]["path"], "policy.onnx")
        command(work, "report", out)
        assert trials(out)[0].evaluations() and (work / "report" / "index.html").exists()
