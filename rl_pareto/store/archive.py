"""Small summaries of finished trials, fit for version control, that give the same report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rl_pareto.store import search
from rl_pareto.store import trials as store
from rl_pareto.store.curves import thin
from rl_pareto.store.folder import Folder, Location
from rl_pareto.store.labels import group

_OVER = ("finished", "failed", "stopped")
_BULK = ("per_episode", "validation")


def distinct_trials(dirs: Sequence[Location]) -> list[store.Trial]:
    """Every trial once: of copies in several folders, the one that has got furthest."""
    if not dirs:
        raise ValueError("Name at least one folder of results.")
    trials = [trial for folder in dirs for trial in store.list_trials(folder)]

    def progress(trial: store.Trial) -> tuple[bool, int, int]:
        episodes = sum(evaluation["episodes"] for evaluation in trial.evaluations().values())
        return trial.result is not None, episodes, trial.progress.steps

    copies = group(trials, lambda trial: trial.record.name).values()
    return [max(same, key=progress) if len(same) > 1 else same[0] for same in copies]


def archive(
    dirs: Sequence[Location],
    out: Location,
    *,
    policies: bool = False,
    columns: Sequence[str] = (),
) -> list[store.Trial]:
    """Copy each trial that has ended, without its checkpoint, episodes or detailed curves.

    Failed trials are copied too: without them, a rebuilt report would show only the survivors.

    Args:
        policies: keep the policies too.
        columns: columns of the curves to keep, besides those that a report draws.
    """
    trials = [trial for trial in distinct_trials(dirs) if trial.state in _OVER]
    searched = [t for d in dirs for t in search.search_trials(Folder.at(d)) if t.state in _OVER]
    if searched:
        folders = {trial.folder.parent.location: None for trial in searched}
        archive(list(folders), (Folder.at(out) / search.FOLDER).location)
    if not trials:
        raise ValueError("No trial has finished, so there is nothing to archive.")
    for trial in trials:
        target = Folder.at(out) / trial.record.name
        is_full = target == trial.folder or store.CHECKPOINT in target.files()
        if is_full or "per_episode" in (target.read_json(store.RESULT) or {}):
            raise ValueError(f"{target.location} holds a full trial: archive to another folder.")
    copies = []
    for trial in trials:
        copy = store.create_trial(out, trial.record)
        copies.append(copy)
        if copy.result and not trial.result:
            continue
        if copy.record.id != trial.record.id:  # Another run of the same trial: keep none of it.
            for name in copy.evaluations():
                (copy.folder / store.EVALUATIONS).delete(f"{name}.json")
            for name in (store.RESULT, store.POLICY, store.CURVES):
                copy.folder.delete(name)
        copy.write_record(trial.record)
        if curves := thin(trial.curves(), trial.record.total_steps, columns):
            copy.write_curves(curves)
        kept = copy.evaluations()
        for name, evaluation in trial.evaluations().items():
            if "per_episode" not in kept.get(name, {}):  # Else it was played in the archive.
                copy.write_evaluation(name, _scores_only(evaluation))
        copy.write_progress(replace(trial.progress, state=trial.state, error=trial.error))
        if trial.result:
            has_policy = policies and "rule" not in trial.result
            copy.finish(trial.policy() if has_policy else None, _scores_only(trial.result))
    return copies


def _scores_only(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in _BULK}
