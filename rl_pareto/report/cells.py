"""Group trials into cells, whose trials differ only in seed, and name the methods they compare."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rl_pareto.constraints import Limits
from rl_pareto.envs.navigation.tasks import NAVIGATION
from rl_pareto.envs.registry import known_ids
from rl_pareto.evaluation.scores import Verdict, judge, overall
from rl_pareto.maths.betting import unseen_share
from rl_pareto.maths.intervals import Interval, seed_interval
from rl_pareto.names import ALIASES, METHOD_NAMES, title
from rl_pareto.store import trials as store
from rl_pareto.store.archive import distinct_trials
from rl_pareto.store.curves import POINTS, slots, thin
from rl_pareto.store.folder import Location
from rl_pareto.store.labels import differing_keys, group, show

MOST_SETTINGS_IN_LABEL = 3


class Scoring(NamedTuple):
    """How scores were measured. Scores of different scorings are never pooled."""

    evaluated_on: str | None = None
    """The engine of an `evaluate`; None for the trial's own final test."""
    noise: float | None = None


FINAL_TEST = Scoring()


@dataclass(frozen=True)
class Pooled:
    """A cell's scores under one scoring, with its seeds weighed equally."""

    seeds: list[dict[str, Any]]
    returns: Interval
    costs: Interval
    """The first cost's mean."""
    values: list[Interval]
    """Of each constraint."""
    within: bool
    """Whether every value is within its bound, which is how published tables judge."""
    verdict: Verdict

    def mean(self, key: str) -> float:
        return float(np.mean([score[key] for score in self.seeds]))


def standing(returns: float, values: Iterable[float], limits: Limits) -> tuple[bool, float]:
    """Higher is better: first be within the limits, then earn more; over them, go over by less."""
    excess = limits.excess(values)
    return (True, returns) if excess <= 0 else (False, -excess)


@dataclass(eq=False)
class Cell:
    trials: list[store.Trial]
    variant: dict[str, str] = field(default_factory=dict)
    """What sets it apart from its algorithm's other cells on the same task."""
    place: int | None = None
    """Of its method, if the user has put the methods in order."""

    @property
    def record(self) -> store.Record:
        return self.trials[0].record

    @property
    def algorithm(self) -> str:
        return self.record.algorithm_label or title(self.record.algorithm)

    @cached_property
    def method(self) -> str:
        return with_details(self.algorithm, self.variant)

    @cached_property
    def task(self) -> str:
        return self.record.env_label or self.usual_task

    @cached_property
    def usual_task(self) -> str:
        """As it is named without a label, and among the published results."""
        name = self.record.env
        if name in NAVIGATION or re.fullmatch(r"Safety\w+Velocity-v1", name):
            name = re.sub(r"^Safety(Point(?!Circle))?|-v\d$", "", name)
        return with_details(name, {k: show(v) for k, v in sorted(self.record.env_kwargs.items())})

    @cached_property
    def suite(self) -> str:
        """The tasks that share its tables and figures. The Point's six and users' own have none."""
        if task := NAVIGATION.get(self.record.env):
            return "Circle" if task.is_circle else task.robot.replace("Point", "")
        return "Velocity" if re.fullmatch(r"Safety\w+Velocity-v\d", self.record.env) else ""

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.record.traits

    @cached_property
    def finished(self) -> list[store.Trial]:
        return [trial for trial in self.trials if trial.result is not None]

    @property
    def rules_kept(self) -> int:
        """The seeds whose result is the rule that they started from."""
        return 0 if self.record.is_rule else sum("rule" in t.outcome for t in self.finished)

    @cached_property
    def scores(self) -> dict[Scoring, Pooled]:
        found: dict[Scoring, list[dict[str, Any]]] = {}
        for trial in self.finished:
            records = {Scoring(e["engine"], e["noise"]): e for e in trial.evaluations().values()}
            for scoring, record in ({FINAL_TEST: trial.result or {}} | records).items():
                score = {key: value for key, value in record.items() if key != "per_episode"}
                score |= record.get("planned", {}) | {"verdict": record["verdict"]}
                found.setdefault(scoring, []).append(score | {"seed": trial.record.seed})
        return {scoring: self._pool(seeds) for scoring, seeds in found.items()}

    def _pool(self, seeds: list[dict[str, Any]]) -> Pooled:
        def column(key: str) -> np.ndarray:
            return np.array([score[key] for score in seeds])

        counts, limits = column("episodes"), self.record.limits
        returns, costs = (
            seed_interval(counts, column(name), column(f"{name}_std"), column(f"{name}_skew"))
            for name in ("return", "cost")
        )
        values = []
        for own in zip(*(score["constraints"] for score in seeds), strict=True):
            moments = (np.array([seed[key] for seed in own]) for key in ("value", "std", "skew"))
            value = seed_interval(counts, *moments)
            # Seeds can all have missed a rare cost, and then agree.
            unseen = (max(seed["ceiling"] for seed in own) - value.mean) * unseen_share(
                counts.sum()
            )
            values.append(value._replace(high=max(value.high, value.mean + unseen)))
        repeatable = all(score.get("repeatable", True) for score in seeds)
        verdict = overall(
            judge(v, own.bound, repeatable) for own, v in zip(limits, values, strict=True)
        )
        within = standing(0, (value.mean for value in values), limits)[0]
        return Pooled(
            seeds,
            returns,
            values[0] if limits[0].kind == "mean" else costs,
            values,
            within,
            verdict,
        )

    @cached_property
    def curves(self) -> dict[str, np.ndarray]:
        """[seed, span] arrays, NaN in gaps: of the finished seeds or, with none, of the others."""
        trials, total = self.finished or self.trials, self.record.total_steps
        stacked: dict[str, np.ndarray] = {}
        for row, trial in enumerate(trials):
            curves = thin(trial.curves(), total)
            for name, values in curves.items():
                table = stacked.setdefault(name, np.full((len(trials), POINTS), np.nan))
                table[row, slots(curves["steps"], total)] = values
        return stacked


def with_details(name: str, details: dict[str, str]) -> str:
    listed = ", ".join(
        value if key == "sweep" else f"{key}={value}" for key, value in details.items()
    )
    return f"{name} ({listed})" if details else name


def differing(cells: Iterable[Cell]) -> list[str]:
    return sorted(differing_keys([cell.settings for cell in cells]))


def varied(cells: Iterable[Cell]) -> list[str]:
    """The settings that differ between cells of the same algorithm and task."""
    rivals = group(cells, lambda cell: (cell.algorithm, cell.task)).values()
    return sorted({key for same in rivals for key in differing(same)})


def _name_variants(cells: list[Cell]) -> None:
    """Give one algorithm's cells the shortest labels that tell them apart on every task."""
    everywhere = varied(cells)
    by_sweep = {name: varied(own) for name, own in group(cells, lambda c: c.record.sweep).items()}

    def values(cell: Cell, keys: Iterable[str]) -> dict[str, str]:
        # A warm start is always named, since its first training is not among the steps.
        keys = [key for key in keys if key != "start_from" and key in cell.settings]
        keys += ["start_from"] if cell.record.start_from else []
        return {key: show(cell.settings.get(key)) for key in keys}

    def sweep(cell: Cell) -> dict[str, str]:
        return {"sweep": cell.record.sweep or "unnamed"} if len(by_sweep) > 1 else {}

    labellers: list[Callable[[Cell], dict[str, str]]] = [
        lambda c: values(c, (k for k in everywhere if k in c.record.overrides)),
        lambda c: values(c, (k for k in everywhere if k in c.record.overrides or k == "steps")),
        lambda c: sweep(c) | values(c, by_sweep[c.record.sweep]),
        lambda c: values(c, everywhere),
    ]
    for most in (MOST_SETTINGS_IN_LABEL, np.inf):
        for labeller in labellers:
            variants = [labeller(cell) for cell in cells]
            pairs = list(zip(cells, variants, strict=True))
            namesakes = group(pairs, lambda pair: (pair[0].task, str(pair[1]))).values()
            is_clear = not any(differing(cell for cell, _ in same) for same in namesakes)
            if is_clear and max(map(len, variants)) <= most:
                for cell, variant in pairs:
                    cell.variant = variant
                return


def _chosen(cells: list[Cell], methods: Sequence[str]) -> list[Cell]:
    """Those of these methods, by their labels or else their names, each given its place."""
    for place, name in enumerate(methods):
        key = ALIASES.get(name.strip().lower(), name.strip().lower())
        own = [cell for cell in cells if cell.algorithm.lower() == key]
        own = own or [cell for cell in cells if cell.record.algorithm.lower() == key]
        if not own:
            known = ", ".join(dict.fromkeys(cell.algorithm for cell in cells))
            raise ValueError(f"There is no trial of the method {name!r}, only of {known}.")
        for cell in own:
            cell.place = place if cell.place is None else cell.place
    return [cell for cell in cells if cell.place is not None or not methods]


def _require_distinct(pairs: set[tuple[str, str]]) -> None:
    for label, same in group(sorted(pairs), lambda pair: pair[0]).items():
        if len(same) > 1:
            raise ValueError(
                f"The label {label!r} stands for {same[0][1]} and {same[1][1]}. Change one in "
                "its sweep file, and run that again: nothing is trained anew."
            )


def load_cells(dirs: Sequence[Location], methods: Sequence[str] = ()) -> list[Cell]:
    """The folders' cells, in the order of engines, tasks, methods and limits."""
    trials = sorted(distinct_trials(dirs), key=lambda trial: store.table_order(trial.record))
    cells = [Cell(seeds) for seeds in group(trials, lambda trial: trial.record.cell).values()]
    cells = _chosen(cells, methods)
    _require_distinct({(cell.algorithm, cell.record.algorithm) for cell in cells})
    _require_distinct({(cell.task, cell.usual_task) for cell in cells})
    for same in group(cells, lambda cell: (cell.record.engine, cell.algorithm)).values():
        _name_variants(same)
    tasks = {name: place for place, name in enumerate(known_ids())}
    return sorted(
        cells,
        key=lambda cell: (
            cell.record.engine,
            tasks.get(cell.record.env, len(tasks)),
            cell.task,
            method_order(cell),
            cell.record.limits.sort_key,
        ),
    )


def method_order(cell: Cell) -> tuple[Any, ...]:
    names = [*METHOD_NAMES, cell.record.algorithm]
    values = [
        (key, value_order(cell.settings.get(key)), text) for key, text in cell.variant.items()
    ]
    return cell.place or 0, names.index(cell.record.algorithm), cell.algorithm, values


def value_order(value: Any) -> tuple[list[float], str]:
    """Numbers, and lists of them, by size; anything else by its text."""
    parts = value if isinstance(value, list) else [value]
    return [part for part in parts if isinstance(part, int | float)], show(value)
