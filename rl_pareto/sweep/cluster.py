"""Joining the Ray cluster that RAY_ADDRESS names, or starting a private Ray on this machine."""

import logging
import math
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rl_pareto import ray_internals
from rl_pareto.store.folder import Folder

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def private_environment() -> dict[str, str]:
    """Keeps Ray on loopback, behind a token and silent. Ray reads some of it when imported."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, it makes the node 127.0.0.1.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }


def address() -> str | None:
    """The cluster to use. `ray job submit` sets it."""
    named = os.environ.get("RAY_ADDRESS")
    return named if named and named != "local" else None


def check_lasting(out: Folder) -> None:
    """Refuse the copy of the working folder that a Ray job runs in: Ray deletes it."""
    if out.is_local and "/runtime_resources/working_dir_files/" in f"{out.location}/":
        raise ValueError(
            "The results would land in this Ray job's temporary folder, and be lost. Give --out "
            "an absolute path that every node shares, or a URI such as s3://bucket/sweep."
        )


def configure() -> None:
    """Call this before anything imports Ray."""
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    if not address():
        os.environ.update(private_environment())


def capacity() -> tuple[float, float]:
    """The most cores and memory that trials can have. On a cluster, call it once connected."""
    configure()
    import ray

    if ray.is_initialized():
        now = ray.cluster_resources()
        most = ray_internals.autoscaler_limits()
        # An autoscaler may not say how far it can go; only one would leave a cluster without cores.
        unknown = math.inf if most or "CPU" not in now else 0
        cores, memory = (max(now.get(k, 0), most.get(k) or unknown) for k in ("CPU", "memory"))
        return cores, memory
    cores, memory = ray_internals.machine_resources()
    if hasattr(os, "sched_getaffinity"):  # Ray overlooks taskset and Slurm.
        cores = min(cores, len(os.sched_getaffinity(0)))
    return max(int(cores), 1), 0.8 * memory


def gpus() -> float:
    """The same for GPUs."""
    import ray

    if ray.is_initialized():
        now = ray.cluster_resources().get("GPU", 0)
        return max(now, ray_internals.autoscaler_limits().get("GPU", 0))
    import torch

    return torch.cuda.device_count()


@contextmanager
def connected(gpus: int = 0) -> Iterator[None]:
    """Ray, for the length of the block. One that this process already runs is left as it is."""
    configure()
    import ray

    if ray.is_initialized():
        yield
    elif address():
        here = Path.cwd()
        with ray.init(logging_level=logging.ERROR):
            # A second node on this machine deletes a job's folder, to unpack it anew.
            os.chdir(tempfile.gettempdir())
            try:
                yield
            finally:
                with suppress(FileNotFoundError):
                    os.chdir(here)
    else:
        with embedded(gpus=gpus):
            yield


@contextmanager
def embedded(cpus: int | None = None, gpus: int = 0) -> Iterator[None]:
    """A Ray that listens on loopback only, sends nothing anywhere and leaves no files."""
    os.environ.update(private_environment() | ONE_THREAD)
    import ray

    cores, memory = capacity()
    # Not TMPDIR, which can be too long for the path of a socket.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with tempfile.TemporaryDirectory(None, "ray-", parent, ignore_cleanup_errors=True) as scratch:
        try:
            ray_internals.start_private(
                scratch,
                int(memory),
                address="local",
                num_cpus=cpus or int(cores),
                num_gpus=gpus,
                resources={"TPU": 0},  # Ray would describe one from the metadata address.
                object_store_memory=2**30,
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
            yield
        finally:
            ray.shutdown()
