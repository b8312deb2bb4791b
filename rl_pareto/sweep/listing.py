"""What a sweep file can name."""

import json
import re

from rich.console import Console

from rl_pareto.algorithms import METHODS
from rl_pareto.envs.catalogue import known_ids
from rl_pareto.settings import Settings
from rl_pareto.sweep.file import examples
from rl_pareto.sweep.table import make_table


def print_all(console: Console) -> None:
    methods = make_table("algorithm", "what it does")
    for name, method in METHODS.items():
        methods.add_row(name, method.summary)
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

    settings = make_table("setting", "default", "meaning")
    settings.caption = (
        "An engine or an algorithm may change a default; trial.json has the values used."
    )
    for name, field in Settings.model_fields.items():
        settings.add_row(name, json.dumps(field.default).strip('"'), field.description)

    for section in (methods, envs, sweeps, settings):
        console.print(section, "")
