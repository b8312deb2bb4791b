"""Matching the trials that a sweep asks for with those that its folder already holds."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from rl_pareto.store import provenance
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder
from rl_pareto.store.migrations import is_undivided
from rl_pareto.store.records import PROCESSES, Part, Record
from rl_pareto.store.trials import Trial
from rl_pareto.user_code.sources import Digests, file_names


@dataclass
class Plan:
    records: list[Record]
    """Those asked for, with the code and the settings that their cells began with."""
    stored: dict[str, Trial]
    """The folder's trials, by their records' names."""
    accepted: list[tuple[list[Trial], Part, Digests]] = field(default_factory=list)
    """The edits to record as harmless."""
    notes: list[str] = field(default_factory=list)

    @property
    def to_do(self) -> list[Record]:
        done = {name for name, trial in self.stored.items() if trial.has_ended}
        return [record for record in self.records if record.name not in done]

    def steps_done(self, record: Record) -> int:
        return self.stored[record.name].progress.steps if record.name in self.stored else 0


def plan(records: list[Record], trials: list[Trial], accept_edit: bool) -> Plan:
    """Nothing is written: `--dry-run` plans too."""
    result = Plan(records, {trial.record.name: trial for trial in trials})
    uses = {(part, getattr(r, part)): now for r in records for part, now in r.code.items()}
    for (part, name), now in uses.items():
        own = [trial for trial in trials if getattr(trial.record, part) == name]
        if then := _original_code(result, own, part, now, accept_edit):
            result.records = [
                replace(
                    r, code=r.code | {part: then}, accepted_code=r.accepted_code | {part: [now]}
                )
                if getattr(r, part) == name
                else r
                for r in result.records
            ]
    _keep_settings(result, trials)
    return result


def settings_given(out: Folder) -> set[str]:
    """Those that trials of an earlier format were given, which accepted any, used or not."""
    records = (trial.record for trial in store.find_trials(out))
    return {key for record in records if is_undivided(record.settings) for key in record.overrides}


def _original_code(
    result: Plan, trials: list[Trial], part: Part, now: Digests, accept_edit: bool
) -> Digests | None:
    """The earlier code that today's stands for, if there is any."""
    trials = sorted(trials, key=lambda trial: trial.record.created)
    earlier = [trial for trial in trials if trial.record.code.get(part) != now]
    current = [trial for trial in trials if trial.record.code.get(part) == now]
    same = [trial for trial in earlier if not provenance.edits(trial.record, part, now)]
    if not earlier or (not same and any(trial.state == "finished" for trial in current)):
        return None
    latest = (same or earlier)[-1].record
    if changed := file_names(provenance.edits(latest, part, now)):
        if not accept_edit:
            result.notes.append(
                f"Edited since this folder's trials began: {changed}. New trials are trained "
                "beside the old. If the edit is harmless, run again with --accept-edit."
            )
            return None
        result.notes.append(f"The edit of {changed} is accepted as harmless.")
    then = latest.code[part]
    result.accepted.append(([t for t in earlier if t.record.code.get(part) == then], part, now))
    return then


def _keep_settings(result: Plan, trials: list[Trial]) -> None:
    """A cell keeps the defaults that it began with, so that an upgrade restarts nothing."""
    begun: dict[str, dict[str, Record]] = defaultdict(dict)
    for trial in trials:
        begun[_request(trial.record)][trial.record.cell] = trial.record
    asked = {record.cell: record for record in result.records}
    kept: dict[str, dict[str, Any]] = {}
    for cell, new in asked.items():
        rivals = begun[_request(new)]
        for old in () if cell in rivals else list(rivals.values()):
            if old.cell not in asked and _agrees(old, new):
                free = {k: v for k, v in new.settings.items() if k == PROCESSES}
                kept[cell] = rivals.pop(old.cell).settings | free
                break
    changed = {
        f"{key}={value}"
        for cell, settings in kept.items()
        for key, value in settings.items()
        if asked[cell].settings.get(key, value) != value
    }
    if changed:
        listed = ", ".join(sorted(changed))
        result.notes.append(f"Some trials keep the defaults that they began with: {listed}.")
    result.records = [replace(r, settings=kept.get(r.cell, r.settings)) for r in result.records]


def _agrees(old: Record, new: Record) -> bool:
    """Whether each has every setting that the user gave the other, and that can have an effect."""
    then, now = ({k: v for k, v in r.overrides.items() if k != PROCESSES} for r in (old, new))
    kept = all(new.settings.get(key, value) == value for key, value in then.items())
    return kept and now.items() <= old.settings.items()


def _request(r: Record) -> str:
    place = r.algorithm, r.env, r.engine, str(r.limits), r.total_steps
    return json.dumps([place, r.env_kwargs, r.start_from, r.code], sort_keys=True)


def prepare(out: Folder, record: Record, plan: Plan, start_policy: bytes | None) -> Trial:
    """The record's trial: created, or repaired and ready to go on."""
    trial = plan.stored.get(record.name) or store.create_trial(out, record)
    trial.repair()
    labels = {"algorithm_label": record.algorithm_label, "env_label": record.env_label}
    if (labelled := replace(trial.record, **labels)) != trial.record:  # type: ignore[arg-type]
        trial.write_record(labelled)
    if trial.has_ended:
        return trial
    repeatable = trial.record.repeatable and record.repeatable
    settings = trial.record.settings | {k: v for k, v in record.settings.items() if k == PROCESSES}
    latest = replace(trial.record, settings=settings, timeout=record.timeout, repeatable=repeatable)
    if not trial.folder.has(store.CHECKPOINT):
        latest = replace(latest, versions=record.versions)
    elif changed := changed_versions(trial, record):
        note = "Resumed with " + ", ".join(f"{n} {record.versions[n]}" for n in changed)
        warnings = list(dict.fromkeys([*trial.progress.warnings, note]))
        trial.write_progress(replace(trial.progress, warnings=warnings))
    if latest != trial.record:
        trial.write_record(latest)
    if start_policy and not record.is_rule:
        trial.folder.write(store.START_POLICY, start_policy)
    return trial


def changed_versions(trial: Trial, now: Record) -> list[str]:
    return [name for name, v in now.versions.items() if trial.record.versions.get(name) != v]
