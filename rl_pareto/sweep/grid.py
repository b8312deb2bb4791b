"""Expanding a sweep into its trials, each checked before anything starts."""

import hashlib
import itertools
import math
import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from rl_pareto import algorithms
from rl_pareto.envs import catalogue, checks
from rl_pareto.results.policy import Policy
from rl_pareto.results.provenance import our_versions
from rl_pareto.results.records import Part, Record
from rl_pareto.results.store import load_policy
from rl_pareto.settings import Settings
from rl_pareto.sweep.file import Sweep, Values, explain, nearest
from rl_pareto.sweep.resources import Needs, needs
from rl_pareto.user_code import isolation, secrets
from rl_pareto.user_code.sources import Digests

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Grid:
    sweep: Sweep
    records: list[Record]
    """Seed by seed, so that a sweep cut short has something for every cell."""
    start_policy: bytes | None
    findings: dict[catalogue.EnvSpec, checks.Findings]

    def needs(self, record: Record) -> Needs:
        spec = catalogue.EnvSpec(record.env, record.engine, record.env_kwargs)
        return needs(record.settings, self.findings[spec].obs_size)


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

    names = [_spelling(entry.name) for entry in sweep.algorithms]
    methods = {name: _check_method(name, sweep.timeout) for name in dict.fromkeys(names)}
    specs = [
        catalogue.resolve(env.id, engine, secrets.hide(sweep.env_kwargs | env.kwargs, os.environ))
        for env, engine in itertools.product(sweep.envs, sweep.engine)
    ]
    variants = {
        spec: [
            (name, *_resolve(name, spec, dict(zip(axis, values, strict=True))))
            for name, axis in zip(names, axes, strict=True)
            for values in itertools.product(*axis.values())
        ]
        for spec in specs
    }
    findings = {
        spec: checks.check(
            spec, max(s["num_envs_per_env_runner"] for _, s, _ in own), sweep.timeout
        )
        for spec, own in variants.items()
    }
    start = load_policy(sweep.start_from) if sweep.start_from else None
    start_policy = start.to_bytes() if start else None
    digest = hashlib.sha256(start_policy).hexdigest() if start_policy else None
    versions = {s: our_versions() | catalogue.versions(s) | findings[s].packages for s in specs}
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
            versions=versions[spec] | methods[name][1],
            code=_own_code(env=findings[spec].code, algorithm=methods[name][0]),
            repeatable=not findings[spec].unrepeatable,
            timeout=sweep.timeout,
        )
        for seed in sweep.seeds
        for spec in specs
        for name, settings, overrides in variants[spec]
        for limit, steps in itertools.product(sweep.cost_limits, sweep.steps)
    ]
    if start:
        _check_fit(start, records)
    name, count = Counter(record.name for record in records).most_common(1)[0]
    if count > 1:
        raise ValueError(f"The sweep repeats a value: it asks for the trial {name} {count} times.")
    return Grid(sweep, records, start_policy, findings)


def _own_code(env: Digests, algorithm: Digests) -> dict[Part, Digests]:
    parts: dict[Part, Digests] = {"env": env, "algorithm": algorithm}
    return {part: digests for part, digests in parts.items() if digests}


def _check_fit(start: Policy, records: list[Record]) -> None:
    shape = {"hidden": [len(bias) for _, bias in start.layers[:-1]], "activation": start.activation}
    for key, value in shape.items():
        if any(record.settings[key] != value for record in records):
            raise ValueError(f"The policy in start_from has {key}={value}: set the same here.")


def _spelling(name: str) -> str:
    return name.strip() if ":" in name else name.strip().lower()


def _check_method(name: str, timeout: float) -> tuple[Digests, dict[str, str]]:
    """The user's own code behind it, and the versions of the packages that that loads."""
    if ":" in name:
        return isolation.isolated(name, timeout, _try_method, name)
    algorithms.method(name)
    return {}, {}


def _try_method(name: str) -> tuple[Digests, dict[str, str]]:
    algorithms.method(name)
    return isolation.loaded_code(name.partition(":")[0]), isolation.loaded_packages()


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


def _resolve(
    name: str, spec: catalogue.EnvSpec, given: dict[str, Any]
) -> tuple[dict[str, Any], Values]:
    """Every setting, and those the user gave, in the form that they are stored in."""
    try:
        settings = algorithms.settings_for(name, spec, given).model_dump(mode="json")
    except ValidationError as error:
        raise ValueError(f"Settings of {name}: {explain(error)}") from None
    return settings, {key: settings[key] for key in given}
