"""The path that docs/research.md shows, from a loss and a network to a table."""

import shutil
from pathlib import Path

from sweep.harness import command

from rl_pareto.store.trials import list_trials

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_runs_as_it_is_shown(tmp_path, monkeypatch):
    for name in ("my_lab.py", "idea.yaml"):
        assert (DOCS / "examples" / name).read_text() in (DOCS / "research.md").read_text()
    work = shutil.copytree(DOCS / "examples", tmp_path / "work")

    monkeypatch.chdir(work)

    def run(*arguments):
        code, output = command(*arguments)
        assert code == 0, output

    run("run", "idea.yaml", "--set=seeds=1", "--set=steps=6k", "--set=test_episodes=20")
    own = [t for t in list_trials(work / "runs/idea") if t.record.algorithm == "my_lab:IDEA"]
    weak, strong = sorted(own, key=lambda trial: trial.record.settings["pull"])
    assert strong.curves()["kl"].mean() < weak.curves()["kl"].mean()
    assert (
        weak.record.code.keys() == {"env", "algorithm", "network"}
        and "hidden" not in weak.record.settings
    )

    (work / "my_lab.py").write_text("raise SystemExit(1)")  # Nothing that follows needs it.
    run("export", weak.path, "policy.onnx")
    run("evaluate", weak.path, "--episodes", 4)
    run("report", "runs/idea")
    table = (work / "runs/idea/report/results-gymnasium-limit2.md").read_text()
    assert all(name in table for name in ("pull=0.1", "PPO-Lag", "FOCOPS", "CUP", "P3O", "CRPO"))
