"""Running a sweep: whatever its folder does not hold yet."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from rich.console import Console

from rl_pareto.results import provenance, store, store_lease
from rl_pareto.results.store import Progress, Record, Trial
from rl_pareto.results.store_folder import Folder
from rl_pareto.sweep import cluster, resume, table
from rl_pareto.sweep.grid import Grid
from rl_pareto.sweep.resources import require_fit
from rl_pareto.sweep.tracking import Tracker, tracking_uri


def run_sweep(
    grid: Grid,
    out: Folder,
    console: Console,
    parallel: int | None = None,
    accept_edit: bool = False,
) -> list[Trial]:
    """Train the grid's unfinished trials, and return all of them as they end up."""
    tracker = Tracker(out, tracking_uri(grid.sweep), console)
    _check(grid, out, console)
    out = out.patient()
    # The claim ends first, so that the mirror's last look finds no trial running.
    with tracker, store_lease.claimed(out) as token:
        plan = resume.plan(grid.records, store.find_trials(out), accept_edit)
        with _room_for(grid, plan) as stack:
            for trials, part, code in plan.accepted:
                provenance.accept(trials, part, code)
            trials = [_prepare(out, record, plan, grid.start_policy) for record in plan.records]
            _introduce(grid, out, plan, console)
            todo = [trial for trial in trials if trial.state != "finished"]
            trials.sort(key=lambda trial: store.table_order(trial.record))
            if todo:
                stack.enter_context(cluster.connected())
                with table.Board(trials, console) as board:
                    _train(grid, todo, token, board, tracker, parallel)
        table.print_status(trials, console)
    return trials


def rehearse(grid: Grid, out: Folder, console: Console, accept_edit: bool = False) -> None:
    """Make the checks of a run and show its trials, writing nothing."""
    tracking_uri(grid.sweep)
    _check(grid, out, console)
    plan = resume.plan(grid.records, store.find_trials(out), accept_edit)
    with _room_for(grid, plan):
        console.print(table.plan_table(plan.records))
    _introduce(grid, out, plan, console)


def _check(grid: Grid, out: Folder, console: Console) -> None:
    cluster.check_lasting(out)
    if out.has(store.RECORD):
        raise ValueError(f"{out.location} is one trial's folder: give --out the folder above it.")
    for reason in dict.fromkeys(findings.unrepeatable for findings in grid.findings.values()):
        if reason:
            console.print(f"Warning: {reason}", soft_wrap=True)


@contextmanager
def _room_for(grid: Grid, plan: resume.Plan) -> Iterator[ExitStack]:
    """Refuse a trial that Tune could never place. A cluster stays connected for the block."""
    with ExitStack() as stack:
        if cells := {record.cell: record for record in plan.records if not plan.is_done(record)}:
            if cluster.address():
                stack.enter_context(cluster.connected())
            room = *cluster.capacity(), "the cluster" if cluster.address() else "this machine"
            for record in cells.values():
                require_fit(grid.needs(record), *room)
        yield stack


def _prepare(out: Folder, record: Record, plan: resume.Plan, start_policy: bytes | None) -> Trial:
    trial = plan.stored.get(record.name) or store.create_trial(out, record)
    trial.repair()
    if trial.state == "finished":
        return trial
    repeatable = trial.record.repeatable and record.repeatable
    latest = replace(trial.record, timeout=record.timeout, repeatable=repeatable)
    if not trial.folder.has(store.CHECKPOINT):
        latest = replace(latest, versions=record.versions)
    elif changed := _changed_versions(trial, record):
        note = "Resumed with " + ", ".join(f"{n} {record.versions[n]}" for n in changed)
        warnings = list(dict.fromkeys([*trial.progress.warnings, note]))
        trial.write_progress(replace(trial.progress, warnings=warnings))
    if latest != trial.record:
        trial.write_record(latest)
    if start_policy:
        trial.folder.write(store.START_POLICY, start_policy)
    return trial


def _introduce(grid: Grid, out: Folder, plan: resume.Plan, console: Console) -> None:
    begun = [(plan.stored[r.name], r) for r in plan.records if r.name in plan.stored]
    finished = sum(trial.state == "finished" for trial, _ in begun)
    resumed = sum(trial.state != "finished" and trial.progress.steps > 0 for trial, _ in begun)
    new = len(plan.records) - finished - resumed
    counts = {"to start": new, "to resume": resumed, "already finished": finished}
    summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    lines = [f"Trials of {grid.sweep.name}: {summary}, in {out.location}", *plan.notes]
    if others := len(plan.stored) - len(begun):
        lines.append(f"The folder's {others} other trials stay as they are.")
    if changed := {name for trial, record in begun for name in _changed_versions(trial, record)}:
        lines.append(
            f"Changed since some trials began: {', '.join(sorted(changed))}. To train those "
            "afresh, choose another --out."
        )
    console.print(*lines, sep="\n", soft_wrap=True)


def _changed_versions(trial: Trial, now: Record) -> list[str]:
    return [name for name, v in now.versions.items() if trial.record.versions.get(name) != v]


def _train(
    grid: Grid,
    todo: list[Trial],
    token: str,
    board: table.Board,
    tracker: Tracker,
    parallel: int | None,
) -> None:
    from rl_pareto.sweep.tuning import run_trials

    def listen(trial: Trial, progress: Progress) -> None:
        trial.refresh(progress)
        if progress.state == "failed":
            board.console.print(f"{trial.folder.name} failed: {progress.error}", soft_wrap=True)
            with suppress(OSError):  # The cause may be a full disk.
                trial.write_progress(progress)
        board.refresh()
        if progress.steps or progress.state == "failed":
            tracker.update(trial)

    run_trials(todo, grid, token, listen, parallel)
