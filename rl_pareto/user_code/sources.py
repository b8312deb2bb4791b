"""The files that a user's module is made of, and digests of them that only real edits change."""

import ast
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

Digests = dict[str, str]
"""By module name."""


def locate(name: str) -> Path | None:
    """A module's file, found without running any of its code."""
    if file := getattr(sys.modules.get(name), "__file__", None):
        return Path(file)
    top, *parts = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ImportError, ValueError:
        return None
    for part in parts:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def own_modules(name: str, loaded: Iterable[str] = ()) -> dict[str, Path]:
    """The module and all that it imports from the user's own tree, nearest first.

    That tree is the module's own package, and anything else that is not installed.

    Args:
        loaded: modules that it was seen to load, perhaps by a name that it computed.
    """
    found: dict[str, Path] = {}
    queue = [name, *loaded]
    seen = set(queue)
    for module in queue:
        top, parent = module.partition(".")[0], module.rpartition(".")[0]
        file = locate(module) if top != "rl_pareto" else None
        names = [parent] if parent else []
        if file and file.is_file() and (top == name.partition(".")[0] or not _is_installed(file)):
            found[module] = file
            names += _imports(module if file.stem == "__init__" else parent, file)
        queue += [other for other in dict.fromkeys(names) if other not in seen]
        seen.update(names)
    return found


def is_within(name: str, module: str) -> bool:
    """Whether `name` is a library's module, or the user's own and part of `module`."""
    file = locate(name)
    is_near = name.partition(".")[0] in ("rl_pareto", module.partition(".")[0])
    return is_near or not file or _is_installed(file) or name in own_modules(module)


def digest(file: Path) -> str:
    """Comments, docstrings, formatting and the version of Python make no difference to it."""
    tree = _parse(file)
    data = repr(_plain(tree)).encode() if tree else file.read_bytes()
    return hashlib.sha256(data).hexdigest()[:16]


def edited(digests: Digests) -> list[str]:
    """The modules whose files no longer have these digests."""
    return [name for name, old in digests.items() if (file := locate(name)) and digest(file) != old]


def file_names(modules: Iterable[str]) -> str:
    """The modules' files, for a message."""
    files, here = (locate(name) or Path(name) for name in sorted(modules)), Path.cwd()
    return ", ".join(str(f.relative_to(here) if f.is_relative_to(here) else f) for f in files)


def _is_installed(file: Path) -> bool:
    is_standard = file.is_relative_to(sysconfig.get_path("stdlib"))
    return is_standard or bool({"site-packages", "dist-packages"} & set(file.parts))


def _parse(file: Path) -> ast.Module | None:
    """None for a compiled module, or for a broken one that nothing has tried to import yet."""
    try:
        return ast.parse(file.read_bytes()) if file.suffix == ".py" else None
    except SyntaxError:
        return None


def _imports(package: str, file: Path) -> Iterator[str]:
    """Whatever its import statements may name, those inside functions included."""
    for node in ast.walk(_parse(file) or ast.Pass()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            if base := ".".join(filter(None, [*parents, node.module])):
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _plain(node: Any) -> Any:
    if isinstance(node, list):
        return [_plain(item) for item in node if not _does_nothing(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    # Newer Pythons add fields, which are empty in code that older ones can run.
    fields = ((name, _plain(value)) for name, value in ast.iter_fields(node))
    return type(node).__name__, sorted(pair for pair in fields if pair[1] not in (None, []))


def _does_nothing(node: Any) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)
