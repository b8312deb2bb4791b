import itertools
from pathlib import Path

import numpy as np
import pytest

from rl_pareto.envs.registry import resolve
from rl_pareto.evaluation.rules import better_of
from rl_pareto.policy import rule

TANK = resolve("envs.tanks:Tank-v0")


def test_a_rule_meets_the_environments_own_spaces():
    played = rule.Rule("envs.tanks:next_valve", TANK)
    np.testing.assert_allclose(played.act(np.float32([5, 0, 1, 0])), [0.5, 2])
    np.testing.assert_allclose(played.act(np.float32([[50, 0, 0, 1]])), [[2, 0]])  # Clipped.


@pytest.mark.parametrize(
    "action",
    [None, {"flow": 1}, {"flow": np.nan, "valve": 1}, *({"flow": 1, "valve": v} for v in (0, 1.5))],
)
def test_what_is_no_action_is_refused(action):
    with pytest.raises(ValueError, match=r"mine .* action of Dict"):
        rule.Rule("mine", TANK, lambda _: action).act(np.float32([5, 0, 1, 0]))


def test_a_rule_with_a_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("integral.py").write_text(
        "errors = []\ndef act(obs):\n    errors.append(1)\n"
        "    return {'flow': len(errors) / 1000, 'valve': 1}"
    )
    with pytest.raises(ValueError, match="can keep no state"):
        rule.check("integral:act", TANK, 60)


def test_the_result_is_never_worse_than_a_feasible_rule():
    verdicts = ("feasible", "undecided", "infeasible")
    for ours, theirs, gain in itertools.product(verdicts, verdicts, (-1, 1)):
        scores = {"return": 0, "cost": 0, "episodes": 9}
        trained = "policy", scores | {"verdict": ours, "return": gain}
        kept, test = better_of(trained, ("rule", scores | {"verdict": theirs, "rule": "a:b"}))
        assert ("rule" in test) == (kept == "rule")
        if theirs == "feasible":
            assert test["verdict"] == "feasible" and test["return"] >= 0
        assert kept == "policy" or (ours, gain) != ("feasible", 1)
