"""`run` and `train`: whatever a sweep's folder does not hold yet, with the terminal told."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console

from rl_pareto.cli import terminal
from rl_pareto.cli.search import run_search
from rl_pareto.store import lease, provenance
from rl_pareto.store import trials as store
from rl_pareto.store.folder import Folder
from rl_pareto.store.trials import Record, Trial
from rl_pareto.sweep import cluster, estimate, resume
from rl_pareto.sweep.grid import Grid
from rl_pareto.sweep.resources import require_fit
from rl_pareto.sweep.search.study import studies
from rl_pareto.tracking.tracker import Tracker, tracking_uri


def run_sweep(
    grid: Grid,
    out: Folder,
    console: Console,
    parallel: int | None = None,
    accept_edit: bool = False,
) -> list[Trial]:
    """Train the grid's unfinished trials, and return all of them as they end up."""
    tracker = Tracker(out, tracking_uri(grid.sweep.tracking_uri, grid.sweep.name), console)
    _check(grid, out, console)
    out = out.patient()
    # The claim ends first, so that the mirror's last look finds no trial running.
    with tracker:
        if searches := studies(grid):
            with _room_for(grid, [r for study in searches for r in study.extremes()]):
                pass  # Its connection to a cluster must not outlast the check.
            grid = run_search(grid, searches, out, console, tracker, parallel, accept_edit)
        return _run_grid(grid, out, console, tracker, parallel, accept_edit)


def _run_grid(
    grid: Grid,
    out: Folder,
    console: Console,
    tracker: Tracker,
    parallel: int | None,
    accept_edit: bool,
) -> list[Trial]:
    with lease.claimed(out) as token:
        plan = resume.plan(grid.records, store.find_trials(out), accept_edit)
        with _room_for(grid, plan.to_do) as stack:
            for trials, part, code in plan.accepted:
                provenance.accept(trials, part, code)
            trials = [
                resume.prepare(out, record, plan, grid.start_policy) for record in plan.records
            ]
            _introduce(grid, out, plan, console)
            todo = [trial for trial in trials if trial.state != "finished"]
            trials.sort(key=lambda trial: store.table_order(trial.record))
            if todo:
                wants_gpu = any(grid.needs(trial.record).gpus for trial in todo)
                stack.enter_context(cluster.connected(int(wants_gpu and cluster.gpus())))
                with terminal.Board(trials, console) as board:
                    from rl_pareto.sweep.dispatch import run_trials

                    run_trials(todo, grid, token, board.listener(tracker.update), parallel)
        terminal.print_status(trials, console)
    return trials


def rehearse(
    grid: Grid, out: Folder, console: Console, parallel: int | None, accept_edit: bool
) -> None:
    """Make the checks of a run and show its trials, writing nothing."""
    tracking_uri(grid.sweep.tracking_uri, grid.sweep.name)
    _check(grid, out, console)
    plan = resume.plan(grid.records, store.find_trials(out), accept_edit)
    searches = studies(grid)
    with _room_for(grid, [*plan.to_do, *(r for study in searches for r in study.extremes())]):
        console.print(terminal.plan_table(plan.records))
        cores = cluster.capacity()[0] if plan.to_do else 1
    _introduce(grid, out, plan, console)
    work = [(r, 1 - plan.steps_done(r) / r.total_steps) for r in plan.to_do]
    for study in searches:
        trials = grid.sweep.search.trials if grid.sweep.search else 0
        console.print(f"First, {trials} trials search {', '.join(study.space)}.", soft_wrap=True)
        work += [(study.base, estimate.SEARCHED_SHARE)] * trials
    if work:
        console.print(terminal.outlook(*estimate.of(grid, work, cores, parallel)), soft_wrap=True)


def _check(grid: Grid, out: Folder, console: Console) -> None:
    cluster.check_lasting(out)
    if out.has(store.RECORD):
        raise ValueError(f"{out.location} is one trial's folder: give --out the folder above it.")
    for reason in dict.fromkeys(findings.unrepeatable for findings in grid.findings.values()):
        if reason:
            console.print(f"Warning: {reason}", soft_wrap=True)


@contextmanager
def _room_for(grid: Grid, records: list[Record]) -> Iterator[ExitStack]:
    """Refuse a trial that Tune could never place. A cluster stays connected for the block."""
    with ExitStack() as stack:
        if cells := {record.cell: record for record in records}:
            if cluster.address():
                stack.enter_context(cluster.connected())
            room = *cluster.capacity(), "the cluster" if cluster.address() else "this machine"
            for record in cells.values():
                require_fit(needs := grid.needs(record), *room)
                if needs.gpus and needs.gpus > cluster.gpus():
                    raise ValueError(f"Too few GPUs on {room[2]}: lower num_gpus_per_learner.")
        yield stack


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
    if changed := {
        name for trial, record in begun for name in resume.changed_versions(trial, record)
    }:
        lines.append(
            f"Changed since some trials began: {', '.join(sorted(changed))}. To train those "
            "afresh, choose another --out."
        )
    console.print(*lines, sep="\n", soft_wrap=True)
