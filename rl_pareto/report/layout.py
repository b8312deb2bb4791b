"""Panels, axes and legends for a figure that is printed at the size at which it is drawn."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator, StrMethodFormatter

from rl_pareto.report.cells import Cell

WIDTH, WIDTHS = 6.5, (2.5, 20.0)
"""In inches."""
_PANEL_WIDTH, _MOST_TASKS, _MOST_ROWS = 1.6, 6, 6

LIMIT_STYLE: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 0.8, "zorder": 1.5}
RC: dict[Any, Any] = {
    "text.parse_math": False,  # A name with dollar signs is not an equation.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.h_pad": 0.04,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
}


@dataclass(frozen=True)
class Layout:
    """Each task has a column of panels. Columns that do not fit go on in a band below."""

    width: float

    def __post_init__(self) -> None:
        if not WIDTHS[0] <= self.width <= WIDTHS[1]:
            raise ValueError(f"A figure's width is from {WIDTHS[0]} to {WIDTHS[1]:g} inches.")

    @property
    def _across(self) -> int:
        return int(self.width / _PANEL_WIDTH)

    def tasks_per_figure(self, rows: int) -> int:
        """So that it fits on a page."""
        return min(self._across * max(_MOST_ROWS // rows, 1), _MOST_TASKS)

    def grid(self, rows: int, tasks: int) -> tuple[Figure, np.ndarray]:
        """A figure, and its [rows, tasks] panels."""
        bands = math.ceil(tasks / self._across)
        columns = math.ceil(tasks / bands)
        height = min(0.75 * self.width / columns, 2.2 if rows == 1 else 1.7 / rows**0.65)
        figure = Figure((self.width, bands * (rows * height + 0.4)), layout="constrained")
        axes = np.hstack(np.split(figure.subplots(bands * rows, columns, squeeze=False), bands))
        for panel in axes[:, tasks:].flat:
            panel.remove()
        return figure, axes[:, :tasks]

    def planes(self, tasks: dict[str, list[Cell]]) -> tuple[Figure, list[tuple[Axes, list[Cell]]]]:
        figure, axes = self.grid(1, len(tasks))
        for panel, task in zip(axes[0], tasks, strict=True):
            label_column([panel], task, "Cost")
        label_rows(axes, ["Return"])
        return figure, list(zip(axes[0], tasks.values(), strict=True))


def label_column(panels: Sequence[Axes], task: str, x_label: str) -> None:
    panels[0].set_title(textwrap.fill(task, 22))
    panels[-1].set_xlabel(x_label)
    for panel in panels[:-1]:
        panel.tick_params(labelbottom=False)


def label_rows(axes: np.ndarray, labels: list[str]) -> None:
    for row, label in zip(axes, labels, strict=True):
        for panel in row:
            if panel.get_subplotspec().is_first_col() and not panel.get_ylabel():
                panel.set_ylabel(label)


def cost_axis(panel: Axes, axis: str, cells: list[Cell]) -> None:
    """Dash the limits, and keep methods that ignore them from flattening the others."""
    limits = {first.limit for cell in cells if (first := cell.record.limits[0]).kind == "mean"}
    for limit in sorted(limits):
        (panel.axvline if axis == "x" else panel.axhline)(limit, label="Limit", **LIMIT_STYLE)
    knee, top = 2 * max(limits, default=0), getattr(panel.dataLim, f"{axis}max")
    means = np.concatenate(
        [np.atleast_1d(getattr(line, f"get_{axis}data")()) for line in panel.lines]
    )
    if 0 < 2 * knee < top:
        getattr(panel, f"set_{axis}scale")("symlog", base=2, linthresh=knee, linscale=1)
        doublings = math.log2(top / knee)
        powers = np.arange(0, doublings + 1, math.ceil(doublings / 3))
        ticks = getattr(panel, f"{axis}axis")
        ticks.set_major_locator(FixedLocator([0, knee / 2, *knee * 2**powers]))
        ticks.set_major_formatter(StrMethodFormatter("{x:g}"))
        ticks.set_minor_locator(NullLocator())
        ticks.set_label_text(f"Cost (log over {knee:g})")
    if top > 0 and means.min() >= 0:  # A band may dip under zero, where no cost is.
        panel.set(**{f"{axis}lim": (-0.02 * min(top, knee or top), 1.1 * top)})


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    """The methods, then any line with a label of its own. The figure grows to make room."""
    width, height = figure.get_size_inches()
    named = {
        label: line
        for panel in figure.axes
        for line, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    handles = [*(Line2D([], [], **style) for style in styles.values()), *named.values()]
    labels = [textwrap.fill(label, int(15 * (width - 0.5))) for label in (*styles, *named)]
    longest = max(len(line) for label in labels for line in label.splitlines())
    columns = int(np.clip(width // (0.5 + 0.062 * longest), 1, len(labels)))
    lines = math.ceil(len(labels) / columns) * max(label.count("\n") + 1 for label in labels)
    figure.set_size_inches(width, height + 0.16 * lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
