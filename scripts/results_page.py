"""Refresh the tables and figures of docs/results.md from the summaries in results/.

python scripts/results_page.py

A table stands between `<!-- FOLDERS/NAME -->` and `<!-- end -->`: it is the `results-*`, `wins-*`
or `spending-*` table NAME of the report on those folders of results/, which are joined by `+`. With
`<!-- FOLDERS/NAME alone -->` a results table loses its published rows and legend. A figure is
`images/FOLDERS/NAME.png`, where NAME is one of the report's `curves-*` or `front-*`.
"""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from rl_pareto.report.cells import FINAL_TEST, Cell, load_cells
from rl_pareto.report.figures import Painter, pictures
from rl_pareto.report.formats import Table, to_markdown
from rl_pareto.report.tables import comparisons

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/results.md"
SLOT = r"(?P<start><!-- (?P<folders>\S+)/(?P<name>.+?) -->).*?<!-- end -->"


@cache
def cells(folders: str) -> list[Cell]:
    return load_cells([ROOT / "results" / part for part in folders.split("+")])


@cache
def tables(folders: str) -> dict[str, Table]:
    found = {}
    for comparison in comparisons(cells(folders)):
        results = comparison.results()
        found[results.name] = results
        found[f"{results.name} alone"] = replace(
            comparison.results(published=False), caption=comparison.sample()
        )
        if comparison.scoring == FINAL_TEST and (spending := comparison.spending()).data:
            found[spending.name] = spending
        if wins := comparison.wins():
            found[wins.name] = wins
    return found


def refreshed(page: str) -> str:
    def fill(slot: re.Match[str]) -> str:
        return f"{slot['start']}\n{to_markdown(tables(slot['folders'])[slot['name']])}<!-- end -->"

    return re.sub(SLOT, fill, page, flags=re.S)


if __name__ == "__main__":
    PAGE.write_text(page := refreshed(PAGE.read_text()))
    for folders, name in re.findall(r"images/([\w+-]+)/([\w.-]+)\.png", page):
        paint = {"curves": Painter.curves, "front": Painter.fronts}[name.partition("-")[0]]
        (picture,) = (p for p in pictures(cells(folders), paint) if p.name == name)
        (figure := PAGE.parent / "images" / folders / f"{name}.png").parent.mkdir(exist_ok=True)
        figure.write_bytes(picture.png)
