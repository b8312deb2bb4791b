"""Trying a user's code in a process of its own, so that the caller outlives whatever it does."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from rl_pareto.user_code import secrets, sources, watchdog


def isolated[T](name: str, timeout: float, function: Callable[..., T], *arguments: Any) -> T:
    """Call one of our functions in a new process. Any failure there is a ValueError here.

    Args:
        name: the environment or method that it tries, as in `my_module:MyEnv-v0`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        reply, log = Path(scratch, "reply"), Path(scratch, "log")
        request = pickle.dumps((sys.path, name, timeout, function, arguments, reply, log))
        code = subprocess.run([sys.executable, "-P", "-m", __name__], input=request).returncode
        if reply.exists():
            result = pickle.loads(reply.read_bytes())
            if isinstance(result, ValueError):
                raise result
            return result
        how = (
            f"It was ended by {signal.strsignal(-code)}." if code < 0 else f"It exited with {code}."
        )
        cause = watchdog.last_words(log.read_text() if log.exists() else "") or how
        raise ValueError(f"{name} ended its process during its check. {cause}")


def loaded_code(module: str) -> sources.Digests:
    """In an isolated call: the user's own code behind a module that has been put to use."""
    files = sources.own_modules(module, sys.modules.keys() - _preloaded)
    return {name: sources.digest(files[name]) for name in sorted(files)}


def loaded_packages() -> dict[str, str]:
    """In an isolated call: the versions of the installed packages that it has loaded."""
    tops = {name.partition(".")[0] for name in sys.modules.keys() - _preloaded}
    tops -= {*sys.stdlib_module_names, *_preloaded}
    known = packages_distributions() if tops else {}
    return {name: version(name) for name in sorted({n for top in tops for n in known.get(top, ())})}


_preloaded: set[str] = set()


def serve() -> None:
    sys.path[:], name, timeout, function, arguments, reply, log = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(2, 1)  # What the user's code prints must not land in `--json` output.
    sys.path.append(str(Path.cwd()))
    module = name.rpartition(":")[0]
    _preloaded.update(sys.modules)
    file = log.open("w")
    faulthandler.enable(file)
    try:
        with watchdog.watching(sources.own_modules(module) if module else (), timeout, file):
            result = function(*arguments)
    except Exception as error:
        result = ValueError(secrets.scrub(_explain(name, error)))
    reply.write_bytes(pickle.dumps(result))
    sys.stdout.flush()
    os._exit(0)  # A thread that the simulator left running would keep the process alive.


def _explain(name: str, error: Exception) -> str:
    if isinstance(error, watchdog.UserCodeError):
        return f"{name} failed its check. {error}"
    place = traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, ValueError) and Path(__file__).parents[1] in Path(place.filename).parents:
        return str(error)
    return (
        f"{name} failed its check with {type(error).__name__}: {error} "
        f"({place.filename}, line {place.lineno})"
    )


if __name__ == "__main__":
    from rl_pareto.user_code import isolation  # The copy that the function's module will see.

    isolation.serve()
