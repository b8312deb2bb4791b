"""Refresh the tables and figures of docs/results.md from the summaries in results/.

python scripts/results_page.py

A table stands between `<!-- FOLDERS/NAME -->` and `<!-- end -->`: it is NAME.md of the report on
those folders of results/, which are joined by `+`. With `<!-- FOLDERS/NAME alone -->` the published
rows and the legend are left out. A figure is any `images/FOLDERS/NAME.png`.
"""

import re
import shutil
import tempfile
from pathlib import Path

from rl_pareto.report.build import build_report

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/results.md"
REPEATED = r"\| \*Published.*?\n(?=\n)", r"Return, then cost.*?\)\. ", r" Bold: the best.*"


def report_file(scratch: Path, name: str) -> Path:
    file = scratch / name
    if not file.parent.exists():
        build_report([ROOT / "results" / part for part in file.parent.name.split("+")], file.parent)
    return file


def refreshed(page: str, scratch: Path) -> str:
    def fill(match: re.Match[str]) -> str:
        table = report_file(scratch, f"{match['name']}.md").read_text()
        if match["alone"]:
            table = re.sub("|".join(REPEATED), "", table, flags=re.S)
        return f"{match['start']}\n{table.strip()}\n<!-- end -->"

    slot = r"(?P<start><!-- (?P<name>\S+)(?P<alone> alone)? -->).*?<!-- end -->"
    return re.sub(slot, fill, page, flags=re.S)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PAGE.write_text(page := refreshed(PAGE.read_text(), Path(scratch)))
        for name in re.findall(r"images/([\w+-]+/[\w.-]+)", page):
            (figure := PAGE.parent / "images" / name).parent.mkdir(exist_ok=True)
            shutil.copy(report_file(Path(scratch), name), figure)
