"""Read result folders and write the page, its figures and its tables."""

import base64
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import jinja2

from rl_pareto.report.cells import FINAL_TEST, Cell, differing, group, load_cells
from rl_pareto.report.figures import Painter, Picture, pictures
from rl_pareto.report.formats import Table, to_csv, to_latex, to_markdown
from rl_pareto.report.layout import WIDTH
from rl_pareto.report.search import search_tables
from rl_pareto.report.tables import comparisons, count, inventory
from rl_pareto.store.folder import Folder, Location

PAGE = "index.html"
MANIFEST = ".report.json"
"""The files that the last report wrote, which alone may be replaced or removed."""

Sections = dict[str, Sequence[Table | Picture]]


def build_report(
    dirs: Sequence[Location],
    out: Location | None = None,
    *,
    width: float = WIDTH,
    methods: Sequence[str] = (),
    published: bool = True,
) -> Path:
    """Write the report and return its page.

    Args:
        out: a local folder; by default `report` inside a single local folder, else `./report`.
        width: of each figure, in inches.
        methods: the labels or names of those to show, in order; by default all, best first.
        published: whether published results stand below ours.
    """
    cells = load_cells(dirs, methods)
    if out is None:
        source = Folder.at(dirs[0])
        out = Path(source.location if len(dirs) == 1 and source.is_local else ".", "report")
    folder = Folder.at(out)
    if not folder.is_local or Path(folder.location).is_file():
        raise ValueError(f"A report is written to a folder on this machine, which {out} is not.")

    sections = _sections(cells, search_tables(dirs), width, published)
    files: dict[str, bytes] = {}
    for item in (item for items in sections.values() for item in items):
        if isinstance(item, Picture):
            files |= {f"{item.name}.png": item.png, f"{item.name}.pdf": item.pdf}
        else:
            texts = {"md": to_markdown(item), "tex": to_latex(item), "csv": to_csv(item.data)}
            files |= {f"{item.name}.{kind}": text.encode() for kind, text in texts.items()}
    files[PAGE] = _page(cells, sections).encode()
    _replace(folder, files)
    return Path(folder.location, PAGE)


def _sections(cells: list[Cell], searches: list[Table], width: float, published: bool) -> Sections:
    every, drawn = comparisons(cells), partial(pictures, cells, width=width)
    scored = [comparison for comparison in every if comparison.scores]
    as_trained = [comparison for comparison in scored if comparison.scoring.noise is None]
    spending = [c.spending() for c in scored if c.scoring == FINAL_TEST]
    sections: Sections = {
        "Results": [c.results(published) for c in every if c.scoring.noise is None],
        "Training": drawn(Painter.curves),
        "Settings": drawn(Painter.settings),
        "Return against cost": drawn(Painter.paths) + drawn(Painter.fronts),
        "Inside the methods": drawn(Painter.inside),
        "Beyond the mean": [c.tails() for c in as_trained] + [t for t in spending if t.data],
        "Distributions of cost": drawn(Painter.distributions),
        "Head to head": [table for c in as_trained if (table := c.wins())],
        "Other action noise": [c.results(published) for c in every if c.scoring.noise is not None],
        "Search": searches,
        "Trials": [inventory(cells)],
    }
    return {title: items for title, items in sections.items() if items}


def _cautions(cells: list[Cell]) -> Iterator[str]:
    for (_, method), same in group(
        cells, lambda cell: ((cell.record.engine, cell.suite), cell.method)
    ).items():
        if keys := [key for key in differing(same) if key != "env_code"]:
            yield f"{method} did not run with the same {', '.join(keys)} on every task."
    for cell in cells:
        name = f"{cell.method} on {cell.task} at limit {cell.record.limits}"
        for trial in cell.trials:
            if trial.state == "failed":
                cause = (trial.error or "").strip().rpartition("\n")[2]
                yield f"{name}, seed {trial.record.seed}, failed: {cause[:300]}"
        for warning in dict.fromkeys(w for trial in cell.trials for w in trial.warnings):
            yield f"{name}: {warning}"
        if any(trial.record.accepted_code for trial in cell.trials):
            yield f"{name}: its code was edited, and the edit was accepted as harmless."
        versions = Counter(
            key for key, _ in {p for t in cell.finished for p in t.record.versions.items()}
        )
        if mixed := sorted(key for key, number in versions.items() if number > 1):
            yield f"{name} pools seeds that ran with different versions of {', '.join(mixed)}."


def _page(cells: list[Cell], sections: Sections) -> str:
    trials = [trial for cell in cells for trial in cell.trials]
    states = Counter(trial.state for trial in trials)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rl_pareto.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return templates.get_template("page.html").render(
        title=", ".join(sorted({trial.record.sweep for trial in trials} - {""})) or "Results",
        trials=count(len(trials), "trial"),
        states=", ".join(f"{number} {state}" for state, number in sorted(states.items())),
        hours=sum(trial.progress.train_seconds for trial in trials) / 3600,
        cautions=list(_cautions(cells)),
        sections=sections,
    )


def _replace(folder: Folder, files: dict[str, bytes]) -> None:
    present = set(folder.files())
    ours = present.intersection(folder.read_json(MANIFEST) or ())
    if theirs := sorted(present.intersection(files) - ours):
        raise ValueError(
            f"{folder.location} has its own {theirs[0]}, which a report would overwrite. "
            "Choose another folder with --out."
        )
    folder.write_json(MANIFEST, sorted(ours.union(files)))
    for name, data in files.items():
        folder.write(name, data)
    for name in ours.difference(files):  # A table left from an earlier report would mislead.
        folder.delete(name)
    folder.write_json(MANIFEST, sorted(files))
