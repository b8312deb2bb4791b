"""The result folders (docs/formats.md): JSON, CSV and plain arrays, never a pickle."""

import csv
import io
import json
import logging
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from rl_pareto.policy.policy import Policy
from rl_pareto.policy.rule import Rule
from rl_pareto.store import lease, migrations
from rl_pareto.store.folder import DamagedFileError, Folder, Location
from rl_pareto.store.records import Progress, Record, State, safe_name

FORMAT_VERSION = 3

RECORD = "trial.json"
PROGRESS = "progress.json"
RESULT = "result.json"
CURVES = "curves.csv"
CHECKPOINT = "checkpoint.npz"
REPLAY = "replay"
POLICY = "policy.npz"
START_POLICY = "start.npz"
EVALUATIONS = "evaluations"
TRACEBACK = "error.txt"

Curves = dict[str, np.ndarray]

_HEADLINE = ("return", "cost", "verdict")
_SHOWN = ("name", "kind", "limit", "chance", "cvar", "value", "interval", "verdict")
_log = logging.getLogger(__name__)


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
        with suppress(DamagedFileError):
            if progress := self.folder.parse(
                PROGRESS, lambda data: _build(Progress, _object(data))
            ):
                return progress
        return Progress(steps=int(self.curves().get("steps", [0])[-1]))

    @property
    def result(self) -> dict[str, Any] | None:
        """The final test's record. A trial is finished when it has one."""
        return self._ending[0]

    @property
    def error(self) -> str | None:
        return self.progress.error or self._ending[1]

    @cached_property
    def _ending(self) -> tuple[dict[str, Any] | None, str | None]:
        """The result, or what is wrong with it or with its policy."""
        try:
            result = self.folder.parse(RESULT, lambda data: _object(data, *_HEADLINE))
            is_trained = result and "rule" not in result
            if (
                is_trained
                and not self.folder.parse(POLICY, _arrays)
                and self.folder.has(CHECKPOINT)
            ):
                raise DamagedFileError(f"{POLICY} in {self.path} is missing")
        except DamagedFileError as error:
            return None, f"{error}. Run the sweep again to rebuild it."
        return result and migrations.upgraded_score(result, self.record.cost_limit), None

    @cached_property
    def state(self) -> State:
        if self.result:
            return "finished"
        if self.progress.state == "stopped":
            return "stopped"
        if self.progress.state == "running":
            claim = lease.holder(self.folder.parent)
            if claim and claim["token"] == self.progress.driver:
                return "running"
        return "failed" if self.progress.state == "failed" or self._ending[1] else "pending"

    @property
    def has_ended(self) -> bool:
        """Whether there is nothing more to do for it. One that failed is tried again."""
        return self.state in ("finished", "stopped")

    @property
    def outcome(self) -> dict[str, Any]:
        """The final test's scores and verdicts; empty until the trial has finished."""
        if not self.result:
            return {}
        constraints = [
            {key: value for key, value in own.items() if key in _SHOWN}
            for own in self.result["constraints"]
        ]
        scores = {key: self.result[key] for key in (*_HEADLINE, "rule") if key in self.result}
        return scores | {"constraints": constraints}

    @property
    def warnings(self) -> list[str]:
        advice = (self.result or {}).get("advice")
        return [*self.progress.warnings, *filter(None, [advice])]

    def refresh(self, progress: Progress) -> None:
        """Take in news from the process that is training it."""
        self.progress, self.state = progress, progress.state
        if progress.state == "finished":
            vars(self).pop("_ending", None)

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
        failure = {"error": self.error} if self.state == "failed" else {}
        return summary | self.outcome | failure

    def curves(self) -> Curves:
        """Columns of float64, NaN where there is no value; empty before the first checkpoint."""
        try:
            return self.folder.parse(CURVES, _table) or {}
        except DamagedFileError as error:
            _log.warning("%s", error)
        with suppress(DamagedFileError):
            if saved := self.checkpoint():
                return dict(zip(saved["columns"].tolist(), saved["rows"].T, strict=True))
        return {}

    def tested(self) -> Policy | Rule:
        """What its result is the test of."""
        rule = (self.result or {}).get("rule")
        return Rule(rule, self.record.env_spec()) if rule else self.policy()

    def policy(self, name: str = POLICY) -> Policy:
        if name == POLICY and (rule := (self.result or {}).get("rule")):
            raise ValueError(f"The result of {self.path} is the rule {rule}: use that function.")
        arrays = self.folder.parse(name, _arrays)
        if arrays is None:
            why = "it was archived without one" if self.result else f"it is {self.state}"
            raise ValueError(f"The trial {self.path} has no policy: {why}.")
        return Policy.from_arrays(arrays)

    def checkpoint(self) -> dict[str, np.ndarray] | None:
        return self.folder.parse(CHECKPOINT, _arrays)

    def replay_blocks(self, checkpoint: Mapping[str, Any]) -> Iterator[tuple[int, np.ndarray]]:
        """The parts of a replay buffer that go with a checkpoint, read one by one."""
        for number in checkpoint.get(REPLAY, ()):
            if not (block := (self.folder / REPLAY).parse(f"{number}.npz", _arrays)):
                raise DamagedFileError(f"{REPLAY}/{number}.npz in {self.path} is missing")
            yield int(number), block["rows"]

    def evaluations(self) -> dict[str, dict[str, Any]]:
        folder, found = self.folder / EVALUATIONS, {}
        for name in (name for name in folder.files() if name.endswith(".json")):
            try:
                score = folder.parse(name, _object) or {}
                found[name[:-5]] = migrations.upgraded_score(score, self.record.cost_limit)
            except DamagedFileError as error:
                _log.warning("%s. `rl-pareto evaluate` plays it again.", error)
        return found

    def repair(self) -> None:
        """Rebuild damaged summaries, and set aside whatever training would trip over."""
        if self._ending[1]:
            self.folder.set_aside(RESULT)
            self.folder.set_aside(POLICY)
            del self._ending
        try:
            self.folder.parse(CURVES, _table)
        except DamagedFileError:
            if curves := self.curves():
                self.write_curves(curves)
        progress = self.progress
        if progress.state == "stopped":
            return
        if not self.result:
            progress = replace(progress, state="pending", error=None)
            try:
                deque(self.replay_blocks(self.checkpoint() or {}), maxlen=0)
            except DamagedFileError:
                self.folder.set_aside(CHECKPOINT)
                progress = Progress(warnings=["Its checkpoint was damaged, so it started again."])
        elif progress.state != "finished":
            with suppress(DamagedFileError):
                seconds = (self.checkpoint() or {}).get("seconds", [progress.train_seconds])
                progress = replace(progress, train_seconds=round(float(np.sum(seconds)), 3))
            progress = replace(progress, state="finished", driver=None)
        if progress != self.progress:
            self.write_progress(progress)
        vars(self).pop("state", None)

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

    def write_checkpoint(
        self, arrays: Mapping[str, Any], blocks: Mapping[int, np.ndarray | None] | None = None
    ) -> None:
        """`blocks` are those of a replay buffer, with None for each that is stored already."""
        if blocks is None:
            return self.folder.write(CHECKPOINT, _npz(arrays))
        folder = self.folder / REPLAY
        for number, rows in blocks.items():
            if rows is not None:
                folder.write(f"{number}.npz", _npz({"rows": rows}))
        self.folder.write(CHECKPOINT, _npz({**arrays, REPLAY: np.array([*blocks], int)}))
        for name in set(folder.files()) - {f"{number}.npz" for number in blocks}:
            folder.delete(name)

    def finish(self, policy: Policy | None, result: dict[str, Any]) -> None:
        """Store the chosen policy and its test, which has `return`, `cost` and `verdict`."""
        if policy is not None:
            self.folder.write(POLICY, policy.to_bytes())
        self.folder.write_json(RESULT, result)  # This marks the trial as finished.
        self._ending = migrations.upgraded_score(result, self.record.cost_limit), None
        self.write_progress(replace(self.progress, state="finished", driver=None))


def _object(data: bytes, *keys: str) -> dict[str, Any]:
    value = json.loads(data)
    if not isinstance(value, dict) or not value.keys() >= set(keys):
        raise ValueError("it does not hold what it should")
    return value


def _build[T: (Record, Progress)](kind: type[T], stored: dict[str, Any]) -> T:
    return kind(**{f.name: stored[f.name] for f in fields(kind) if f.name in stored})


def _table(data: bytes) -> Curves:
    if not data.endswith(b"\n"):
        raise ValueError("it is cut short")
    try:
        header, *rows = csv.reader(io.StringIO(data.decode()))
    except csv.Error as error:
        raise ValueError(error) from None
    table = np.array([[float(cell or "nan") for cell in row] for row in rows])
    return dict(zip(header, table.reshape(-1, len(header)).T, strict=True))


def _npz(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _arrays(data: bytes) -> dict[str, np.ndarray]:
    try:
        return dict(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False))
    except (EOFError, NotImplementedError, zipfile.BadZipFile) as error:
        raise ValueError(error) from None


def create_trial(sweep: Location | Folder, record: Record) -> Trial:
    """The record's trial in a sweep's folder; one that is there already is left as it is."""
    folder = _folder(sweep) / record.name
    with suppress(DamagedFileError):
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
    trials = find_trials(folder)
    if not trials:
        raise ValueError(f"There are no trials in {folder.location}: name a sweep's --out folder.")
    return sorted(trials, key=lambda trial: table_order(trial.record))


def find_trials(sweep: Folder) -> list[Trial]:
    """Those in a sweep's folder, if any. One whose record is damaged is named, and left out."""

    def read(name: str) -> Trial | None:
        try:
            trial = _open(sweep / name)
        except DamagedFileError as error:
            _log.warning("%s. Run the sweep again to rebuild it.", error)
            return None
        if trial and not sweep.is_local:
            _ = trial.state
        return trial

    with ThreadPoolExecutor(16) as pool:  # An object store is slow to answer, not to read.
        return [t for t in (map if sweep.is_local else pool.map)(read, sweep.folders()) if t]


def table_order(record: Record) -> tuple[Any, ...]:
    return record.env, record.algorithm, record.limits.sort_key, record.cell, record.seed


def load_policy(trial_dir: Location) -> Policy | Rule:
    """The policy that a finished trial chose and tested; or the rule, if that is its result."""
    return open_trial(trial_dir).tested()


def _folder(location: Location | Folder) -> Folder:
    return location if isinstance(location, Folder) else Folder.at(location)


def _open(folder: Folder) -> Trial | None:
    stored = folder.parse(RECORD, _object)
    if stored is None:
        return None
    try:
        if stored.get("format_version", 0) > FORMAT_VERSION:
            raise ValueError(f"{folder.location} is from a newer rl_pareto: upgrade to open it.")
        stored = migrations.upgraded_record(stored, lambda: folder.modified(RECORD))
        return Trial(folder, _build(Record, stored))
    except (KeyError, TypeError, AttributeError) as error:
        raise DamagedFileError(f"{RECORD} in {folder.location} is damaged: {error!r}") from None
