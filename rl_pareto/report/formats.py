"""A table, and its text as Markdown, LaTeX and CSV. Whatever a user named stays plain text."""

import csv
import io
import math
import re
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

    @property
    def lines(self) -> list[str]:
        """Return above cost where they have intervals, so that six tasks fit across a page."""
        return self.text.split(" / ") if "±" in self.text else [self.text]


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
    credits: str = ""
    """Where its published figures come from."""
    measures: list[str] = field(default_factory=list)
    """What the parts of each entry are, if it has several, between slashes."""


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
    "–": "--",
    "≤": r"$\leq$",
    "†": r"$^\dagger$",
}


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def _markdown_entry(entry: Entry) -> str:
    text = f"**{_markdown(entry.text)}**" if entry.bold else _markdown(entry.text)
    return f"{text} ({_markdown(entry.note)})" if entry.note else text


def _latex_rows(row: list[Entry], measures: list[str], notes: list[str]) -> list[list[str]]:
    """A line for each measure. Notes become letters, and are added to `notes`."""

    def cell(entry: Entry, line: int) -> str:
        parts = entry.text.split(" / ") if measures else [entry.text]
        value, _, spread = (parts[line] if line < len(parts) else "").partition(" ± ")
        text = rf"\textbf{{{_latex(value)}}}" if entry.bold else _latex(value)
        text += rf"{{\scriptsize\,$\pm$\,{_latex(spread)}}}" * bool(spread)
        if entry.note and not line:
            notes.extend([entry.note] * (entry.note not in notes))
            text += rf"\textsuperscript{{{_letter(notes.index(entry.note))}}}"
        return text

    if not measures:
        return [[cell(entry, 0) for entry in row]]
    return [
        [_latex(row[0].text) * (not line), _latex(name), *(cell(e, line) for e in row[1:])]
        for line, name in enumerate(measures)
    ]


def _letter(index: int) -> str:
    return chr(ord("a") + index % 26) * (1 + index // 26)


def to_markdown(table: Table) -> str:
    rows = [[*map(_markdown, table.header)], ["---"] * len(table.header)]
    for heading, block in table.blocks.items():
        if heading:
            rows.append([f"*{_markdown(heading)}*"] + [""] * (len(table.header) - 1))
        rows += [[*map(_markdown_entry, row)] for row in block]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    notes = "".join(f"\n{_markdown(text)}\n" for text in (table.caption, table.credits) if text)
    return f"**{_markdown(table.title)}**\n\n{lines}{notes}"


def to_latex(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return " & ".join(texts) + r" \\"

    header, notes = [*map(_latex, table.header)], list[str]()
    header[1:1] = [""] * bool(table.measures)
    width, named = len(header), 1 + bool(table.measures)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{_latex(table.title)}. {_latex(table.caption)}}}",
        rf"\label{{tab:{re.sub(r'[^A-Za-z0-9.]+', '-', table.name)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * named}{'c' * (width - named)}}}",
        r"\toprule",
        line(header),
    ]
    for heading, block in table.blocks.items():
        lines.append(r"\midrule")
        if heading:
            lines.append(line([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_latex(heading)}}}}}"]))
        lines += [line(own) for row in block for own in _latex_rows(row, table.measures, notes)]
    lines += [r"\bottomrule", r"\end{tabular}}"]
    small = [rf"\textsuperscript{{{_letter(i)}}}{_latex(note)}." for i, note in enumerate(notes)]
    if text := " ".join([*small, _latex(table.credits)]).strip():
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {text}}}")
    return "\n".join([*lines, r"\end{table*}", ""])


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
