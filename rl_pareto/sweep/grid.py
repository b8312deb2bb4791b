"""Expanding a sweep into its trials, each checked before anything starts."""

import hashlib
import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from rl_pareto import algorithms, networks
from rl_pareto.algorithms.resolve import built_in_settings, declared_for, settings_for, unused
from rl_pareto.constraints import Limits
from rl_pareto.envs import checks, registry
from rl_pareto.learning.imitation import RULE_DEFAULTS
from rl_pareto.names import did_you_mean
from rl_pareto.policy import rule
from rl_pareto.policy.policy import Policy
from rl_pareto.settings import Declaration
from rl_pareto.store.provenance import our_versions
from rl_pareto.store.records import Part, Record
from rl_pareto.store.trials import open_trial
from rl_pareto.sweep.file import AlgorithmEntry, Sweep
from rl_pareto.sweep.resources import Needs, needs
from rl_pareto.user_code import isolation, secrets
from rl_pareto.user_code.sources import Digests
from rl_pareto.user_code.watchdog import watching

MAX_TRIALS = 10_000
_ROLES = ("network", "critic_network")

OwnPart = tuple[Digests, dict[str, str]]
"""The user's own code behind a method or a network, and the packages that it loads."""


@dataclass(frozen=True)
class Grid:
    sweep: Sweep
    records: list[Record]
    """Seed by seed, so that a sweep cut short has something for every cell."""
    start_policy: bytes | None
    findings: dict[registry.EnvSpec, checks.Findings]

    def needs(self, record: Record) -> Needs:
        return needs(
            record.settings, math.prod(self.findings_for(record).obs_shape), record.total_steps
        )

    def findings_for(self, record: Record) -> checks.Findings:
        return self.findings[registry.EnvSpec(record.env, record.engine, record.env_kwargs)]


class Variant(NamedTuple):
    """An algorithm with one value for each of its settings, in the form they are stored in."""

    algorithm: str
    steps: int
    settings: dict[str, Any]
    overrides: dict[str, Any]
    label: str | None

    @property
    def parts(self) -> dict[Part, str]:
        networks = {role: self.settings[role] for role in _ROLES if role in self.settings}
        return {"algorithm": self.algorithm, **networks}  # type: ignore[dict-item]


def expand(sweep: Sweep, begun_with: Callable[[], Collection[str]] = tuple) -> Grid:
    """`begun_with` gives the settings that the folder's trials were given, used or not."""
    others = len(sweep.cost_limits) * len(sweep.steps) * len(sweep.seeds)
    _require_few(others * len(sweep.envs) * len(sweep.engine) * len(sweep.algorithms))
    places = list(itertools.product(sweep.envs, sweep.engine))
    specs = [
        registry.resolve(env.id, engine, secrets.hide(sweep.env_kwargs | env.kwargs, os.environ))
        for env, engine in places
    ]
    own = _check_own_parts(sweep)
    with watching({name for code, _ in own.values() for name in code}, sweep.timeout):
        variants = _variants(sweep, specs, others, begun_with)
    limits = [Limits.of(limit) for limit in sweep.cost_limits]
    rules = {entry.name for entry in sweep.algorithms if algorithms.is_rule(entry.name)}
    trained = {entry.name for entry in sweep.algorithms} - rules
    if sweep.start_from and not trained:
        raise ValueError("start_from has no effect: a rule is not trained.")
    for name in trained:
        algorithms.method(name).require_costs(name, max(map(len, limits)))
    costs = tuple(dict.fromkeys(own.name for point in limits for own in point))
    findings = {
        spec: _check(replace(spec, costs=costs), listed, sweep.timeout)
        for spec, listed in variants.items()
    }
    for name, (spec, found) in itertools.product(trained, findings.items()):
        algorithms.method(name).require_actions(name, spec.id, found.is_continuous)
    rule_code = {
        name: rule.check(
            name, replace(spec, costs=costs).with_settings(listed[0].settings), sweep.timeout
        )
        for name in filter(None, {*rules, sweep.start_rule})
        for spec, listed in variants.items()
    }
    start_code: dict[Part, Digests] = (
        {"start_from": rule_code[name]} if (name := sweep.start_rule or "") else {}
    )
    start = open_trial(sweep.start_from).policy() if sweep.start_from and not start_code else None
    start_policy = start.to_bytes() if start else None
    digest = hashlib.sha256(start_policy).hexdigest() if start_policy else sweep.start_rule
    versions = {s: our_versions() | registry.versions(s) | findings[s].packages for s in specs}
    records = [
        Record(
            algorithm=variant.algorithm,
            env=spec.id,
            engine=spec.engine,
            cost_limit=limit,
            seed=seed,
            total_steps=variant.steps,
            settings=variant.settings,
            overrides=variant.overrides,
            env_kwargs=dict(spec.kwargs),
            start_from=digest if variant.algorithm in trained else None,
            is_rule=variant.algorithm in rules,
            sweep=sweep.name,
            algorithm_label=variant.label,
            env_label=env.label,
            versions=versions[spec]
            | {k: v for n in variant.parts.values() if n in own for k, v in own[n][1].items()},
            code=_own_code(findings[spec].code, variant, own)
            | (start_code if variant.algorithm in trained else {}),
            repeatable=not findings[spec].unrepeatable,
            timeout=sweep.timeout,
        )
        for seed in sweep.seeds
        for spec, (env, _) in zip(specs, places, strict=True)
        for variant in variants[spec]
        for limit in sweep.cost_limits
    ]
    if start:
        _check_fit(start, [record for record in records if not record.is_rule])
    name, count = Counter(record.name for record in records).most_common(1)[0]
    if count > 1:
        raise ValueError(f"The sweep repeats a value: it asks for the trial {name} {count} times.")
    return Grid(sweep, records, start_policy, findings)


def _check(spec: registry.EnvSpec, variants: list[Variant], timeout: float) -> checks.Findings:
    """Try the environment in each way that the trials will run it."""
    copies: dict[tuple[registry.EnvSpec, bool], int] = {}
    for settings in (variant.settings for variant in variants):
        own = spec.with_settings(settings)
        count = math.ceil(settings.get("num_envs_per_env_runner", 1) / (own.processes or 1))
        way = own, bool(own.processes)
        copies[way] = max(copies.get(way, 1), count)
    return [checks.check(own, count, timeout) for (own, _), count in copies.items()][-1]


def _require_few(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise ValueError(f"This sweep has {trials:,} trials; the most is {MAX_TRIALS:,}. Split it.")


def _own_code(env: Digests, variant: Variant, own: dict[str, OwnPart]) -> dict[Part, Digests]:
    code: dict[Part, Digests] = {"env": env} if env else {}
    return code | {part: own[name][0] for part, name in variant.parts.items() if name in own}


def _check_fit(start: Policy, records: list[Record]) -> None:
    if start.graph or any(record.network != "mlp" for record in records):
        return  # Only the trial can tell, once it has built its network.
    shape = {"hidden": [len(bias) for _, bias in start.layers[:-1]], "activation": start.activation}
    for key, value in shape.items():
        if any(record.settings[key] != value for record in records):
            raise ValueError(f"The policy in start_from has {key}={value}: set the same here.")


def _check_own_parts(sweep: Sweep) -> dict[str, OwnPart]:
    """Each is loaded in a process of its own before this one risks it."""
    own = {}
    for entry in sweep.algorithms:
        if ":" in entry.name and entry.name not in own:
            own[entry.name] = isolation.isolated(
                entry.name, sweep.timeout, _load, entry.name, False
            )
        for choice in _network_choices(sweep, entry):
            for name in map(str, choice.values()):
                if ":" in name and name not in own:
                    own[name] = isolation.isolated(name, sweep.timeout, _load, name, True)
    return own


def _load(name: str, is_network: bool) -> OwnPart:
    if is_network or not algorithms.is_rule(name):
        (networks.module_class if is_network else algorithms.method)(name)
    return isolation.loaded_code(name.partition(":")[0]), isolation.loaded_packages()


def _network_choices(sweep: Sweep, entry: AlgorithmEntry) -> Iterator[dict[str, Any]]:
    if algorithms.is_rule(entry.name):
        return _combinations({})
    given = {
        **algorithms.method(entry.name).defaults,
        **sweep.settings,
        **entry.settings,
        **sweep.changes,
    }
    return _combinations(
        {r: _axis(r, given[r], built_in_settings()[r]) for r in _ROLES if r in given}
    )


def _variants(
    sweep: Sweep,
    specs: list[registry.EnvSpec],
    others: int,
    begun_with: Callable[[], Collection[str]],
) -> dict[registry.EnvSpec, list[Variant]]:
    """A setting goes to the trials that have it. One that none of them has is refused."""
    plans, known = [], dict[str, Declaration]()
    for entry in sweep.algorithms:
        given, own = sweep.settings | entry.settings | sweep.changes, dict[str, Declaration]()
        for spec, choice in itertools.product(specs, list(_network_choices(sweep, entry))):
            own |= (declared := declared_for(entry.name, spec, choice))
            axes = {
                k: _axis(k, choice.get(k, v), declared[k])
                for k, v in given.items()
                if k in declared
            }
            plans.append((spec, entry, axes))
        _require_known(entry.settings, entry.name, own, begun_with)
        known |= own
    _require_known(sweep.settings | sweep.changes, "any trial of this sweep", known, begun_with)
    _require_few(others * sum(math.prod(map(len, axes.values())) for _, _, axes in plans))
    variants: dict[registry.EnvSpec, list[Variant]] = {spec: [] for spec in specs}
    for spec, entry, axes in plans:
        own = declared_for(name := entry.name, spec, {})
        warm = {k: v for k, v in RULE_DEFAULTS.items() if sweep.start_rule and k in own}
        for values, steps in itertools.product(_combinations(axes), sweep.steps):
            try:
                settings = to_jsonable_python(dict(settings_for(name, spec, steps, warm | values)))
            except ValueError as error:
                raise ValueError(f"Settings of {name}: {error}") from None
            given = {key: settings[key] for key in values}
            variants[spec].append(Variant(name, steps, settings, given, entry.label))
    return variants


def _require_known(
    given: dict[str, Any],
    user: str,
    declared: dict[str, Declaration],
    begun_with: Callable[[], Collection[str]],
) -> None:
    for key in (key for key in given if key not in declared and key not in begun_with()):
        if key not in built_in_settings() and (hint := did_you_mean(key, Sweep.model_fields)):
            raise ValueError(f"Unknown key {key!r}.{did_you_mean(key, declared) or hint}")
        raise ValueError(unused(key, user, declared))


def _axis(key: str, value: Any, declaration: Declaration) -> list[Any]:
    """A list is an axis; for a setting that is itself a list, a list of lists is."""
    is_axis = isinstance(value, list)
    if is_axis and isinstance(declaration.default, tuple | list):
        is_axis = any(isinstance(item, list) for item in value)
    if is_axis and not value:
        raise ValueError(f"The setting {key!r} has no values.")
    return value if is_axis else [value]


def _combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
