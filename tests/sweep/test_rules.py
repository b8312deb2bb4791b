"""A user's rule among the algorithms, and as the start of training."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sweep.harness import command, trials, write_sweep

from rl_pareto import config_for, load_policy
from rl_pareto.report.build import build_report
from rl_pareto.user_code.watchdog import last_words


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_rules_are_tested_and_reported_and_training_never_ends_below_one():
    algorithms = ["control", "my_lab:half_way", "my_lab:flat_out"]
    keys = {"envs": "my_lab:Dial-v0", "cost_limits": 5.5, "start_from": "my_lab:half_way"}
    settings = {"test_episodes": 800, "validation_episodes": 20}
    write_sweep(Path(), algorithms=algorithms, steps=3000, settings=settings, **keys)
    code, output = command("run", "sweep.yaml", "--out", "out")
    assert code == 0, output
    trained, flat_out, half_way = trials("out")
    assert [half_way.outcome[key] for key in ("return", "cost", "verdict")] == [5, 5, "feasible"]
    assert (flat_out.outcome["cost"], flat_out.outcome["verdict"]) == (10, "infeasible")
    assert half_way.progress.steps == 0 and half_way.record.start_from is None
    assert trained.outcome["verdict"] == "feasible" and trained.outcome["return"] >= 5
    assert trained.curves()["return"][0] == pytest.approx(5, abs=0.5)

    assert load_policy(half_way.path).act(np.zeros(2)) == [0.5]
    assert "use that function" in command("export", half_way.path, "rule.onnx")[1]
    assert "a rule, not trained" in build_report(["out"]).read_text()
    evaluate = "evaluate", half_way.path, "--episodes", 3, "--workers", 1, "--json"
    output = command(*evaluate)[1]
    assert json.loads(output[output.index("[\n") :])[0]["return"] == 5
    Path("my_lab.py").write_text(Path("my_lab.py").read_text().replace("[0.5]", "[0.6]"))
    assert "my_lab.py changed" in command(*evaluate)[1]


@pytest.mark.usefixtures("ray_session")
def test_a_rule_is_imitated_and_then_left_alone_until_the_critics_have_learnt():
    from envs.tanks import next_valve

    config = config_for("control").environment("envs.tanks:Tank-v0").debugging(seed=0)
    algo = config.training(cost_limit=2, total_steps=20_000).build_algo()
    algo.start_from(next_valve)
    start, obs = algo.policy(), np.c_[[1, 2, 3], np.eye(3)]
    expected = [[0.1, 1], [0.2, 2], [0.3, 0]]
    np.testing.assert_allclose(start.with_noise(0).act(obs), expected, atol=0.03)
    assert algo.train()["curve"]["steps"] > start.steps > 0
    assert np.array_equal(algo.policy().flat_weights, start.flat_weights)
    while algo.steps < 8000:
        algo.train()
    assert not np.array_equal(algo.policy().flat_weights, start.flat_weights)


def test_a_rule_that_hangs_beside_environment_processes_is_named(tmp_path):
    (tmp_path / "stuck.py").write_text("import time\ndef rule(obs):\n    time.sleep(100)")
    script = """
import sys, numpy
from rl_pareto.envs.registry import resolve
from rl_pareto.evaluation.episodes import run_episodes
from rl_pareto.policy.rule import Rule
from rl_pareto.user_code.watchdog import watching
spec = resolve("ConstrainedCartPole-v0").with_settings({"num_env_processes": 1})
with watching({"stuck"}, 0.5, sys.stderr):
    run_episodes(Rule("stuck:rule", spec), spec, 1, numpy.random.SeedSequence(0))
"""
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )

    assert ended.returncode and "No answer from" in last_words(ended.stderr)
    assert "line 3 in rule" in last_words(ended.stderr)
