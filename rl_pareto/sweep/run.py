"""Running a sweep: whatever its folder does not hold yet."""

from contextlib import suppress
from dataclasses import replace

from rich.console import Console

from rl_pareto.results import store, store_lease
from rl_pareto.results.store import Progress, Record, Trial
from rl_pareto.results.store_folder import Folder
from rl_pareto.sweep import cluster, table
from rl_pareto.sweep.grid import Grid, check_environments
from rl_pareto.sweep.tracking import Tracker, tracking_uri


def run_sweep(
    grid: Grid, out: Folder, console: Console, parallel: int | None = None
) -> list[Trial]:
    """Train the grid's unfinished trials, and return all of them as they end up."""
    _check(grid, out)
    tracker = Tracker(out, tracking_uri(grid.sweep.tracking_uri), console)
    # The claim ends first, so that the mirror's last look finds no trial running.
    with tracker, store_lease.claimed(out) as token:
        trials = [_prepare(out, record, grid.start_policy) for record in grid.records]
        _introduce(grid, out, trials, console)
        todo = [trial for trial in trials if trial.state != "finished"]
        trials.sort(key=lambda trial: store.table_order(trial.record))
        if todo:
            with table.Board(trials, console) as board:
                _train(todo, token, board, tracker, parallel)
        table.print_status(trials, console)
    return trials


def rehearse(grid: Grid, out: Folder, console: Console) -> None:
    """Make the checks of a run and show its trials, writing nothing."""
    _check(grid, out)
    console.print(table.plan_table(grid.records))
    finished = sum((out / record.name).has(store.RESULT) for record in grid.records)
    count = f"Trials of {grid.sweep.name}: {len(grid.records)}, {finished} already finished"
    console.print(f"{count}, in {out.location}", soft_wrap=True)


def _check(grid: Grid, out: Folder) -> None:
    cluster.check_lasting(out)
    tracking_uri(grid.sweep.tracking_uri)
    if out.has(store.RECORD):
        raise ValueError(f"{out.location} is one trial's folder: give --out the folder above it.")
    check_environments(grid.records)


def _prepare(out: Folder, record: Record, start_policy: bytes | None) -> Trial:
    trial = store.create_trial(out, record)
    if trial.state == "finished":
        return trial
    progress = replace(trial.progress, state="pending", error=None)
    if changed := _changed_versions(trial, record):
        if trial.folder.has(store.CHECKPOINT):
            note = "Resumed with " + ", ".join(f"{n} {record.versions[n]}" for n in changed)
            progress = replace(progress, warnings=list(dict.fromkeys([*progress.warnings, note])))
        else:
            trial.write_record(replace(trial.record, versions=record.versions))
    if progress != trial.progress:
        trial.write_progress(progress)
    if start_policy:
        trial.folder.write(store.START_POLICY, start_policy)
    return trial


def _introduce(grid: Grid, out: Folder, trials: list[Trial], console: Console) -> None:
    todo = [trial for trial in trials if trial.state != "finished"]
    resumed = sum(trial.progress.steps > 0 for trial in todo)
    finished = len(trials) - len(todo)
    counts = {"to start": len(todo) - resumed, "to resume": resumed, "already finished": finished}
    plan = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    console.print(f"Trials of {grid.sweep.name}: {plan}, in {out.location}", soft_wrap=True)
    ours = {record.name for record in grid.records}
    others = [name for name in out.folders() if "_seed" in name and name not in ours]
    if others:
        console.print(f"The folder's {len(others)} other trials stay as they are.")
    pairs = zip(trials, grid.records, strict=True)
    if changed := {name for trial, record in pairs for name in _changed_versions(trial, record)}:
        console.print(
            f"Changed since some trials began: {', '.join(sorted(changed))}. To train those "
            "afresh, choose another --out."
        )


def _changed_versions(trial: Trial, now: Record) -> list[str]:
    return [name for name, v in now.versions.items() if trial.record.versions.get(name) != v]


def _train(
    todo: list[Trial], token: str, board: table.Board, tracker: Tracker, parallel: int | None
) -> None:
    def listen(trial: Trial, progress: Progress) -> None:
        trial.progress, trial.state = progress, progress.state
        if progress.state == "failed":
            board.console.print(f"{trial.folder.name} failed: {progress.error}", soft_wrap=True)
            with suppress(OSError):  # The cause may be a full disk.
                trial.write_progress(progress)
        board.refresh()
        if progress.steps or progress.state == "failed":
            tracker.update(trial)

    with cluster.connected():
        from rl_pareto.sweep.tuning import run_trials

        run_trials(todo, token, listen, parallel)
