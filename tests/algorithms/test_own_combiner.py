"""The combiner that docs/research.md shows, run from a sweep file."""

import shutil
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from known_optima import Knapsack
from sweep.harness import command

from rl_pareto import Combiner, Method
from rl_pareto.learning.state import flatten, restore
from rl_pareto.store.trials import list_trials

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs/examples/seesaw.py"


def test_the_page_shows_the_file_as_it_is():
    assert EXAMPLE.read_text() in (ROOT / "docs/research.md").read_text()


def test_it_holds_a_limit(tmp_path, monkeypatch):
    for module in (EXAMPLE, ROOT / "tests/known_optima.py"):
        shutil.copy(module, tmp_path)
    sweep = "algorithms: seesaw:Seesaw\nenvs: known_optima:Knapsack-v0\ncost_limits: 4\nsteps: 80k"
    (tmp_path / "own.yaml").write_text(sweep)
    monkeypatch.chdir(tmp_path)

    assert command("run", "own.yaml", "--set=validation_episodes=600")[0] == 0

    (trial,) = list_trials(tmp_path / "runs/own")
    assert trial.result["cost"] <= 4
    assert trial.result["return"] >= 0.85 * Knapsack.optimum(4)
    assert trial.curves()["share"].std() > 0


def test_a_combiners_state_comes_back_with_its_types():
    @dataclass
    class Remembering(Combiner):
        past: list = field(default_factory=list)

    used, fresh = Remembering(None), Remembering(None)
    used.past = [np.float32([[1, 2]]), (1, np.int8(2)), {3: deque([0.5], 4)}]
    used.undeclared = {7}
    restore(fresh, flatten(used))
    assert repr(vars(fresh)) == repr(vars(used))
    used.past = [len]
    with pytest.raises(ValueError, match="cannot hold a builtin_function"):
        flatten(used)


def test_an_unknown_step_rule_is_refused():
    with pytest.raises(ValueError, match="'replay', not 'trust_region'"):
        Method("Mine", Combiner, "trust_region")
