"""Expanding a sweep into its trials, each checked before anything starts."""

import hashlib
import itertools
import math
import platform
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError

from rl_pareto import algorithms
from rl_pareto.envs import catalogue
from rl_pareto.results.policy import Policy
from rl_pareto.results.store import Record, load_policy
from rl_pareto.settings import Settings
from rl_pareto.sweep.file import Sweep, Values, explain, nearest

MAX_TRIALS = 10_000
PACKAGES = ("rl-pareto", "ray", "torch", "numpy")


@dataclass(frozen=True)
class Grid:
    sweep: Sweep
    records: list[Record]
    """Seed by seed, so that a sweep cut short has something for every cell."""
    start_policy: bytes | None


def expand(sweep: Sweep) -> Grid:
    axes = [_axes(sweep.settings | entry.settings) for entry in sweep.algorithms]
    shared: list[list[Any]] = [
        sweep.envs,
        sweep.engine,
        sweep.cost_limits,
        sweep.steps,
        sweep.seeds,
    ]
    size = math.prod(map(len, shared)) * sum(math.prod(map(len, a.values())) for a in axes)
    if size > MAX_TRIALS:
        raise ValueError(f"This sweep has {size:,} trials; the most is {MAX_TRIALS:,}. Split it.")

    names = [_algorithm(entry.name) for entry in sweep.algorithms]
    specs = [
        catalogue.resolve(env.id.strip(), engine, sweep.env_kwargs | env.kwargs)
        for env, engine in itertools.product(sweep.envs, sweep.engine)
    ]
    variants = {
        engine: [
            (name, *_resolve(name, engine, dict(zip(axis, values, strict=True))))
            for name, axis in zip(names, axes, strict=True)
            for values in itertools.product(*axis.values())
        ]
        for engine in {spec.engine for spec in specs}
    }
    start = load_policy(sweep.start_from) if sweep.start_from else None
    start_policy = start.to_bytes() if start else None
    digest = hashlib.sha256(start_policy).hexdigest() if start_policy else None
    ours = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    versions = [ours | catalogue.versions(spec) for spec in specs]
    records = [
        Record(
            algorithm=name,
            env=spec.id,
            engine=spec.engine,
            cost_limit=limit,
            seed=seed,
            total_steps=steps,
            settings=settings,
            overrides=overrides,
            env_kwargs=dict(spec.kwargs),
            start_from=digest,
            sweep=sweep.name,
            versions=spec_versions,
        )
        for seed in sweep.seeds
        for spec, spec_versions in zip(specs, versions, strict=True)
        for name, settings, overrides in variants[spec.engine]
        for limit, steps in itertools.product(sweep.cost_limits, sweep.steps)
    ]
    if start:
        _check_fit(start, records)
    name, count = Counter(record.name for record in records).most_common(1)[0]
    if count > 1:
        raise ValueError(f"The sweep repeats a value: it asks for the trial {name} {count} times.")
    return Grid(sweep, records, start_policy)


def check_environments(records: list[Record]) -> None:
    """Try each environment once, so that a broken one stops the sweep before it starts."""
    for record in {(r.env, r.engine, repr(r.env_kwargs)): r for r in records}.values():
        catalogue.check(catalogue.resolve(record.env, record.engine, record.env_kwargs))


def _check_fit(start: Policy, records: list[Record]) -> None:
    shape = {"hidden": [len(bias) for _, bias in start.layers[:-1]], "activation": start.activation}
    for key, value in shape.items():
        if any(record.settings[key] != value for record in records):
            raise ValueError(f"The policy in start_from has {key}={value}: set the same here.")


def _algorithm(name: str) -> str:
    name = name.strip() if ":" in name else name.strip().lower()
    algorithms.method(name)
    return name


def _axes(settings: dict[str, Any]) -> dict[str, list[Any]]:
    """A list is an axis; for a setting that is itself a list, a list of lists is."""
    axes = {}
    for key, value in settings.items():
        if key not in Settings.model_fields:
            raise ValueError(f"Unknown setting {key!r}. {nearest(key, Settings.model_fields)}")
        is_axis = isinstance(value, list)
        if is_axis and isinstance(Settings.model_fields[key].default, tuple):
            is_axis = any(isinstance(item, list) for item in value)
        if is_axis and not value:
            raise ValueError(f"The setting {key!r} has no values.")
        axes[key] = value if is_axis else [value]
    return axes


def _resolve(name: str, engine: str, given: dict[str, Any]) -> tuple[Values, Values]:
    """Every setting, and those the user gave, in the form that they are stored in."""
    try:
        settings = algorithms.settings_for(name, engine, given).model_dump(mode="json")
    except ValidationError as error:
        raise ValueError(f"Settings of {name}: {explain(error)}") from None
    return settings, {key: settings[key] for key in given}
