"""One algorithm's search: its space, the trials that it has, and the sweep that it ends in."""

import io
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML

from rl_pareto.algorithms.resolve import declared_for, settings_for, unused
from rl_pareto.settings import Declaration
from rl_pareto.store import search
from rl_pareto.store.records import Record
from rl_pareto.store.trials import Trial
from rl_pareto.sweep.file import MOST_SEARCH_TRIALS, Sweep
from rl_pareto.sweep.grid import Grid
from rl_pareto.sweep.search.space import Space, default_space, read_domain


@dataclass
class Study:
    base: Record
    """The sweep's own trial, were there no search."""
    space: Space
    first: dict[str, Any] | None
    """The values to begin with: in a default space the defaults, which the rest must beat."""
    trials: list[Trial] = field(default_factory=list)

    def record(self, values: dict[str, Any], number: int) -> Record:
        base = self.base
        settings = settings_for(
            base.algorithm, base.env_spec(), base.total_steps, base.settings | values
        )
        kept = {k: v for k, v in vars(base).items() if k in _INHERITED}
        return Record(
            **kept,
            seed=search.FIRST_SEED + number,
            settings=to_jsonable_python(dict(settings)),
            overrides=base.overrides | values,
            searched=list(self.space),
        )

    def extremes(self) -> list[Record]:
        """Each end of each setting, then all the first ends and all the last."""
        ends = [{name: v} for name, own in self.space.items() for v in own.extremes]
        ends += [{name: own.extremes[end] for name, own in self.space.items()} for end in (0, -1)]
        return [self.record(values, 0) for values in ends]

    def candidates(self, stored: list[Trial]) -> list[Record]:
        """The stored trials that this search might have drawn, as it would record them today."""
        return [
            self.record(search.drawn(trial), search.number(trial))
            for trial in stored
            if trial.record.algorithm == self.base.algorithm
            and set(trial.record.searched) == set(self.space)
            and all(self.space[name].holds(value) for name, value in search.drawn(trial).items())
        ]


_INHERITED = Record.__dataclass_fields__.keys() - {
    *("seed", "settings", "overrides", "searched", "created", "id")
}


def studies(grid: Grid) -> list[Study]:
    """One for each algorithm that has something to search; none if the sweep has no search."""
    if not (asked := grid.sweep.search):
        return []
    bases = _bases(grid)
    if any(0 <= seed - search.FIRST_SEED < MOST_SEARCH_TRIALS for seed in grid.sweep.seeds):
        raise ValueError(f"The seeds from {search.FIRST_SEED:,} on are the search's own.")
    found, known = [], dict[str, Declaration]()
    try:
        for base in (base for base in bases if not base.is_rule):
            known |= (declared := declared_for(base.algorithm, base.env_spec(), base.settings))
            for name in asked.space.keys() & base.overrides.keys():
                raise ValueError(f"{name} is also given under settings. Keep one of the two.")
            if asked.space:
                own = {k: v for k, v in asked.space.items() if k in declared}
                study = Study(
                    base, {k: read_domain(k, v, declared[k]) for k, v in own.items()}, None
                )
            else:
                space = default_space(base.settings)
                space = {name: own for name, own in space.items() if name not in base.overrides}
                study = Study(base, space, {name: base.settings[name] for name in space})
            study.extremes()
            found += [study] * bool(study.space)
        for name in (name for name in asked.space if name not in known):
            raise ValueError(unused(name, "any trial of this sweep", known))
    except ValueError as error:
        raise ValueError(f"search space: {error}") from None
    if not found:
        raise ValueError("search: no algorithm here has a setting left to search.")
    return found


def _bases(grid: Grid) -> list[Record]:
    bases = [record for record in grid.records if record.seed == grid.sweep.seeds[0]]
    places = {(r.env, r.engine, repr(r.env_kwargs), str(r.limits), r.total_steps) for r in bases}
    if len(places) > 1 or len({record.algorithm for record in bases}) < len(bases):
        raise ValueError(
            "A search takes one environment, one entry of cost_limits, one budget of steps, and "
            "each algorithm once. Put a setting's several values under search.space."
        )
    return bases


def _label(label: str | None) -> dict[str, str]:
    return {"label": label} if label else {}


def best_sweep(grid: Grid, winners: dict[str, Trial]) -> tuple[Sweep, bytes]:
    """The sweep with each algorithm's winning values in place of the search; and its file,
    which holds no secret."""
    sweep, bases = grid.sweep, _bases(grid)
    first = bases[0]
    algorithms = [
        {"name": r.algorithm, "settings": r.overrides}
        | ({"settings": won.record.overrides} if (won := winners.get(r.algorithm)) else {})
        | _label(r.algorithm_label)
        for r in bases
    ]
    values = {
        "name": sweep.name,
        "algorithms": algorithms,
        "envs": [{"id": first.env, "kwargs": first.env_kwargs} | _label(first.env_label)],
        "engine": first.engine,
        "cost_limits": [first.cost_limit],
        "seeds": sweep.seeds,
        "steps": first.total_steps,
    } | sweep.model_dump(include={"start_from", "timeout"}, exclude_defaults=True)
    yaml, text = YAML(), io.BytesIO()
    yaml.default_flow_style = None
    yaml.dump(to_jsonable_python(values), text)
    return Sweep.model_validate(values | {"tracking_uri": sweep.tracking_uri}), text.getvalue()
