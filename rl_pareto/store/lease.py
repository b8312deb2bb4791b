"""The claim that lets one driver at a time write a sweep's folder."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from rl_pareto.store.folder import DamagedFileError, Folder

FILE = "driver.json"
RENEW_SECONDS = 10.0
EXPIRY_SECONDS = 60.0
SETTLE_SECONDS = 1.0
"""Object stores have no lock: of two claims made at once, the one that stands after this wins."""


def holder(folder: Folder) -> dict[str, Any] | None:
    """The claim of the driver that is running this sweep now, if there is one."""
    claim = None
    with suppress(DamagedFileError):
        claim = folder.read_json(FILE)
    if claim is None:
        return None
    if claim["machine"] != _machine():
        return claim if time.time() - claim["renewed"] < EXPIRY_SECONDS else None
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(claim["pid"])
        if process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= claim["renewed"]:
            return claim
    return None


def check(folder: Folder, token: str) -> None:
    """Stop a trial that has outlived its driver from writing over its successor."""
    claim = folder.read_json(FILE)
    if claim is None or claim["token"] != token:
        raise ValueError(f"Another run has taken over {folder.location}.")


@contextmanager
def claimed(folder: Folder) -> Iterator[str]:
    """Hold the folder, and yield the token that `check` takes."""
    import filelock

    claim = {"token": uuid.uuid4().hex, "machine": _machine(), "pid": os.getpid()}
    stop = threading.Event()

    def write() -> None:
        folder.write_json(FILE, claim | {"renewed": time.time()})

    def renew() -> None:
        while not stop.wait(RENEW_SECONDS):
            with suppress(OSError, ValueError):  # The trials report both, when they next save.
                check(folder, str(claim["token"]))
                write()

    with ExitStack() as stack:
        if folder.is_local:
            try:
                stack.enter_context(filelock.FileLock(Path(folder.location, ".lock"), timeout=0))
            except filelock.Timeout:
                raise _busy(folder) from None
        elif holder(folder):
            raise _busy(folder)
        write()
        if not folder.is_local:
            time.sleep(SETTLE_SECONDS)
            if folder.read_json(FILE)["token"] != claim["token"]:
                raise _busy(folder)
        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield str(claim["token"])
        finally:
            stop.set()
            renewer.join()
            with suppress(OSError, ValueError):
                check(folder, str(claim["token"]))
                folder.delete(FILE)


def _busy(folder: Folder) -> ValueError:
    claim = holder(folder)
    who = f" (process {claim['pid']} on {claim['machine'].split()[0]})" if claim else ""
    return ValueError(
        f"Another run{who} is writing to {folder.location}. Wait for it, stop it, or choose "
        f"another --out. The claim of a dead run on another machine ends in {EXPIRY_SECONDS:.0f} s."
    )


def _machine() -> str:
    """Names the space in which a process id means something; containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"
