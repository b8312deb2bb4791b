"""Published results on Safety-Gymnasium's tasks, to stand beside ours."""

import csv
import itertools
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from rl_pareto.names import title
from rl_pareto.report.cells import Cell, show
from rl_pareto.report.formats import Entry, Table


@dataclass(frozen=True)
class Source:
    simulator: str
    credit: str


SOURCES = {
    "CONTROL paper": Source(
        "Safety Gym",
        "Tables 1 and 2 of Rethinking Pareto Approaches in Constrained Reinforcement Learning "
        "(anonymous), model-transcribed. The original Safety Gym, tested with an action noise "
        "of 0.4.",
    ),
    "OmniSafe": Source(
        "Safety-Gymnasium",
        "Parsed from the benchmark READMEs of the OmniSafe team's repository at commit 15603dd. "
        "Tested without action noise. RCE-PETS plans with a model, on coordinates.",
    ),
    "SafePO": Source(
        "Safety-Gymnasium",
        "Table 5 of the Safety-Gymnasium paper (arXiv 2310.12567), model-transcribed from a text "
        "copy; only the Point's level-1 rows were cross-checked. Tested without action noise.",
    ),
    "FCSRL": Source(
        "Safety-Gymnasium",
        "Returns of arXiv 2405.11718 (ICML 2024) at a cost limit of 10, quoted second-hand from "
        "a public reproduction, which itself measured 24.4, 10.1, 10.7 and 9.9 on Goal1, Goal2, "
        "Button1 and Push1, at costs of 8 to 15. Its budget is not recorded here.",
    ),
    "SIM": Source("Safety-Gymnasium", "Read off a plot in hmhuy0/SIM-RL, at a limit of 18."),
}


@dataclass(frozen=True)
class Published:
    source: str
    method: str
    task: str
    cost_limit: float
    steps: float | None
    returns: float
    cost: float | None


@cache
def _all() -> list[Published]:
    _, *rows = csv.reader(files(__package__).joinpath("published.csv").read_text().splitlines())
    return [
        Published(*row[:3], *(float(number) if number else None for number in row[3:]))  # type: ignore[arg-type]
        for row in rows
    ]


def published_rows(
    tasks: list[str], methods: list[str], cost_limit: float
) -> dict[tuple[str, str], dict[str, Published]]:
    """By (source, row label), then task: each source's figures for `methods`, and its best."""
    rows: dict[tuple[str, str], dict[str, Published]] = {}
    for source in SOURCES:
        results = [result for result in _all() if result.source == source and result.task in tasks]
        for method, result in itertools.product(methods, results):
            if (result.method, result.cost_limit) == (method, cost_limit):
                rows.setdefault((source, result.method), {})[result.task] = result
        for result in sorted(results, key=lambda result: result.returns):
            is_shown = (source, result.method) in rows
            if result.cost is None and result.cost_limit <= cost_limit and not is_shown:
                label = f"{result.method} at limit {result.cost_limit:g}"
            elif result.cost is not None and max(result.cost, result.cost_limit) <= cost_limit:
                label = "Best within the limit"
            else:
                continue
            rows.setdefault((source, label), {})[result.task] = result
    return rows


def with_published(table: Table, cells: list[Cell], scored_on: str) -> Table:
    """A results table with published rows below, their credits, and what is not like for like."""
    tasks = [*{cell.task: cell.usual_task for cell in cells}.values()]
    methods = [*dict.fromkeys(title(cell.record.algorithm) for cell in cells)]
    rows = published_rows(tasks, methods, cells[0].record.limits[0].limit)
    if not rows:
        return table
    blocks, limit = dict(table.blocks), cells[0].record.limits[0].limit
    for (source, label), results in rows.items():
        entries = [_entry(results.get(task), label, limit) for task in tasks]
        heading = f"Published: {source}, on {SOURCES[source].simulator}"
        blocks[heading] = [*blocks.get(heading, ()), [Entry(label), *entries]]
    data = [
        {key: getattr(result, key) for key in ("method", "task", "cost_limit", "steps")}
        | {"scored_on": SOURCES[result.source].simulator, "source": result.source}
        | {"return": result.returns, "cost": result.cost}
        for result in dict.fromkeys(r for results in rows.values() for r in results.values())
    ]
    sources = dict.fromkeys(source for source, _ in rows)
    credits = "".join(f" {source}: {SOURCES[source].credit}" for source in sources)
    return replace(
        table,
        caption=f"{table.caption} {_differences(cells, scored_on)}",
        blocks=blocks,
        data=table.data + data,
        credits=f"Published runs have 10M steps unless noted.{credits}",
    )


def _differences(cells: list[Cell], scored_on: str) -> str:
    def is_sharpened(cell: Cell) -> bool:
        keys = ("obstacle_powers", *["box_powers"] * ("Push" in cell.record.env))
        return any(list(cell.settings.get(key, [1])) != [1] for key in keys)

    traits = {
        "read sharpened lidars": is_sharpened,
        "have a mirror symmetry built in": lambda cell: cell.settings.get("symmetry"),
        "begin by driving forwards": lambda cell: cell.settings.get("initial_drive"),
        "begin from another policy or a rule": lambda cell: cell.record.start_from,
        "train for other than 10M steps": lambda cell: cell.record.total_steps != 10**7,
        "are each chosen from several checkpoints": lambda c: c.settings.get("candidates", 1) > 1,
        "are scored on a reimplementation of the simulator": lambda cell: scored_on == "fast",
        "are tested with their action noise": lambda cell: not cell.record.is_rule,
    }
    found, methods = [], {cell.method for cell in cells}
    for what, has in traits.items():
        if own := [*dict.fromkeys(cell.method for cell in cells if has(cell))]:
            found.append(what if len(own) == len(methods) else f"{what} ({', '.join(own)})")
    return f"Not like for like with the published rows: our policies {'; '.join(found)}."


def _entry(result: Published | None, label: str, limit: float) -> Entry:
    if result is None:
        return Entry()
    notes = [] if label.startswith(result.method) else [result.method]
    if result.steps and result.steps != 10**7:
        notes.append(f"{show(int(result.steps))} steps")
    if result.cost is None:
        return Entry(f"{result.returns:g}", ", ".join(notes))
    if result.cost_limit != limit:
        notes.append(f"limit {result.cost_limit:g}")
    over = result.cost > limit
    text = (
        f"{result.returns:.{2 * (result.returns < 100)}f} / {result.cost:.2f}{'†' * over}".replace(
            "-", "−"
        )
    )
    return Entry(text, ", ".join(notes), over=over)
