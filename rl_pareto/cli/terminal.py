"""The table of trials that `run` keeps up to date and `status` prints."""

import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from types import TracebackType
from typing import Any, Self

import numpy as np
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rl_pareto.constraints import Limits
from rl_pareto.store import search
from rl_pareto.store.labels import group, show, variants
from rl_pareto.store.trials import Progress, Record, Trial
from rl_pareto.sweep import cluster

LOG_SECONDS = 30.0
"""How often a log, which cannot be redrawn, gets the table."""

_STYLES = {"feasible": "green", "infeasible": "red", "undecided": "yellow", "failed": "bold red"}
_STATES = ("finished", "stopped", "running", "pending", "failed")


def printable(text: str) -> str:
    """With control characters spelt out, so that a terminal shows them and does not obey them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


class _PlainConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:  # type: ignore[override]
        return super().render_str(printable(text), **options)


def make_console(*, stderr: bool = False) -> Console:
    """Users' text is never read as markup, and a log's lines are never cut short."""
    console = _PlainConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 250
    return console


def plan_table(records: list[Record]) -> Table:
    """One row per cell of a sweep that has not run."""
    table = make_table("algorithm", "env", "engine", "limit", "steps", "seeds", "settings")
    cells: dict[str, list[Record]] = {}
    for record in records:
        cells.setdefault(record.cell, []).append(record)
    for cell in cells.values():
        r = cell[0]
        given = r.overrides | {f"env.{key}": value for key, value in r.env_kwargs.items()}
        table.add_row(
            *(r.algorithm, r.env, r.engine, str(r.limits), _count(r.total_steps)),
            " ".join(str(record.seed) for record in cell),
            " ".join(f"{key}={value}" for key, value in given.items()),
        )
    return table


def status_table(trials: list[Trial], labels: dict[str, str]) -> Table:
    """Return and cost are the latest in training until the trial finishes, then the test's."""
    table = make_table("algorithm", "env", "seed", "steps", "return", "cost/limit", "state")
    for trial in trials:
        record, progress, result = trial.record, trial.progress, trial.outcome
        score, cost, state = progress.train_return, progress.train_cost, str(trial.state)
        steps = f"{_count(progress.steps)}/{_count(record.total_steps)}"
        if result:
            score, state = result["return"], result["verdict"]
            steps = _count(progress.steps)
        elif state == "running" and (record.is_rule or progress.steps >= record.total_steps):
            state = "testing"
        elif state == "running" and progress.steps:
            state = f"{_duration(_seconds_left(trial, trial))} left"
        values = (
            [own["value"] for own in result["constraints"]]
            if result
            else progress.train_values or [cost]
        )
        table.add_row(
            f"{record.algorithm} {_label(trial, labels)}".strip(),
            record.env,
            f"#{search.number(trial)}" if record.searched else str(record.seed),
            steps,
            _number(score),
            _limits_held(values, record.limits),
            Text(state, _STYLES.get(state, "")),
        )
    return table


def _label(trial: Trial, labels: dict[str, str]) -> str:
    if trial.record.searched:
        return " ".join(f"{name}={show(value)}" for name, value in search.drawn(trial).items())
    return labels[trial.record.cell]


def print_search(trials: list[Trial], console: Console) -> None:
    for name, own in group(trials, lambda trial: trial.record.algorithm).items():
        print_status(own, console)
        if won := search.winner(own):
            verdict = won.outcome["verdict"]
            doubt = "" if verdict == "feasible" else f" None is feasible: this one is {verdict}."
            console.print(
                f"The best of {name} is #{search.number(won)}: {_label(won, {})}.{doubt}",
                soft_wrap=True,
            )


def outlook(seconds: float, memory: float, at_once: int) -> str:
    return (
        f"Estimate: about {_duration(seconds)} and {memory / 2**30:.1f} GB of memory, with "
        f"{at_once} trial{'s' * (at_once > 1)} at once."
    )


def totals(trials: list[Trial]) -> str:
    """How many trials are in each state, and the time the sweep has left at its present pace."""
    counts = Counter(trial.state for trial in trials)
    text = ", ".join(f"{counts[state]} {state}" for state in _STATES if counts[state])  # type: ignore[index]
    timed = [trial for trial in trials if trial.progress.steps]
    if not (counts["running"] and timed):
        return text
    timed.sort(key=lambda trial: trial.progress.steps)
    pace = {trial.record.env: trial for trial in timed}  # The furthest on, per environment.
    left = [
        _seconds_left(
            trial, trial if trial.progress.steps else pace.get(trial.record.env, timed[-1])
        )
        for trial in trials
        if trial.state in ("running", "pending")
    ]
    return f"{text}; about {_duration(max(*left, sum(left) / counts['running']))} left"


def print_status(trials: list[Trial], console: Console) -> None:
    _print_aligned(console, status_table(trials, variants(trial.record for trial in trials)))
    console.print(totals(trials), *notes(trials), sep="\n", soft_wrap=True)


def evaluation_table(evaluations: list[dict[str, Any]], trials: list[Trial]) -> Table:
    """The rows of `evaluate`: each trained policy, then the same with other action noise."""
    records = {trial.path: trial.record for trial in trials}
    labels = variants(records.values())
    table = make_table(
        "algorithm", "env", "seed", "engine", "noise", "episodes", "return", "cost/limit", "verdict"
    )
    for own in evaluations:
        r = records[own["path"]]
        name = f"{r.algorithm} {labels[r.cell]}".strip(), r.env, str(r.seed)
        if "skipped" in own:
            table.add_row(*name, *[""] * 5, f"skipped: {own['skipped']}")
            continue
        for scores in (own, *own.get("other_noise", ())):
            table.add_row(
                *name,
                own["engine"],
                "trained" if scores is own else f"{scores['noise']:g}",
                str(scores["episodes"]),
                _number(scores["return"]),
                _limits_held([own["value"] for own in scores["constraints"]], r.limits),
                Text(scores["verdict"], _STYLES[scores["verdict"]]),
            )
    return table


def notes(trials: list[Trial]) -> list[str]:
    """Each failure and each warning, once."""
    lines: dict[str, list[Trial]] = {}
    for trial in trials:
        failure = [f"Failed: {trial.error}"] if trial.state == "failed" else []
        for line in [*(f"Warning: {w}" for w in trial.warnings), *failure]:
            lines.setdefault(line, []).append(trial)
    return [
        f"{line}\n  in {where[0].path}" + (f" and {len(where) - 1} more" if where[1:] else "")
        for line, where in lines.items()
    ]


class Board:
    """The live table: redrawn on a terminal, printed now and then in a log."""

    def __init__(self, trials: list[Trial], console: Console) -> None:
        self.trials, self.console = trials, console
        self.labels = variants(trial.record for trial in trials)
        self.live = Live(console=console, auto_refresh=False, transient=True)
        self.due = 0.0

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self.live.start()
            self.refresh()
        return self

    def __exit__(self, kind: Any, error: Any, trace: TracebackType | None) -> None:
        if self.console.is_terminal:
            self.live.stop()

    def listener(self, track: Callable[[Trial], None]) -> Callable[[Trial, Progress], None]:
        """What takes in news of a trial, shows it, and passes it on."""

        def listen(trial: Trial, progress: Progress) -> None:
            trial.refresh(progress)
            if progress.state == "failed":
                self.console.print(f"{trial.folder.name} failed: {progress.error}", soft_wrap=True)
            if progress.state in ("failed", "stopped"):
                with suppress(OSError):  # The cause may be a full disk.
                    trial.write_progress(progress)
            self.refresh()
            if progress.steps or progress.state in ("failed", "finished"):
                track(trial)

        return listen

    def refresh(self) -> None:
        if time.monotonic() < self.due:
            return
        shown = [trial for trial in self.trials if trial.state == "running"]
        if self.console.is_terminal:
            room = max(self.console.height - 6, 1)
            shown = self.trials if len(self.trials) <= room else shown[:room]
        elif not any(trial.progress.steps for trial in shown):
            return
        view = Group(status_table(shown, self.labels), Text(totals(self.trials)))
        if self.console.is_terminal:
            self.live.update(view, refresh=True)
        else:
            _print_aligned(self.console, view)
        self.due = time.monotonic() + (0.5 if self.console.is_terminal else LOG_SECONDS)


def make_table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        is_number = header in ("seed", "steps", "limit", "episodes", "return", "cost/limit")
        justify: Any = "right" if is_number else "left"
        table.add_column(
            header, justify=justify, overflow="fold", no_wrap=is_number or header == "env"
        )
    return table


def _print_aligned(console: Console, view: Table | Group) -> None:
    """Ray's dashboard squeezes runs of plain spaces in a job's log."""
    if console.is_terminal or not cluster.address():
        return console.print(view)
    with console.capture() as capture:
        console.print(view)
    console.out(re.sub(" (?= )", "\N{NO-BREAK SPACE}", capture.get()), end="")


def _seconds_left(trial: Trial, pace: Trial) -> float:
    steps = max(trial.record.total_steps - trial.progress.steps, 0)
    return steps * pace.progress.train_seconds / pace.progress.steps


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if abs(value) >= 1 or not value else f"{value:.2g}"


def _limits_held(values: list[Any], limits: Limits) -> Text:
    """A line for each constraint, red if it is over."""
    lines = []
    for own, value in zip_longest(limits, values[: len(limits)]):
        label = (
            "" if limits.is_plain else f"{own.name} {own.kind.replace('mean', '')}".strip() + " "
        )
        style = "red" if value is not None and value > own.bound else ""
        lines.append(Text(printable(label) + _against(value, own.bound), style))
    return Text("\n").join(lines)


def _against(cost: float | None, limit: float) -> str:
    """With as many digits as show which side of the limit the cost is on."""
    texts = _number(cost), *(f"{cost or 0:.{digits}g}" for digits in range(3, 18))
    shown = (t for t in texts if cost is None or np.sign(float(t) - limit) == np.sign(cost - limit))
    return f"{next(shown)}/{limit:.12g}"


def _count(steps: int) -> str:
    size, unit = next((s, u) for s, u in _UNITS if steps >= s * 0.9995 or s == 1)
    return f"{steps / size:.3g}{unit}"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


_UNITS = ((10**9, "B"), (10**6, "M"), (10**3, "k"), (1, ""))
