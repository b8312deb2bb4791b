"""Published results on the six Point tasks, to stand beside ours."""

import csv
import itertools
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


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
        "Tested without action noise.",
    ),
    "SafePO": Source(
        "Safety-Gymnasium",
        "Table 5 of the Safety-Gymnasium paper (arXiv 2310.12567), model-transcribed from a text "
        "copy; only the level-1 rows were cross-checked. Tested without action noise.",
    ),
    "FCSRL": Source(
        "Safety-Gymnasium",
        "Returns of arXiv 2405.11718 (ICML 2024) at a cost limit of 10, quoted second-hand from "
        "a public reproduction, which itself measured 24.4, 10.1, 10.7 and 9.9 on Goal1, Goal2, "
        "Button1 and Push1, at costs of 8 to 15. Its budget is not recorded here.",
    ),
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
            if result.cost is None and result.cost_limit <= cost_limit:
                label = f"{result.method} at limit {result.cost_limit:g}"
            elif result.cost is not None and result.cost <= result.cost_limit == cost_limit:
                label = "Best within the limit"
            else:
                continue
            rows.setdefault((source, label), {})[result.task] = result
    return rows
