"""The report's tables."""

import itertools
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rl_pareto.constraints import Limits
from rl_pareto.maths.intervals import Interval, probability_of_improvement
from rl_pareto.report.cells import FINAL_TEST, Cell, Scoring, group, show, standing
from rl_pareto.report.formats import Entry, Table
from rl_pareto.report.published import with_published
from rl_pareto.store.records import safe_name

MOST_RIVALS = 12
"""Methods in the table of wins, which grows with their square."""

ENGINES = {
    "fast": "the fast engine",
    "reference": "the reference engine (Safety-Gymnasium)",
    "gymnasium": "Gymnasium",
}


class Comparison:
    """The cells of one training engine, suite and limit, under one scoring: methods by tasks."""

    def __init__(self, cells: list[Cell], scoring: Scoring) -> None:
        self.cells, self.scoring = cells, scoring
        self.engine, self.limit = cells[0].record.engine, cells[0].record.limits
        self.suite = cells[0].suite
        self.scores = {cell: cell.scores[scoring] for cell in cells if scoring in cell.scores}
        self.tasks = group(cells, lambda cell: cell.task)
        self.budgets = sorted({cell.record.total_steps for cell in cells})
        seeds = Counter(len(score.seeds) for score in self.scores.values())
        self.usual_seeds = max(seeds, key=lambda count: (seeds[count], count), default=0)

        self.places: dict[Cell, int] = {}
        for rivals in self.tasks.values():
            marks = {
                cell: standing(score.returns.mean, (v.mean for v in score.values), self.limit)
                for cell in rivals
                if (score := self.scores.get(cell))
            }
            self.places |= {c: sum(m > own for m in marks.values()) for c, own in marks.items()}
        methods = group(cells, lambda cell: cell.method)
        self.methods = dict(sorted(methods.items(), key=lambda item: self._rank(item[1])))

    def _rank(self, cells: list[Cell]) -> tuple[int, int, float]:
        """The user's order; or by the tasks on which they hold the limit, then by mean place."""
        scored = [cell for cell in cells if cell in self.scores]
        place = sum(self.places[cell] for cell in scored) / len(scored) if scored else math.inf
        return cells[0].place or 0, -sum(self.scores[cell].within for cell in scored), place

    def results(self, published: bool = True) -> Table:
        """Return and cost, as in the CONTROL paper's Tables 1 and 2."""
        return_scale = {
            task: max(
                (abs(self.scores[c].returns.mean) for c in cells if c in self.scores), default=10
            )
            for task, cells in self.tasks.items()
        }

        def entry(cell: Cell) -> Entry:
            score = self.scores[cell]
            returns = _with_interval(score.returns, return_scale[cell.task])
            pairs = zip(self.limit, score.values, strict=True)
            costs = " / ".join(
                _with_interval(value, own.bound or value.mean) for own, value in pairs
            )
            marks = "†" * (not score.within) + "?" * (score.verdict == "undecided")
            verdicts = sorted(Counter(seed["verdict"] for seed in score.seeds).items())
            return Entry(
                f"{returns} / {costs}{marks}",
                note=self._note(cell),
                detail=", ".join(f"{number} {verdict}" for verdict, number in verdicts),
                bold=score.within and self.places[cell] == 0,
                over=not score.within,
            )

        blocks, data = {"": self._rows(entry)}, []
        for cell, score in self.scores.items():
            row = self._identity(cell) | {"source": "this report"}
            named = {"return": score.returns, "cost": score.costs}
            if not self.limit.is_plain:
                named |= {
                    f"{c.kind}/{c.name}": v for c, v in zip(self.limit, score.values, strict=True)
                }
            for name, interval in named.items():
                row |= dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))
            data.append(row | {"verdict": score.verdict})
        what = "cost" if self.limit.is_plain else "the value of each limit in the title"
        caption = (
            f"Return, then {what}, per episode ± the 95% interval over seeds (over episodes, for "
            f"one seed). {self.sample()} Bold: the best return within the limit. †: mean cost over "
            "the limit. ?: the interval does not settle which side of the limit the cost is on."
        )
        is_comparable = self.limit.is_plain and self.scoring in (FINAL_TEST, Scoring("reference"))
        measures = ["Return", *(["Cost"] if self.limit.is_plain else map(str, self.limit))]
        table = self._table("results", "Return and cost", caption, blocks, data)
        table = replace(table, measures=measures)
        if not (published and is_comparable):
            return table
        return with_published(table, self.cells, self.scoring.evaluated_on or self.engine)

    def tails(self) -> Table:
        def entry(cell: Cell) -> Entry:
            share, worst = map(self.scores[cell].mean, ("over_limit", "worst_tenth"))
            return Entry(f"{share:.0%} / {_number(worst, worst)}", self._note(cell))

        data = [
            self._identity(cell) | {key: score.mean(key) for key in ("over_limit", "worst_tenth")}
            for cell, score in self.scores.items()
        ]
        caption = (
            "The share of episodes that cost more than the limit / the mean cost of a policy's "
            f"worst tenth of episodes. Means over seeds. {self.sample()}"
        )
        table = self._table("tails", "Costly episodes", caption, {"": self._rows(entry)}, data)
        return replace(table, measures=["Over the limit", "Worst tenth"])

    def spending(self) -> Table:
        spent = {
            cell: float(np.nanmean(cell.curves["cost_spent"][:, -1]))
            for cell in self.scores
            if "cost_spent" in cell.curves and np.isfinite(cell.curves["cost_spent"][:, -1]).any()
        }

        def entry(cell: Cell) -> Entry:
            if cell not in spent:
                return Entry()
            return Entry(f"{float(f'{spent[cell]:.3g}'):,.10g}", self._note(cell))

        data = [self._identity(cell) | {"cost_spent": total} for cell, total in spent.items()]
        caption = (
            f"The sum of every cost met in training, as a mean over seeds. {self._training()}."
        )
        rows = {"": self._rows(entry)}
        return self._table("spending", "Cost spent in training", caption, rows, data, scored=False)

    def wins(self) -> Table | None:
        """None unless two methods share a task and a budget."""
        runs = {
            method: {
                (cell.task, cell.record.total_steps): [
                    standing(seed["return"], (c["value"] for c in seed["constraints"]), self.limit)
                    for seed in self.scores[cell].seeds
                ]
                for cell in cells
                if cell in self.scores
            }
            for method, cells in itertools.islice(self.methods.items(), MOST_RIVALS)
        }
        chances: dict[tuple[str, str], tuple[Interval, int]] = {}
        for first, second in itertools.combinations(runs, 2):
            tables = [
                np.array([[(a > b) + (a == b) / 2 for b in runs[second][task]] for a in ours])
                for task, ours in runs[first].items()
                if task in runs[second]
            ]
            if tables:
                mean, low, high = chance = probability_of_improvement(tables)
                chances[first, second] = chance, len(tables)
                chances[second, first] = Interval(1 - mean, 1 - high, 1 - low), len(tables)
        if not chances:
            return None

        def entry(first: str, second: str) -> Entry:
            if (first, second) not in chances:
                return Entry()
            (mean, low, high), tasks = chances[first, second]
            interval = f"{100 * low:.0f}–{high:.0%}, " if math.isfinite(low) else ""
            return Entry(f"{mean:.0%}", interval + count(tasks, "task"), bold=low > 0.5)

        rows = [[Entry(first), *(entry(first, second) for second in runs)] for first in runs]
        data = [
            {"method": first, "against": second, "tasks": tasks, "cost_limit": _stated(self.limit)}
            | {"probability": mean, "low": low, "high": high}
            for (first, second), ((mean, low, high), tasks) in chances.items()
        ]
        caption = (
            "The probability that a run of the row's method beats a run of the column's, over the "
            "tasks on which both had the same budget, with a 95% bootstrap interval over seeds. A "
            "run within the limit beats one over it; then the higher return wins or, if both are "
            "over, the lower cost. Bold: the interval is above 50%. Few seeds make it too narrow."
        )
        if len(self.methods) > len(runs):
            caption += f" Only the first {len(runs)} of {len(self.methods)} methods are shown."
        name, title = self._naming("wins", "Which method beats which")
        return Table(name, title, caption, ["Method", *runs], {"": rows}, data)

    def _rows(self, entry: Callable[[Cell], Entry]) -> list[list[Entry]]:
        rows = []
        for method, cells in self.methods.items():
            entries = {
                cell.task: entry(cell) if cell in self.scores else Entry("–", self._note(cell))
                for cell in cells
            }
            rows.append([Entry(method), *(entries.get(task, Entry()) for task in self.tasks)])
        return rows

    def _note(self, cell: Cell) -> str:
        """Whatever the caption's account of seeds and budget gets wrong for this cell."""
        seeds = len(self.scores[cell].seeds) if cell in self.scores else 0
        missing = Counter(str(trial.state) for trial in cell.trials if trial.state != "finished")
        missing["not evaluated"] = len(cell.finished) - seeds
        missing["left as the rule"] = cell.rules_kept
        notes = [f"{number} {state}" for state, number in sorted(missing.items()) if number]
        if seeds and (notes or seeds != self.usual_seeds):
            notes.insert(0, count(seeds, "seed"))
        if cell.record.is_rule:
            notes.insert(0, "a rule, not trained")
        elif len(self.budgets) > 1:
            notes.insert(0, f"{show(cell.record.total_steps)} steps")
        return ", ".join(notes)

    def _training(self) -> str:
        seeds = f", {count(self.usual_seeds, 'seed')} unless noted" if self.usual_seeds else ""
        return f"Trained on {ENGINES[self.engine]} for {span(self.budgets)} steps{seeds}"

    def sample(self) -> str:
        """How the policies were trained and scored."""
        episodes = [seed["episodes"] for score in self.scores.values() for seed in score.seeds]
        if not episodes:
            return f"{self._training()}. No trial has finished."
        return (
            f"{self._training()}; each policy played {span(episodes)} episodes on "
            f"{ENGINES[self.scoring.evaluated_on or self.engine]}, with {_noise(self.scoring)}."
        )

    def _identity(self, cell: Cell) -> dict[str, Any]:
        seeds = self.scores[cell].seeds
        episodes = sum(seed["episodes"] for seed in seeds)
        return identity(cell, self.scoring) | {"seeds": len(seeds), "episodes": episodes}

    def _naming(self, name: str, title: str, scored: bool = True) -> tuple[str, str]:
        engine, noise = self.scoring
        name = f"{name}-{suite_part(self.suite)}{self.engine}-limit{file_part(self.limit)}"
        title = f"{title}{f' on {self.suite} tasks' * bool(self.suite)} at limit {self.limit}: "
        if engine is None:
            return (
                name,
                f"{title}{'final test on ' * scored}{ENGINES[self.engine]}",
            )
        name, title = f"{name}-on-{engine}", f"{title}evaluated on {ENGINES[engine]}"
        if noise is None:
            return name, title
        return f"{name}-noise{noise:.12g}", f"{title}, with {_noise(self.scoring)}"

    def _table(
        self,
        name: str,
        title: str,
        caption: str,
        blocks: dict[str, list[list[Entry]]],
        data: list[dict[str, Any]],
        scored: bool = True,
    ) -> Table:
        name, title = self._naming(name, title, scored)
        return Table(name, title, caption, ["Method", *self.tasks], blocks, data)


def comparisons(cells: list[Cell]) -> list[Comparison]:
    """For each engine, suite and limit: the final test, then each evaluation, other noises last."""
    found = []
    for _, same in sorted(
        group(cells, lambda c: (c.record.engine, c.suite, c.record.limits.sort_key)).items()
    ):
        found.append(Comparison(same, FINAL_TEST))
        evaluations = {scoring for cell in same for scoring in cell.scores} - {FINAL_TEST}
        for scoring in sorted(evaluations, key=lambda s: (s.noise is not None, s)):
            found.append(Comparison([cell for cell in same if scoring in cell.scores], scoring))
    return found


def inventory(cells: list[Cell]) -> Table:
    """Every cell and what became of its trials; the CSV has each score of each trial."""
    rows, data = [], []
    for cell in cells:
        record = cell.record
        states = group(cell.trials, lambda trial: trial.state)
        seeds = "; ".join(
            f"{', '.join(str(trial.record.seed) for trial in trials)} {state}"
            for state, trials in states.items()
        )
        minutes = sum(trial.progress.train_seconds for trial in cell.trials) / 60
        settings = ", ".join(f"{key}={show(value)}" for key, value in record.overrides.items())
        texts = [cell.method, cell.task, record.engine, str(record.limits)]
        texts += [show(record.total_steps), seeds, f"{minutes:.1f}", settings or "defaults"]
        rows.append([Entry(text) for text in texts])
        for trial in cell.trials:
            own = {
                "seed": trial.record.seed,
                "state": trial.state,
                "folder": trial.record.name,
                "train_seconds": trial.progress.train_seconds,
            }
            data += [
                identity(cell, scoring) | own | {key: seed[key] for key in _TRIAL_SCORES}
                for scoring, score in cell.scores.items()
                for seed in score.seeds
                if seed["seed"] == trial.record.seed
            ] or [identity(cell, FINAL_TEST) | own]
    header = ["Method", "Task", "Engine", "Limit", "Steps", "Seeds", "Minutes", "Settings"]
    caption = "Minutes of training are summed over seeds. The CSV file has every trial's scores."
    return Table("trials", "Every trial", caption, header, {"": rows}, data)


_TRIAL_SCORES = ("episodes", "return", "cost", "verdict", "over_limit", "worst_tenth")


def identity(cell: Cell, scoring: Scoring) -> dict[str, Any]:
    return {
        "method": cell.method,
        "task": cell.task,
        "cost_limit": _stated(cell.record.limits),
        "steps": cell.record.total_steps,
        "trained_on": cell.record.engine,
        "scored_on": scoring.evaluated_on or cell.record.engine,
        "scored_by": "evaluate" if scoring.evaluated_on else "final test",
        "noise": "own" if scoring.noise is None else scoring.noise,
    }


def _stated(limits: Limits) -> float | str:
    return limits[0].limit if limits.is_plain else str(limits)


def suite_part(suite: str) -> str:
    return suite and f"{suite.lower()}-"


def file_part(limits: Limits) -> str:
    """Short, harmless, and different for different limits."""
    if limits.is_plain:
        return str(limits)
    return f"-{safe_name(str(limits), 60)}-{zlib.crc32(str(limits).encode()) % 16**4:04x}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _noise(scoring: Scoring) -> str:
    if scoring.noise is None:
        return "its own action noise"
    return f"action noise {scoring.noise:.12g}" if scoring.noise else "no action noise"


def span(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers)
    return " to ".join(dict.fromkeys(map(show, (ordered[0], ordered[-1]))))


def _number(value: float, scale: float) -> str:
    """With the decimals that give `scale` three digits."""
    decimals = 2 - math.floor(math.log10(abs(scale))) if scale else 1
    return f"{value:z.{np.clip(decimals, 0, 8)}f}".replace("-", "−")


def _with_interval(interval: Interval, scale: float) -> str:
    """A skewed interval shows its longer side."""
    mean, low, high = interval
    spread = f" ± {_number(max(mean - low, high - mean), scale)}" if math.isfinite(low) else ""
    return _number(mean, scale) + spread
