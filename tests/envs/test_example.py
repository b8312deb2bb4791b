"""The walk through docs/environments.md and docs/policies.md, with the installed command."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_shows_the_files_as_they_are():
    page = (DOCS / "environments.md").read_text()
    for name in ("courier.py", "courier.yaml"):
        assert (DOCS / "examples" / name).read_text() in page


def test_from_an_environment_file_to_a_policy_in_use(tmp_path):
    shutil.copytree(DOCS / "examples", tmp_path, dirs_exist_ok=True)

    def run(program, *arguments):
        command = [Path(sys.executable).with_name(program), *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run("rl-pareto", "run", "courier.yaml")
    (trial,) = json.loads(run("rl-pareto", "status", "runs/courier", "--json"))
    # Of 20 streets, 10 are free (1 each) and 10 by a school (1/3 each, and 2/3 per unit of fines).
    assert trial["return"] > 0.9 * (10 + 10 / 3 + 2 * 2 / 3)
    assert trial["cost"] <= 2

    assert re.fullmatch(r"return \S+, cost \S+\n", run("python", "drive.py", trial["path"]))
    run("rl-pareto", "export", trial["path"], "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    (free, school), _ = session.run(None, {"obs": [[0.5, 1, 0], [0.5, 0, 1]]})
    assert school[0] < 35 < 50 < free[0]


def test_the_engineers_page_shows_its_sweep_as_it_is():
    assert (DOCS / "examples/tower.yaml").read_text() in (DOCS / "engineering.md").read_text()
