"""The result folders (docs/formats.md): JSON, CSV and plain arrays, never a pickle."""

import csv
import hashlib
import io
import json
import re
import unicodedata
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from rl_pareto.results import store_lease
from rl_pareto.results.policy import Policy
from rl_pareto.results.store_folder import Folder, Location

FORMAT_VERSION = 2
ADDED_SETTINGS = {"initial_drive": 0.0}
"""The settings that version 1 lacks, at the values with which it trained."""

RECORD = "trial.json"
PROGRESS = "progress.json"
RESULT = "result.json"
CURVES = "curves.csv"
CHECKPOINT = "checkpoint.npz"
POLICY = "policy.npz"
START_POLICY = "start.npz"
EVALUATIONS = "evaluations"
TRACEBACK = "error.txt"

State = Literal["pending", "running", "finished", "failed"]
Curves = dict[str, np.ndarray]
T = TypeVar("T")


@dataclass(frozen=True)
class Record:
    """What a trial is. Everything that bears on its numbers goes into its folder's name."""

    algorithm: str
    env: str
    engine: str
    cost_limit: float
    seed: int
    total_steps: int
    settings: dict[str, Any] = field(default_factory=dict)
    """Every setting, resolved."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """The settings that the user gave."""
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    start_from: str | None = None
    """The SHA-256 of the policy that training starts from."""
    sweep: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)
    """Tells this trial from a repeat of it in another folder."""

    @cached_property
    def cell(self) -> str:
        """A name shared by the trials that differ in their seed alone."""
        identity = [self.algorithm, self.env, self.engine, float(self.cost_limit), self.total_steps]
        settings = {k: v for k, v in self.settings.items() if (k, v) not in ADDED_SETTINGS.items()}
        identity += [settings, self.env_kwargs, self.start_from]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
        algorithm, env = (safe_name(n.rpartition(":")[2], 60) for n in (self.algorithm, self.env))
        return f"{algorithm}_{env}_limit{self.cost_limit:g}_{digest}"

    @property
    def name(self) -> str:
        return f"{self.cell}_seed{self.seed}"


@dataclass(frozen=True)
class Progress:
    """Where a trial stood at its last checkpoint."""

    state: State = "pending"
    steps: int = 0
    train_seconds: float = 0.0
    train_return: float | None = None
    """Of the latest iteration in which episodes ended, like `train_cost`."""
    train_cost: float | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    driver: str | None = None
    """The token of the run that is training it."""
    outcome: dict[str, Any] | None = None
    """A copy of the test's headline, since the whole result is slow to read."""


@dataclass
class Trial:
    """One trial's folder. `progress` and `result` are read once; open it again for news."""

    folder: Folder
    record: Record

    @property
    def path(self) -> str:
        return self.folder.location

    @cached_property
    def progress(self) -> Progress:
        return self._parse(Progress, self.folder, PROGRESS) or Progress()

    @cached_property
    def result(self) -> dict[str, Any] | None:
        """The final test's record. A trial is finished when it has one."""
        return self.folder.read_json(RESULT)

    @cached_property
    def state(self) -> State:
        if self.folder.has(RESULT):
            return "finished"
        if self.progress.state == "running":
            claim = store_lease.holder(self.folder.parent)
            return "running" if claim and claim["token"] == self.progress.driver else "pending"
        return "failed" if self.progress.state == "failed" else "pending"

    @property
    def outcome(self) -> dict[str, Any]:
        """The final test's `return`, `cost` and `verdict`; empty until the trial has finished."""
        if self.state != "finished":
            return {}
        with self._reading(RESULT):
            return self.progress.outcome or _headline(self.result or {})

    def summary(self) -> dict[str, Any]:
        """The trial's object in `status --json`."""
        record, progress = self.record, self.progress
        summary = {
            "algorithm": record.algorithm,
            "env": record.env,
            "cost_limit": record.cost_limit,
            "seed": record.seed,
            "state": self.state,
            "steps": progress.steps,
            "train_seconds": progress.train_seconds,
            "path": self.path,
            "engine": record.engine,
            "total_steps": record.total_steps,
            "overrides": record.overrides,
        }
        failure = {"error": progress.error} if self.state == "failed" else {}
        return summary | self.outcome | failure

    def curves(self) -> Curves:
        """Columns of float64, NaN where there is no value; empty before the first checkpoint."""
        with self._reading(CURVES):
            rows = list(csv.reader(io.StringIO((self.folder.read(CURVES) or b"").decode())))
            if not rows:
                return {}
            table = np.array([[float(cell or "nan") for cell in row] for row in rows[1:]])
            return dict(zip(rows[0], table.reshape(-1, len(rows[0])).T, strict=True))

    def policy(self, name: str = POLICY) -> Policy:
        data = self.folder.read(name)
        if data is None:
            why = "it was archived without one" if self.result else f"it is {self.state}"
            raise ValueError(f"The trial {self.path} has no policy: {why}.")
        with self._reading(name):
            return Policy.from_bytes(data)

    def checkpoint(self) -> dict[str, np.ndarray] | None:
        data = self.folder.read(CHECKPOINT)
        with self._reading(CHECKPOINT):
            return None if data is None else dict(np.load(io.BytesIO(data), allow_pickle=False))

    def evaluations(self) -> dict[str, dict[str, Any]]:
        folder = self.folder / EVALUATIONS
        names = [name for name in folder.files() if name.endswith(".json")]
        return {name.removesuffix(".json"): folder.read_json(name) for name in names}

    def write_evaluation(self, name: str, evaluation: Mapping[str, Any]) -> None:
        (self.folder / EVALUATIONS).write_json(f"{safe_name(name)}.json", evaluation)

    def write_record(self, record: Record) -> None:
        self.folder.write_json(RECORD, {"format_version": FORMAT_VERSION} | asdict(record))
        self.record = record

    def write_progress(self, progress: Progress) -> None:
        self.folder.write_json(PROGRESS, asdict(progress))
        self.progress = progress
        vars(self).pop("state", None)

    def write_curves(self, curves: Mapping[str, Iterable[float]]) -> None:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(curves)
        for row in zip(*curves.values(), strict=True):
            writer.writerow("" if x != x else repr(float(x)).removesuffix(".0") for x in row)
        self.folder.write(CURVES, text.getvalue().encode())

    def write_checkpoint(self, arrays: Mapping[str, np.ndarray]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        self.folder.write(CHECKPOINT, buffer.getvalue())

    def finish(self, policy: Policy | None, result: dict[str, Any]) -> None:
        """Store the chosen policy and its test, which has `return`, `cost` and `verdict`."""
        if policy is not None:
            self.folder.write(POLICY, policy.to_bytes())
        self.folder.write_json(RESULT, result)  # This marks the trial as finished.
        self.result = result
        done = replace(self.progress, state="finished", driver=None, outcome=_headline(result))
        self.write_progress(done)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, csv.Error) as error:
            raise ValueError(f"Cannot read {name} in {self.path}: {error}") from None

    @staticmethod
    def _parse(kind: Callable[..., T], folder: Folder, name: str) -> T | None:
        stored = folder.read_json(name)
        if stored is None:
            return None
        try:
            if stored.get("format_version", 0) > FORMAT_VERSION:
                raise ValueError(
                    f"{folder.location} is from a newer rl_pareto: upgrade to open it."
                )
            if stored.get("format_version") == 1:
                stored["settings"] = stored.get("settings", {}) | ADDED_SETTINGS
            return kind(**{f.name: stored[f.name] for f in fields(kind) if f.name in stored})  # type: ignore[arg-type]
        except (TypeError, AttributeError) as error:
            raise ValueError(f"{name} in {folder.location} is damaged: {error}") from None


def safe_name(text: str, limit: int = 200) -> str:
    """The text as one harmless component of a path."""
    name = re.sub(r"[^\w.=+-]+", "-", unicodedata.normalize("NFC", text)).strip(".-")
    return name.encode()[:limit].decode(errors="ignore") or "unnamed"


def create_trial(sweep: Location | Folder, record: Record) -> Trial:
    """The record's trial in a sweep's folder; one that is there already is left as it is."""
    folder = _folder(sweep) / record.name
    if trial := _open(folder):
        return trial
    trial = Trial(folder, record)
    trial.write_record(record)
    return trial


def open_trial(location: Location | Folder) -> Trial:
    """The trial in this folder. A sweep's folder will do if it holds just one."""
    trials = list_trials(location)
    if len(trials) > 1:
        raise ValueError(
            f"{_folder(location).location} holds {len(trials)} trials. Name one, such as "
            f"{trials[0].path}"
        )
    return trials[0]


def list_trials(location: Location | Folder) -> list[Trial]:
    """The trials of a sweep's folder, in the order of a table, or the one of a trial's folder."""
    folder = _folder(location)
    if trial := _open(folder):
        return [trial]
    children = [folder / name for name in folder.folders()]
    with ThreadPoolExecutor(16) as pool:  # An object store is slow to answer, not to read.
        trials = [t for t in (map if folder.is_local else pool.map)(_open, children) if t]
    if not trials:
        raise ValueError(f"There are no trials in {folder.location}: name a sweep's --out folder.")
    return sorted(trials, key=lambda trial: table_order(trial.record))


def table_order(record: Record) -> tuple[str, str, float, str, int]:
    return record.env, record.algorithm, record.cost_limit, record.cell, record.seed


def load_policy(trial_dir: Location) -> Policy:
    """The policy that a finished trial chose and tested."""
    return open_trial(trial_dir).policy()


def _headline(result: dict[str, Any]) -> dict[str, Any]:
    return {key: result[key] for key in ("return", "cost", "verdict")}


def _folder(location: Location | Folder) -> Folder:
    return location if isinstance(location, Folder) else Folder.at(location)


def _open(folder: Folder) -> Trial | None:
    record = Trial._parse(Record, folder, RECORD)
    return Trial(folder, record) if record else None
