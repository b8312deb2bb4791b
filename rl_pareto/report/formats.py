"""A table, and its text as Markdown, LaTeX and CSV. Whatever a user named stays plain text."""

import csv
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Entry:
    text: str = ""
    note: str = ""
    """What is exceptional about this entry; every format shows it."""
    detail: str = ""
    """Shown on the page only."""
    bold: bool = False
    over: bool = False
    """Over its cost limit."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    header: list[str]
    blocks: dict[str, list[list[Entry]]]
    """Rows under each subheading; the first subheading is usually empty."""
    data: list[dict[str, Any]] = field(default_factory=list)
    """The same results unrounded, one to a row, for the CSV file."""


_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "†": r"$^\dagger$",
    "°": r"$^\circ$",
}


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def _texts(row: list[Entry], escape: Callable[[str], str], bold: str) -> list[str]:
    return [
        (bold % escape(entry.text) if entry.bold else escape(entry.text))
        + (f" ({escape(entry.note)})" if entry.note else "")
        for entry in row
    ]


def to_markdown(table: Table) -> str:
    rows = [[*map(_markdown, table.header)], ["---"] * len(table.header)]
    for heading, block in table.blocks.items():
        if heading:
            rows.append([f"*{_markdown(heading)}*"] + [""] * (len(table.header) - 1))
        rows += [_texts(row, _markdown, "**%s**") for row in block]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"**{_markdown(table.title)}**\n\n{lines}\n{_markdown(table.caption)}\n"


def to_latex(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return " & ".join(texts) + r" \\"

    width = len(table.header)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_latex(table.title)}. {_latex(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (width - 1)}}}",
        r"\toprule",
        line([*map(_latex, table.header)]),
    ]
    for heading, block in table.blocks.items():
        lines.append(r"\midrule")
        if heading:
            lines.append(line([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_latex(heading)}}}}}"]))
        lines += [line(_texts(row, _latex, r"\textbf{%s}")) for row in block]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table*}", ""])


def to_csv(rows: list[dict[str, Any]]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, str) and re.match(r"\s*[=+\-@]", value):
            return "'" + value  # A spreadsheet would run it as a formula.
        return "" if isinstance(value, float) and not math.isfinite(value) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: plain(value) for key, value in row.items()} for row in rows)
    return text.getvalue()
