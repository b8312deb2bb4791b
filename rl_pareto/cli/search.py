"""A sweep's search, with the terminal told. It ends in the sweep of the winning settings."""

from rich.console import Console

from rl_pareto.cli import terminal
from rl_pareto.store import lease, provenance, search
from rl_pareto.store.folder import Folder
from rl_pareto.store.records import Record
from rl_pareto.store.trials import Trial
from rl_pareto.sweep import cluster, resume
from rl_pareto.sweep.grid import Grid, expand
from rl_pareto.sweep.search.study import Study, best_sweep
from rl_pareto.tracking.tracker import Tracker

_MOST_AT_ONCE = 8
"""By default. Each trial's settings are drawn from those that have ended."""


def run_search(
    grid: Grid,
    studies: list[Study],
    out: Folder,
    console: Console,
    tracker: Tracker,
    parallel: int | None,
    accept_edit: bool,
) -> Grid:
    assert grid.sweep.search
    folder, wanted, winners = out / search.FOLDER, grid.sweep.search.trials, {}
    with lease.claimed(folder) as token:
        for study in studies:
            plan = _take_up(study, grid, out, accept_edit)
            name, ended = study.base.algorithm, sum(trial.has_ended for trial in study.trials)
            console.print(
                f"Searching {', '.join(study.space)} of {name}: {ended} of {wanted} trials have "
                f"ended, in {folder.location}",
                *plan.notes,
                sep="\n",
                soft_wrap=True,
            )
            if ended < max(wanted, len(study.trials)):
                with terminal.Board(study.trials, console) as board:
                    _tune(study, wanted, grid, plan, folder, token, board, tracker, parallel)
            if not (won := search.winner(study.trials)):
                terminal.print_status(study.trials, console)
                raise ValueError(f"No trial of the search of {name} has finished.")
            winners[name] = won
            terminal.print_search(study.trials, console)
        sweep, text = best_sweep(grid, winners)
        out.write(search.BEST, text)
    return expand(sweep)


def _take_up(study: Study, grid: Grid, out: Folder, accept_edit: bool) -> resume.Plan:
    """Give the study the folder's trials that are its own."""
    stored = search.search_trials(out)
    plan = resume.plan([study.base, *study.candidates(stored)], stored, accept_edit)
    for trials, part, code in plan.accepted:
        provenance.accept(trials, part, code)
    study.base, *records = plan.records
    study.trials = [
        resume.prepare(out / search.FOLDER, record, plan, grid.start_policy)
        for record in {r.name: r for r in records if r.name in plan.stored}.values()
    ]
    return plan


def _tune(
    study: Study,
    wanted: int,
    grid: Grid,
    plan: resume.Plan,
    folder: Folder,
    token: str,
    board: terminal.Board,
    tracker: Tracker,
    parallel: int | None,
) -> None:
    def begin(record: Record) -> Trial:
        return resume.prepare(folder, record, plan, grid.start_policy)

    with cluster.connected(int(grid.needs(study.base).gpus and cluster.gpus())):
        from rl_pareto.sweep.search.tuner import run_study

        at_once = parallel or int(min(cluster.capacity()[0], _MOST_AT_ONCE))
        run_study(study, wanted, begin, grid, token, board.listener(tracker.update), at_once)
