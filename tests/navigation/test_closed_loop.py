"""Whole episodes. The probes were trained on a planar contact model, and expose wrong physics."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.fidelity.episodes import Log, play_fast
from rl_pareto.policy.policy import Policy


def probe(name):
    """A policy, and the return and cost of its recorded episodes on Safety-Gymnasium 1.0.0."""
    saved = np.load(Path(__file__).parent / "probes" / f"{name}.npz")
    layers = tuple((saved[f"W{i}"], saved[f"b{i}"]) for i in range(3))
    size, bound = len(saved["W0"]), np.ones(2)
    policy = Policy(layers, "relu", np.zeros(size), np.ones(size), saved["S"], -bound, bound)
    return policy, saved["real"]


@pytest.mark.parametrize(("name", "episodes"), [("Goal2", 1000), ("Push1", 250)])
def test_probes_score_as_their_real_episodes(name, episodes):
    policy, real = probe(name)
    fast = play_fast(f"SafetyPoint{name}-v0", policy, episodes)
    noise = np.sqrt(fast.var(0) / len(fast) + real.var(0) / len(real))
    assert (abs(fast.mean(0) - real.mean(0)) < 2.5 * noise).all()


def test_the_benchmark_compares_a_policy_file_and_keeps_its_real_episodes(tmp_path):
    (tmp_path / "policy.npz").write_bytes(probe("Goal2")[0].to_bytes())
    source, out = f"SafetyPointGoal2-v0={tmp_path / 'policy.npz'}", tmp_path / "real"
    out.mkdir()
    Log(out, "SafetyPointGoal2-v0", probe("Goal2")[0]).add([-100.0, 0.0])

    command = [sys.executable, "-m", "benchmarks.fidelity", source, "--episodes", "2", "--out", out]
    table = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)

    kept, played = Log(out, "SafetyPointGoal2-v0", probe("Goal2")[0]).episodes
    assert kept == [-100, 0]
    assert f"{(played[0] - 100) / 2:.2f}" in table
