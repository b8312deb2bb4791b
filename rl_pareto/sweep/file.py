"""Reading a sweep file, as people type it, into a checked `Sweep`."""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    SecretStr,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rl_pareto.algorithms.resolve import built_in_settings
from rl_pareto.constraints import Limits
from rl_pareto.names import ALIASES, did_you_mean
from rl_pareto.user_code.watchdog import TIMEOUT

MAX_BYTES = 100_000
MAX_VALUES = 100_000
"""YAML's aliases can make a short file stand for any number of values."""
MAX_STEPS = 10**11
MOST_SEARCH_TRIALS = 1000

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    if isinstance(value, str) and ", " in value:
        raise ValueError(f"write several values in brackets: [{value}]")
    return value if isinstance(value, list) else [value]


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _count(value: Any) -> Any:
    """10M, 500k, 1e7 and 10,000,000 as whole numbers."""
    if not isinstance(value, str):
        return _not_bool(value)
    number = r"(?:[1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+)(?:\.\d+)?(?:e\+?\d\d?)?"
    match = re.fullmatch(rf"({number})\s?([kmb]?)", value.strip().lower())
    if not match or ("," in match[1] and match[2]):  # 1,500M is 1.5M in much of the world.
        raise ValueError(f"{value!r} is not a number of steps such as 10M, 500k or 1e7")
    return Decimal(re.sub("[,_ ]", "", match[1])) * 1000 ** " kmb".index(match[2] or " ")


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | datetime.date) else value


def _folded(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Axis = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]
Values = Annotated[dict[str, JsonValue], BeforeValidator(lambda v: {} if v is None else v)]


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True, str_strip_whitespace=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, str):  # A bare name stands for the section's first key.
            return {next(iter(cls.model_fields)): value}
        for key in value if isinstance(value, dict) else ():
            if key in built_in_settings() and key not in cls.model_fields:
                raise ValueError(f"{key!r} is a setting: put it under 'settings'.")
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}.{did_you_mean(str(key), cls.model_fields)}")
        return value


def _spelling(name: str) -> str:
    name = name.strip() if ":" in name else name.strip().lower()
    return ALIASES.get(name, name)


Label = Annotated[str, BeforeValidator(_text), Field(min_length=1, max_length=60)] | None


class AlgorithmEntry(_Section):
    name: Annotated[str, AfterValidator(_spelling)]
    label: Label = None
    settings: Values = {}


class EnvEntry(_Section):
    id: str
    label: Label = None
    kwargs: Values = {}


class Search(_Section):
    trials: Annotated[int, BeforeValidator(_not_bool), Field(ge=1, le=MOST_SEARCH_TRIALS)] = 30
    space: Values = {}


def _search(value: Any) -> Any:
    """`search:` alone, or with a number of trials."""
    return {} if value is None else {"trials": value} if isinstance(value, int) else value


class Sweep(_Section):
    name: Annotated[str, BeforeValidator(_text), Field(min_length=1, max_length=200)]
    algorithms: Axis[AlgorithmEntry]
    envs: Axis[EnvEntry]
    cost_limits: Axis[Annotated[Any, AfterValidator(lambda value: Limits.of(value).to_json())]] = [
        25.0
    ]
    seeds: Axis[Annotated[int, BeforeValidator(_not_bool), Field(ge=0, lt=2**32)]] = [0]
    steps: Axis[Annotated[int, BeforeValidator(_count), Field(gt=0, le=MAX_STEPS)]] = [10_000_000]
    engine: Axis[
        Annotated[Literal["fast", "reference", "gymnasium"] | None, BeforeValidator(_folded)]
    ] = [None]
    settings: Values = {}
    env_kwargs: Values = {}
    start_from: str | None = None
    search: Annotated[Search | None, BeforeValidator(_search)] = None
    timeout: Annotated[float, BeforeValidator(_not_bool), Field(ge=1)] = TIMEOUT
    tracking_uri: SecretStr | None = None
    _changes: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def start_rule(self) -> str | None:
        """`start_from`, if it names a function and not a folder."""
        name = (self.start_from or "").strip()
        return name if re.fullmatch(r"[\w.]+:[\w.]+", name) and not Path(name).exists() else None

    @property
    def changes(self) -> dict[str, Any]:
        """The settings given with `--set`, which win over an algorithm's own."""
        return self._changes


def examples() -> dict[str, Path]:
    """The sweeps that come with the package: inside it in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "experiments"
    folder = folder if folder.is_dir() else package.parent / "experiments"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_sweep(source: str, changes: Sequence[str] = ()) -> Sweep:
    """The sweep in a file, or the example of that name, with `KEY=VALUE` changes."""
    path = Path(source).expanduser()
    if path.is_dir() or not path.exists():
        known = examples()
        example = source.removeprefix("experiments/").removesuffix(".yaml")
        if example not in known:
            raise ValueError(f"There is no file {source}. The examples are: {', '.join(known)}.")
        path = known[example]
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"{source}: a sweep file may have at most {MAX_BYTES:,} bytes.")
    values = _parse(data, source)
    if not isinstance(values, dict):
        raise ValueError(f"{source}: expected lines such as 'algorithms: [control]'.")
    return make_sweep({"name": path.stem} | values, changes, source)


def make_sweep(values: dict[str, Any], changes: Sequence[str], source: str) -> Sweep:
    """Check a sweep's keys and values."""
    values, settings = dict(values), {}
    for change in changes:
        key, equals, text = (part.strip() for part in change.partition("="))
        if not equals:
            raise ValueError("--set takes KEY=VALUE, such as --set seeds=[0,1,2].")
        name = key.removeprefix("settings.")
        if key in Sweep.model_fields:
            values[key] = _parse(text, f"--set {key}")
        else:
            settings[name] = _parse(text, f"--set {key}")
    try:
        sweep = Sweep.model_validate(values)
    except ValidationError as error:
        raise ValueError(f"{source}: {explain(error)}") from None
    sweep.changes.update(settings)
    return sweep


def explain(error: ValidationError) -> str:
    """Pydantic's complaints by key, without the input, which may hold a password."""
    lines = []
    for problem in error.errors()[:5]:
        where = " ".join(f"#{p + 1}" if isinstance(p, int) else p for p in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {message}" if where else message)
    return "\n".join(lines)


def _parse(text: bytes | str, source: str) -> Any:
    try:
        values = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        # The parser's own message quotes the file, which may hold a password.
        problem = str(error.problem)
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0]
        if "'\\t'" in problem:
            problem = "YAML is indented with spaces, not tabs"
        elif "got '{'" in problem:
            problem += '. Between brackets, put "${NAME}" in quotes'
        elif b"\xc2\xa0" in (text if isinstance(text, bytes) else text.encode()):
            problem += ". The text has no-break spaces: replace them with plain ones"
        line = (error.problem_mark or error.context_mark).line + 1
        raise ValueError(f"{source}, line {line}: {problem}.") from None
    except RecursionError:
        raise ValueError(f"{source} is nested too deeply.") from None
    except (YAMLError, ValueError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"{source} is not YAML saved as UTF-8: {reason}") from None

    queue: list[tuple[Any, Any]] = [("the value", values)]
    for key, value in queue:
        if len(queue) > MAX_VALUES:
            raise ValueError(f"{source} holds more than {MAX_VALUES:,} values.")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"{source}: {key} must be a finite number, not {value}.")
        if isinstance(value, dict):
            queue.extend(value.items())
        elif isinstance(value, list | tuple):
            queue.extend((key, item) for item in value)
    return values
