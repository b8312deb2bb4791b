"""Importing a user's module, and remembering which environments each module registered."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec

from rl_pareto.names import did_you_mean
from rl_pareto.user_code.sources import Digests, edited, file_names, locate, own_modules

_registered: dict[str, dict[str, EnvSpec]] = {}
"""Gymnasium's registry holds only the latest environment of each id. This keeps every module's."""
_loaded: Digests = {}
"""What this process runs, whatever has become of the files since."""


def _look_here() -> None:
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)


def _missing(name: str) -> ValueError:
    return ValueError(
        f"There is no module {name} in {Path.cwd()} or among the installed packages. "
        "Run the command from the folder that holds it, or install it."
    )


def home_of(name: str) -> Path:
    """The folder from which another Python can import a module."""
    _look_here()
    if not (file := locate(name)):
        raise _missing(name)
    return file.parents[name.count(".") + (file.stem == "__init__")]


def import_user_module(name: str) -> ModuleType:
    """Import a module that is installed or in the current folder, where scripts do not look."""
    _look_here()
    if name in sys.modules:
        return sys.modules[name]
    try:
        with _noting_registrations(name):
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise _missing(name) from None
        hint = ". Choose the reference engine." * (error.name == "safety_gymnasium")
        raise ValueError(
            f"The module {name} needs a package that is missing: {error}{hint}"
        ) from None


def load_object(name: str) -> Any:
    """What `my_module:Name` names."""
    module, _, attribute = name.partition(":")
    try:
        return attrgetter(attribute)(import_user_module(module))
    except AttributeError as error:
        if module not in sys.modules:
            raise
        hint = did_you_mean(attribute, vars(sys.modules[module]))
        raise ValueError(f"{name!r} cannot be loaded: {error}.{hint}") from None


def load_unedited(name: str, code: Digests, is_foreign: bool = False) -> None:
    """Import the module of `module:Name`, and make sure that this process then holds that code.

    Args:
        is_foreign: another Python will import it, so only its files are looked at.
    """
    if not (module := name.rpartition(":")[0]):
        return
    (home_of if is_foreign else import_user_module)(module)
    changed = edited({key: digest for key, digest in code.items() if key not in _loaded})
    changed += [key for key, digest in code.items() if _loaded.get(key, digest) != digest]
    if changed:
        raise ValueError(f"{file_names(changed)} was edited after this process began. Start again.")
    _loaded.update({key: digest for key, digest in code.items() if key in sys.modules})


def registered_by(name: str) -> dict[str, EnvSpec]:
    """The environments that a module registers, by itself or through what it imports."""
    import_user_module(name)
    if name not in _registered:
        modules = reversed(own_modules(name))
        _registered[name] = {k: v for m in modules for k, v in _registered.get(m, {}).items()}
    return _registered[name]


def _register(id: str, *args: Any, **kwargs: Any) -> None:
    before = dict(gymnasium.registry)
    _gymnasium_register(id, *args, **kwargs)
    new = {key: spec for key, spec in gymnasium.registry.items() if before.get(key) is not spec}
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is _import_code:
            break
        if frame.f_code.co_name == "<module>":
            _registered.setdefault(frame.f_globals.get("__name__", ""), {}).update(new)


_gymnasium_register, _import_code = gymnasium.register, import_user_module.__code__


@contextmanager
def _noting_registrations(name: str) -> Iterator[None]:
    """The module sees no stranger's ids, in case it registers its own only if that is absent."""
    related, registry = own_modules(name), gymnasium.registry
    taken = {key for specs in _registered.values() for key in specs}
    hidden = {key: registry.pop(key) for key in taken & registry.keys()}
    for module in reversed(related):
        registry.update(_registered.get(module, {}))
    homes = gymnasium, gymnasium.envs, registration
    before = [vars(home)["register"] for home in homes]
    for home in homes:
        vars(home)["register"] = _register
    try:
        yield
    finally:
        for home, function in zip(homes, before, strict=True):
            vars(home)["register"] = function
        registry.update(hidden | registry)
