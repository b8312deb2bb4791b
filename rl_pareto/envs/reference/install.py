"""Build Safety-Gymnasium's pinned Python 3.10 environment, once, in the user's cache."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

PYTHON = "3.10"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def versions() -> dict[str, str]:
    lines = REQUIREMENTS.read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    return {name: pins[name] for name in ("safety-gymnasium", "gymnasium", "mujoco", "numpy")}


def folder() -> Path:
    """Named after the pins and the platform, so that upgrades and shared homes never collide."""
    from platformdirs import user_cache_path

    digest = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:12]
    return user_cache_path("rl_pareto") / f"reference-{sys.platform}-{platform.machine()}-{digest}"


def prepare() -> Path:
    """The engine's interpreter, built first if need be. Many processes may ask at once."""
    from filelock import FileLock

    home = folder()
    python, ready = home / "bin" / "python", home / "ready"
    if ready.exists() and python.exists():  # The link breaks if its Python is uninstalled.
        return python
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{home}.lock"):
            if not (ready.exists() and python.exists()):
                print(f"Building the reference engine in {home} (once).", file=sys.stderr)
                shutil.rmtree(home, ignore_errors=True)  # What an interrupted build left.
                _build(home, python)
                ready.touch()
    except (OSError, subprocess.CalledProcessError) as error:
        raise ValueError(
            f"Could not build the reference engine in {home}:\n"
            f"{str(getattr(error, 'stderr', error)).strip()}\n"
            f"It needs a writable cache folder (set XDG_CACHE_HOME), a package index (PyPI, or "
            f"set UV_DEFAULT_INDEX) and Python {PYTHON} (on PATH, in pyenv, or downloaded by uv). "
            "Run `rl-pareto prepare` once where those are at hand; it then works offline."
        ) from error
    return python


def _build(home: Path, python: Path) -> None:
    from uv import find_uv_bin

    # pyenv's shims only run the versions it has selected.
    environ = os.environ | {"PYENV_VERSION": PYTHON}
    uv, requirements = find_uv_bin(), str(REQUIREMENTS)
    commands: tuple[list[str | Path], ...] = (
        [uv, "venv", "--no-project", "--python", PYTHON, home],
        [uv, "pip", "install", "--python", python, "--compile-bytecode", "-r", requirements],
        [python, "-I", "-c", "import safety_gymnasium"],
    )
    for command in commands:
        # Away from the current folder, whose project may have uv settings of its own.
        subprocess.run(
            command, cwd=home.parent, env=environ, check=True, capture_output=True, text=True
        )
