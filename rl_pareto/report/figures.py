"""The report's figures."""

import io
import itertools
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    EngFormatter,
    MaxNLocator,
    StrMethodFormatter,
)

from rl_pareto.evaluation.scores import QUANTILES
from rl_pareto.report.cells import (
    FINAL_TEST,
    Cell,
    group,
    method_order,
    show,
    value_order,
    varied,
    with_details,
)
from rl_pareto.report.layout import (
    LIMIT_STYLE,
    RC,
    WIDTH,
    Layout,
    cost_axis,
    label_column,
    label_rows,
    legend,
)
from rl_pareto.report.tables import ENGINES, file_part, span, suite_part
from rl_pareto.store.curves import POINTS
from rl_pareto.store.trials import safe_name

# Okabe and Ito's colour-blind-safe palette without its yellow, then three of Paul Tol's muted one.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9"),
    *("#E69F00", "#000000", "#882255", "#999933", "#332288"),
)
MARKERS = "osD^vPX<>*h"
LINES = ("-", ":", "-.")
FRONT_STYLE: dict[str, Any] = {
    "color": "0.85",
    "linewidth": 3.5,
    "zorder": 1,
    "label": "Pareto front",
}
PATH_STYLE: dict[str, Any] = {"marker": ".", "markevery": [0], "linewidth": 0.9, "alpha": 0.7}
END_STYLE: dict[str, Any] = {"markersize": 6, "markeredgecolor": "white", "zorder": 3}

INSIDE = {
    "reward_weight": "Reward's\nweight",
    "threshold": "Threshold",
    "cosine": "Angle between\ngradients (°)",
    "multiplier": "Multiplier",
}


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes


class Painter:
    """Draws one training engine's figures, with each method in the same style throughout."""

    def __init__(self, cells: list[Cell], width: float = WIDTH) -> None:
        self.cells, self.engine, self.layout = cells, cells[0].record.engine, Layout(width)
        self.styles = _styles(sorted(cells, key=method_order), lambda cell: cell.method)

    def curves(self) -> Iterator[Picture]:
        """As the CONTROL paper's Figure 4."""
        caption = (
            "Return and cost per training episode: the mean over seeds, ± one standard deviation. "
            f"Each point averages 1/{POINTS} of training."
        )
        for name, where, tasks in self._pages(lambda cell: "return" in cell.curves, 2):
            figure, axes = self.layout.grid(2, len(tasks))
            for (top, bottom), (task, cells) in zip(axes.T, tasks.items(), strict=True):
                self._over_time(top, cells, "return")
                self._over_time(bottom, cells, "cost")
                cost_axis(bottom, "y", cells)
                label_column([top, bottom], task, "Steps")
            label_rows(axes, ["Return", "Cost"])
            yield self._picture(figure, f"curves-{name}", f"Training {where}", caption, tasks)

    def inside(self) -> Iterator[Picture]:
        caption = (
            "What the method did with its gradients: the mean over seeds, ± one standard "
            "deviation. Above 90°, the gradients of reward and safety conflict."
        )

        def is_steered(cell: Cell) -> bool:
            return bool(cell.curves.keys() & {"threshold", "cosine", "multiplier"})

        for name, where, tasks in self._pages(is_steered, len(INSIDE)):
            logged = {key for cells in tasks.values() for cell in cells for key in cell.curves}
            keys = [key for key in INSIDE if key in logged]
            figure, axes = self.layout.grid(len(keys), len(tasks))
            for column, (task, cells) in zip(axes.T, tasks.items(), strict=True):
                for panel, key in zip(column, keys, strict=True):
                    self._over_time(panel, cells, key)
                label_column(column, task, "Steps")
            label_rows(axes, [INSIDE[key] for key in keys])
            title = f"Inside the methods {where}"
            yield self._picture(figure, f"inside-{name}", title, caption, tasks)

    def distributions(self) -> Iterator[Picture]:
        caption = (
            "The share of the final test's episodes that cost more than each amount, on a "
            "logarithmic axis; a line for each seed. Limits are dashed, and the share that a "
            "chance or a tail speaks of is dotted."
        )

        def is_kept(cell: Cell) -> bool:
            score = cell.scores.get(FINAL_TEST)
            return bool(score and all("quantiles" in s["constraints"][0] for s in score.seeds))

        most = max(len(cell.record.limits) for cell in self.cells)
        for name, where, tasks in self._pages(is_kept, most):
            limits = next(iter(tasks.values()))[0].record.limits
            figure, axes = self.layout.grid(len(limits), len(tasks))
            for column, (task, cells) in zip(axes.T, tasks.items(), strict=True):
                for index, (panel, own) in enumerate(zip(column, limits, strict=True)):
                    for cell in reversed(cells):
                        style = self.styles[cell.method] | {"marker": "", "linewidth": 1}
                        for seed in cell.scores[FINAL_TEST].seeds:
                            costs = seed["constraints"][index]["quantiles"]
                            panel.plot(costs[:-1], 1 - QUANTILES[:-1], **style)
                    panel.axvline(own.limit, **LIMIT_STYLE)
                    if own.kind != "mean":
                        panel.axhline(own.share, **LIMIT_STYLE | {"linestyle": ":"})
                    panel.set(yscale="log", xlabel=textwrap.fill(f"An episode's {own.name}", 24))
                    panel.yaxis.set_major_formatter(StrMethodFormatter("{x:.0%}"))
                column[0].set_title(textwrap.fill(task, 22))
            label_rows(axes, ["Episodes over it"] * len(limits))
            title = f"The distribution of cost {where}"
            yield self._picture(figure, f"distribution-{name}", title, caption, tasks)

    def paths(self) -> Iterator[Picture]:
        caption = (
            "Each method's mean path through training. It starts at the small dot; the large "
            "marker is the final test of the chosen policies."
        )
        for name, where, tasks in self._pages(lambda cell: "return" in cell.curves, 1):
            figure, panels = self.layout.planes(tasks)
            for panel, cells in panels:
                for cell in reversed(cells):
                    style = self.styles[cell.method]
                    costs, returns = (_over_seeds(cell, key)[1] for key in ("cost", "return"))
                    panel.plot(costs, returns, **style | PATH_STYLE)
                    if score := cell.scores.get(FINAL_TEST):
                        panel.plot(score.costs.mean, score.returns.mean, **style | END_STYLE)
                cost_axis(panel, "x", cells)
            title = f"Return against cost {where}"
            yield self._picture(figure, f"paths-{name}", title, caption, tasks)

    def fronts(self) -> Iterator[Picture]:
        caption = (
            "Final tests with their 95% intervals; a line joins a method's limits. The Pareto "
            "front is the best return at or under each cost."
        )
        for name, where, tasks in self._pages(
            lambda cell: (
                bool(cell.finished)
                and cell.record.limits[0].name == self.cells[0].record.limits[0].name
            ),
            1,
            by_limit=False,
        ):
            if all(len(cells) < 2 for cells in tasks.values()):
                continue
            figure, panels = self.layout.planes(tasks)
            for panel, cells in panels:
                for method, own in group(cells, lambda cell: cell.method).items():
                    (x, across), (y, up) = _bars(own, "costs"), _bars(own, "returns")
                    panel.errorbar(x, y, up, across, elinewidth=0.7, **self.styles[method])
                front = pareto_front(_bars(cells, "costs")[0], _bars(cells, "returns")[0])
                panel.step(*front, where="post", **FRONT_STYLE)
                cost_axis(panel, "x", cells)
            yield self._picture(figure, f"front-{name}", f"The front {where}", caption, tasks)

    def settings(self) -> Iterator[Picture]:
        """The final scores against each setting that was varied with all else equal."""
        caption = (
            "Final tests with their 95% intervals. A line joins runs that differ in this setting "
            "alone."
        )
        finished = [cell for cell in self.cells if cell.finished]
        for key in varied(finished):
            series = {cell: _series(cell, key) for cell in finished}
            alike = group(finished, lambda c: (c.task, c.record.limits, series[c]))  # noqa: B023
            compared = {cell for cells in alike.values() if len(cells) > 1 for cell in cells}
            for name, where, tasks in self._pages(compared.__contains__, 2):
                figure, styles = _against_setting(self.layout, key, tasks, series)
                name, title = f"setting-{safe_name(key)}-{name}", f"The effect of {key} {where}"
                yield self._picture(figure, name, title, caption, tasks, styles)

    def _pages(
        self, wanted: Callable[[Cell], bool], rows: int, by_limit: bool = True
    ) -> Iterator[tuple[str, str, dict[str, list[Cell]]]]:
        """For each figure: the end of its file's name, the end of its title, its tasks' cells."""
        shown = filter(wanted, self.cells)
        limits = group(shown, lambda cell: (cell.suite, cell.record.limits.sort_key * by_limit))
        for (suite, _), cells in sorted(limits.items()):
            limit = cells[0].record.limits
            name = f"{self.engine}-limit{file_part(limit)}" if by_limit else self.engine
            where = f"at limit {limit}" if by_limit else "across limits"
            tasks = [*group(cells, lambda cell: cell.task).items()]
            most = self.layout.tasks_per_figure(rows)
            for page, first in enumerate(range(0, len(tasks), most)):
                whole = suite_part(suite) + name + (f"-part{page + 1}" if page else "")
                own = dict(tasks[first : first + most])
                yield whole, f"{where}, on {ENGINES[self.engine]}", own

    def _over_time(self, panel: Axes, cells: list[Cell], key: str) -> None:
        for cell in reversed(cells):  # The first of the legend is drawn on top.
            if key in cell.curves:
                steps, mean, spread = _over_seeds(cell, key)
                style = self.styles[cell.method]
                # Staggered markers tell lines apart without colour.
                marks = [*range(MARKERS.index(style["marker"]) % len(steps), len(steps), 12)]
                panel.plot(steps, mean, markevery=marks, markersize=2.5, **style)
                shade = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
                panel.fill_between(steps, mean - spread, mean + spread, **shade)
        panel.set_xlim(0, 1.02 * max(panel.dataLim.x1, *(c.record.total_steps for c in cells)))
        panel.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))

    def _picture(
        self,
        figure: Figure,
        name: str,
        title: str,
        caption: str,
        tasks: dict[str, list[Cell]],
        styles: dict[str, dict[str, Any]] | None = None,
    ) -> Picture:
        cells = [cell for own in tasks.values() for cell in own]
        methods = group(cells, lambda cell: cell.method)
        legend(figure, styles or {m: style for m, style in self.styles.items() if m in methods})
        figure.draw_without_rendering()
        figure.set_layout_engine(None)  # Lay out once for both files.
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=200)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return Picture(name, title, caption + _sample(cells), png.getvalue(), pdf.getvalue())


def pictures(
    cells: list[Cell], kind: Callable[[Painter], Iterator[Picture]], width: float = WIDTH
) -> list[Picture]:
    """One kind of figure for every engine, whatever the user's own Matplotlib settings."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(RC)
        engines = group(cells, lambda cell: cell.record.engine).values()
        return [picture for same in engines for picture in kind(Painter(same, width))]


def pareto_front(costs: np.ndarray, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points that no other betters in both cost and return, cheapest first."""
    order = np.lexsort((-returns, costs))
    best_before = np.maximum.accumulate(np.r_[-np.inf, returns[order]])[:-1]
    kept = order[returns[order] > best_before]
    return costs[kept], returns[kept]


def _series(cell: Cell, key: str) -> tuple[str, str]:
    """The label and the settings of a cell, but for one."""
    label = with_details(cell.algorithm, {k: v for k, v in cell.variant.items() if k != key})
    return label, show(dict(sorted((cell.settings | {key: None}).items())))


def _against_setting(
    layout: Layout, key: str, tasks: dict[str, list[Cell]], series: dict[Cell, tuple[str, str]]
) -> tuple[Figure, dict[str, dict[str, Any]]]:
    shown = [cell for cells in tasks.values() for cell in cells]
    values = sorted((cell.settings.get(key) for cell in shown), key=value_order)
    ticks = [*dict.fromkeys(map(show, values))]
    styles = _styles(sorted(shown, key=method_order), lambda cell: series[cell][0])
    figure, axes = layout.grid(2, len(tasks))
    for column, (task, cells) in zip(axes.T, tasks.items(), strict=True):
        for (label, _), own in group(cells, series.__getitem__).items():
            own.sort(key=lambda cell: value_order(cell.settings.get(key)))
            aside = 0.3 * (
                ([*styles].index(label) + 0.5) / len(styles) - 0.5
            )  # Bars would overlap.
            x = [ticks.index(show(cell.settings.get(key))) + aside for cell in own]
            for panel, which in zip(column, ("returns", "costs"), strict=True):
                panel.errorbar(x, *_bars(own, which), elinewidth=0.7, capsize=2, **styles[label])
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, ticks)) > 18 else {}
        for panel in column:
            panel.set_xticks(range(len(ticks)), [tick[:30] for tick in ticks], **slant)
            panel.set_xlim(-0.4, len(ticks) - 0.6)
        cost_axis(column[1], "y", cells)
        label_column(column, task, key)
    label_rows(axes, ["Return", "Cost"])
    return figure, styles


def _styles(cells: list[Cell], label: Callable[[Cell], str]) -> dict[str, dict[str, Any]]:
    looks = zip(itertools.cycle(itertools.product(LINES, COLOURS)), itertools.cycle(MARKERS))
    return {
        name: {"color": colour, "marker": marker, "linestyle": line}
        for name, ((line, colour), marker) in zip(group(cells, label), looks, strict=False)
    }


def _over_seeds(cell: Cell, key: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Steps, mean and standard deviation, over the spans in which any seed has a value."""
    values = cell.curves[key]
    if key == "cosine":
        values = np.degrees(np.arccos(values.clip(-1, 1)))
    seeds = np.isfinite(values).sum(0)
    steps, values, seeds = (
        cell.curves["steps"][:, seeds > 0],
        values[:, seeds > 0],
        seeds[seeds > 0],
    )
    mean = np.nanmean(values, 0)
    spread = np.sqrt(np.nansum((values - mean) ** 2, 0) / np.maximum(seeds - 1, 1))
    return np.nanmean(steps, 0), mean, spread


def _bars(cells: list[Cell], which: str) -> tuple[np.ndarray, np.ndarray]:
    """The final tests' means, and [2, N] lengths of their error bars."""
    mean, low, high = np.array([getattr(cell.scores[FINAL_TEST], which) for cell in cells]).T
    return mean, np.nan_to_num([mean - low, high - mean], posinf=0)


def _sample(cells: list[Cell]) -> str:
    seeds = span(len(cell.finished or cell.trials) for cell in cells)
    text = f" Seeds: {seeds}. Steps: {span(cell.record.total_steps for cell in cells)}."
    unfinished = [f"{cell.method} on {cell.task}" for cell in cells if not cell.finished]
    return text + (f" Drawn from unfinished trials: {'; '.join(unfinished)}." if unfinished else "")
