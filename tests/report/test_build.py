import re
import subprocess
import sys
from pathlib import Path

import pytest
from scored_trials import scores, steady_policy, write_trial

from rl_pareto.report.build import build_report
from rl_pareto.store import trials as store
from rl_pareto.store.archive import archive

NASTY = r"<script>$\frac{$ & _x%"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for seed in range(2):
        for index, label in enumerate(["plain", NASTY]):
            chosen = {"label": label}
            fields = {"settings": chosen, "overrides": chosen, "sweep": NASTY, "seed": seed}
            fields["versions"] = {"numba": str(seed)}
            trial = write_trial(
                folder, "control", 20 + seed + index, policy=steady_policy(0), **fields
            )
            trial.write_evaluation("reference", scores(19, 22 + seed, engine="reference"))
    write_trial(folder, "cpo", state="failed")
    build_report([folder])
    return folder


def test_the_page_stands_alone_and_links_every_file(sweep):
    page = (sweep / "report" / "index.html").read_text()
    linked = set(re.findall(r'href="([^#][^"]*)"', page))
    assert linked == contents(sweep / "report").keys() - {"index.html", ".report.json"}
    figures = {name.partition("-")[0] for name in linked if name.endswith(".pdf")}
    assert figures == {"curves", "setting", "paths", "front", "inside", "distribution"}
    assert page.count("<img") == page.count("data:image/png;base64,iVBOR") == 6
    assert "<script" not in page and "&lt;script&gt;" in page
    assert str(sweep) not in page
    assert "different versions of numba" in page


def test_an_archive_is_small_and_rebuilds_the_same_report(sweep, tmp_path):
    copies = archive([sweep], tmp_path)
    assert len(copies) == 5
    for copy in copies:
        assert sum(f.stat().st_size for f in Path(copy.path).rglob("*") if f.is_file()) < 5500
    assert contents(build_report([tmp_path]).parent) == contents(sweep / "report")


def test_an_archive_keeps_what_it_is_asked_to_and_never_thins_its_source(sweep, tmp_path):
    copy = archive([sweep], tmp_path, policies=True, columns=["kl"])[0]
    assert copy.policy().std == [0]
    assert copy.curves()["kl"][-1] == pytest.approx(0.01, rel=0.01)
    with pytest.raises(ValueError, match="full trial"):
        archive([sweep], sweep)
    assert len(store.list_trials(sweep)[0].curves()["steps"]) == 200


def test_a_sweep_with_nothing_finished_says_so(tmp_path):
    write_trial(tmp_path, state="pending")
    write_trial(tmp_path, seed=1, state="failed")
    page = build_report([tmp_path]).read_text()
    assert "seed 1, failed: The gradient is not finite." in page
    assert "No trial has finished." in page
    assert "Drawn from unfinished trials: CONTROL on Goal1." in page


def test_a_report_replaces_its_own_files_and_no_others(tmp_path):
    for limit in (25, 50):
        write_trial(tmp_path / str(limit), cost_limit=limit, state="pending")
    out = build_report([tmp_path / "25"], tmp_path / "out").parent
    (out / "notes.md").write_text("mine")
    build_report([tmp_path / "50"], out)
    assert {file.stem for file in out.glob("*.md")} == {"notes", "results-fast-limit50", "trials"}

    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(ValueError, match="would overwrite"):
        build_report([tmp_path / "25"], tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_report_needs_no_ray_mlflow_or_torch():
    code = "import sys, rl_pareto.report.build; print({'ray', 'mlflow', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
