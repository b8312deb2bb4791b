"""How a part declares its settings, and how their values reach it.

A part is a class. Its settings are the parameters of its constructor that have plain defaults: a
dataclass's fields, or a `torch.nn.Module`'s keyword arguments.
"""

import dataclasses
import inspect
import typing
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

TRANSIENT = {"transient": True}
"""Field metadata for what is rebuilt rather than saved."""

_PLAIN = (bool, int, float, str, tuple, list, type(None))


def whole_numbers(most: int) -> Any:
    """The type of one to eight of them, each from 1 to `most`; a bare number is a list of one."""
    listed = BeforeValidator(lambda value: (value,) if isinstance(value, int) else value)
    item = Annotated[int, Field(ge=1, le=most)]
    return Annotated[tuple[item, ...], listed, Field(min_length=1, max_length=8)]  # type: ignore[valid-type]


def setting[T](default: T, meaning: str, **bounds: Any) -> T:
    """A dataclass field with a line for `rl-pareto list`, and bounds such as `gt=0, le=1`."""
    metadata = TRANSIENT | {"meaning": meaning, "bounds": bounds}
    return dataclasses.field(default=default, metadata=metadata)


class Declaration(NamedTuple):
    default: Any
    meaning: str
    type: TypeAdapter

    def check(self, name: str, value: Any) -> Any:
        if value == self.default or (isinstance(value, list) and tuple(value) == self.default):
            return self.default  # A user's annotation need not be true of their own default.
        try:
            return self.type.validate_python(value)
        except ValidationError as error:
            raise ValueError(f"{name}: {error.errors()[0]['msg']}") from None


def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@cache
def declarations(part: Any) -> dict[str, Declaration]:
    """A function that builds a part declares nothing itself."""
    if not isinstance(part, type):
        return {}
    fields = {f.name: f for f in dataclasses.fields(part)} if dataclasses.is_dataclass(part) else {}
    hints: dict[str, Any] = {}
    with suppress(NameError):
        hints = typing.get_type_hints(part if fields else part.__init__, include_extras=True)  # type: ignore[misc]
    found = {}
    for name, parameter in parameters(part).items():
        if isinstance(default := parameter.default, _PLAIN):
            about = fields[name].metadata if name in fields else {}
            found[name] = Declaration(
                default, about.get("meaning", ""), _adapter(hints.get(name), default, about)
            )
    return found


def _adapter(hint: Any, default: Any, about: Mapping[str, Any]) -> TypeAdapter:
    hint = hint or {bool: bool, str: str, float: float, int: int | float}.get(type(default), Any)
    config = ConfigDict(allow_inf_nan="meaning" not in about, arbitrary_types_allowed=True)
    return TypeAdapter(Annotated[hint, Field(**about.get("bounds", {}))], config=config)


class Settings(Mapping[str, Any]):
    """The values of one trial's settings, by key or by attribute."""

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"No part of this method declares the setting {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Settings do not change during a trial.")

    def build[T](self, role: str, part: Callable[..., T], *arguments: Any) -> T:
        """Call a part's constructor with the arguments, and with its own settings."""
        own = {
            name: self.get(f"{role}_{name}", self.get(name, d.default))
            for name, d in declarations(part).items()
        }
        return part(*arguments, **own)


def declare(parts: Iterable[tuple[str, Any]]) -> dict[str, Declaration]:
    """The settings of (role, part) pairs. A name that is taken gets the role before it."""
    found: dict[str, Declaration] = {}
    for role, part in parts:
        for name, declaration in declarations(part).items():
            is_taken = name in found or role == "critic_network"
            found[f"{role}_{name}" if is_taken else name] = declaration
    return found
