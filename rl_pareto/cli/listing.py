"""What a sweep file can name."""

import json
import re
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from rl_pareto.algorithms import method
from rl_pareto.algorithms.resolve import built_in_settings, declared_for, settings_for
from rl_pareto.cli.terminal import make_table
from rl_pareto.envs.registry import known_ids, resolve
from rl_pareto.names import ALIASES, METHOD_NAMES
from rl_pareto.sweep.file import examples, make_sweep


def print_all(console: Console) -> None:
    methods = make_table("algorithm", "what it does")
    for name in METHOD_NAMES:
        methods.add_row(name, method(name).summary)
    methods.add_row("my_module:MyCombiner", "Your own.")

    envs = make_table("default engine", "environments")
    ids = known_ids() | {"my_module:MyEnv-v0": "gymnasium"}
    for engine in dict.fromkeys(ids.values()):
        envs.add_row(engine, " ".join(name for name in ids if ids[name] == engine))

    sweeps = make_table("example sweep", "what it runs")
    for name, path in examples().items():
        comment = re.match(r"(#.*\n)*", path.read_text(encoding="utf-8"))
        summary = " ".join(comment[0].replace("#", "").split()) if comment else ""
        sweeps.add_row(name, re.split(r"(?<=\.) ", summary)[0])

    settings = make_table("setting", "meaning")
    settings.caption = "Defaults depend on the environment. See them: rl-pareto list ENV ALGORITHM"
    for name, declaration in built_in_settings().items():
        settings.add_row(name, declaration.meaning)

    for section in (methods, envs, sweeps, settings):
        console.print(section, "")


def print_settings(
    console: Console, names: Sequence[str], engine: str | None, changes: Sequence[str]
) -> None:
    """What a trial would get, given an environment and an algorithm, or one of them."""
    envs = [name for name in names if re.search(r"-v\d+$", name, re.IGNORECASE)] or [
        n for n in names[:1] if n.lower() not in {*METHOD_NAMES, *ALIASES}
    ]
    algorithm = next((name for name in names if name not in envs), "control")
    spec = resolve(envs[0] if envs else "SafetyPointGoal1-v0", engine)
    values: dict[str, Any] = {"name": "list", "algorithms": algorithm, "envs": spec.id}
    sweep = make_sweep(values, changes, "list")
    name, given = sweep.algorithms[0].name, sweep.changes
    declared = declared_for(name, spec, given)
    table = make_table("setting", "value", "meaning")
    table.title = f"{name} on {spec.id}, {spec.engine} engine, {sweep.steps[0]:,} steps"
    for key, value in settings_for(name, spec, sweep.steps[0], given).items():
        table.add_row(key, json.dumps(value).strip('"'), declared[key].meaning)
    console.print(table)
