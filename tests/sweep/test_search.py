"""A search in a sweep file."""

import itertools
from pathlib import Path

import pytest
from sweep.harness import FAST, Process, fake_trial, mlflow_runs, run_sweep, trials, write_sweep

from rl_pareto.report.build import build_report
from rl_pareto.store import search
from rl_pareto.store.archive import archive
from rl_pareto.store.folder import Folder
from rl_pareto.sweep.file import make_sweep
from rl_pareto.sweep.grid import expand
from rl_pareto.sweep.search.study import studies
from rl_pareto.tracking.tracker import database_uri


def test_a_killed_search_goes_on_and_its_winner_is_trained_on_fresh_seeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    space = {"lr": {"log": [1e-6, 1e-2]}, "hidden": [[8], [16, 16]]}
    keys = {"algorithms": "ppo-lag", "envs": "my_lab:Dial-v0", "cost_limits": 20, "steps": 6000}
    write_sweep(tmp_path, **keys, seeds=[1, 2], search={"trials": 9, "space": space})
    out = Folder.at("out")
    with run_sweep(tmp_path, "--out", "out") as first:
        first.until(lambda: sum(t.has_ended for t in search.search_trials(out)) >= 3)
    before = {t.record.id: t.result for t in search.search_trials(out) if t.has_ended}
    with run_sweep(tmp_path, "--out", "out") as second:
        assert second.wait() == 0, second.output

    searched, final = search.search_trials(out), trials("out")
    assert [search.number(trial) for trial in searched] == list(range(9))
    assert before.items() <= {t.record.id: t.result for t in searched}.items()
    assert {trial.state for trial in searched} == {"finished", "stopped"}
    assert all(t.progress.steps < 4000 for t in searched if t.state == "stopped")
    best = max((t for t in searched if t.result), key=lambda t: t.result["return"])
    assert [trial.record.seed for trial in final] == [1, 2]
    assert all(trial.record.settings == best.record.settings for trial in final)
    with Process(
        "rl-pareto", "run", "out/best.yaml", "--out", "out", "--dry-run", cwd="."
    ) as again:
        assert again.wait() == 0 and ": 2 already finished" in again.output

    runs = mlflow_runs(database_uri(out), "sweep")[1]
    assert sorted("search" in run.data.tags for run in runs) == [False] * 2 + [True] * 9
    assert "RUNNING" not in {run.info.status for run in runs}
    archive(["out"], "kept")
    tables = [build_report([own]).with_name("search-ppo-lag.md") for own in ("out", "kept")]
    assert tables[0].read_text() == tables[1].read_text()
    assert f"**{search.number(best)}**" in Path(tables[0]).read_text()


def test_a_policy_that_holds_its_limit_outranks_any_that_does_not(tmp_path):
    results = [(2e9, 20, "feasible"), (-5e9, 20, "feasible"), (9e9, 24, "undecided")]
    results += [(1, 26, "infeasible"), (9e9, 90, "infeasible")]
    merits = []
    for seed, result in enumerate(results):
        trial = fake_trial(tmp_path, seed=seed)
        trial.finish(None, dict(zip(("return", "cost", "verdict"), result, strict=True)))
        merits.append(search.merit(trial))
    assert all(a > b for a, b in itertools.pairwise(merits))


def planned(**keys):
    return studies(
        expand(make_sweep({"name": "a", "algorithms": "control", "envs": FAST} | keys, [], "a"))
    )


def test_the_default_space_begins_with_the_defaults_and_leaves_given_settings_alone():
    control, cpo = planned(algorithms=["control", "cpo"], search=None, settings={"gamma": 0.9})
    assert "lr" in control.space and "max_kl" in cpo.space and "gamma" not in control.space
    assert control.record(control.first, 0).settings == control.base.settings
    assert all(control.space[name].holds(value) for name, value in control.first.items())


@pytest.mark.parametrize(
    ("space", "keys", "message"),
    [
        ({"lrr": [1, 2]}, {}, "Did you mean 'lr'"),
        ({"lr": 0.1}, {}, "write {log"),
        ({"lr": {"log": [0.1, 0.01]}}, {}, "low < high"),
        ({"gamma": {"range": [0.9, 2]}}, {}, "less than or equal to 1"),
        ({"hidden": [64, 128]}, {}, "each choice is a list"),
        ({"max_kl": [0.1, 0.2]}, {}, "no effect"),
        ({"test_episodes": [10, 20]}, {}, "cannot be searched"),
        ({"lr": [0.1, 0.2]}, {"settings": {"lr": 0.1}}, "also given"),
        ({}, {"cost_limits": [10, 25]}, "one entry of cost_limits"),
        ({}, {"seeds": 10**9}, "search's own"),
    ],
)
def test_a_search_that_cannot_be_honoured_is_refused(space, keys, message):
    with pytest.raises(ValueError, match=message):
        planned(search={"space": space}, **keys)
