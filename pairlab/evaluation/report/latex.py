"""Render a report's tables as LaTeX that can be pasted into a paper."""

import re
from collections.abc import Sequence

from pairlab.evaluation.report.tables import Table

LATEX_HEADER = r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."
ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    "\r": " ",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
}
_NUMBER = re.compile(r"([-+]?\d[\d,]*(?:\.\d+)?)( ± [\d.]+)?")
_MINUS = re.compile(r"(?:(?<=^)|(?<=[ (]))-(?=\d| )|(?<=\de)-(?=\d)")


def _escape(text: str) -> str:
    return text.translate(str.maketrans(ESCAPES))


def _with_minus_signs(text: str) -> str:
    return _MINUS.sub("$-$", _escape(text))


def _holds_numbers(cells: Sequence[str]) -> bool:
    matches = [_NUMBER.fullmatch(cell) for cell in cells if cell not in ("", "undefined")]
    return bool(matches) and all(matches)


def _number_cell(cell: str, bold: bool) -> str:
    """Split a cell over two columns, so that the numbers line up whether or not a deviation follows."""
    match = _NUMBER.fullmatch(cell)
    if not match:
        return f"{_escape(cell)} &"
    number = _with_minus_signs(match[1])
    if bold:
        number = rf"{{\fontseries{{b}}\selectfont {number}}}"  # as wide as plain digits, where \textbf is wider
    deviation = rf"\,{{\scriptsize$\pm${match[2][3:]}}}" if match[2] else ""
    return f"{number} & {deviation}".rstrip()


def _column(table: Table, title: str, cells: Sequence[str]) -> tuple[str, list[str]]:
    """Render a column. Returns its alignment, and its title and cells."""
    if title in table.name_columns:
        return "l", [_escape(text) for text in (title, *cells)]
    if not _holds_numbers(cells):
        return "l", [_escape(title), *map(_with_minus_signs, cells)]
    heading = _with_minus_signs(title) if title == "A - B" else _escape(title)
    numbers = [_number_cell(cell, bold=(row, title) in table.best) for row, cell in enumerate(cells)]
    return "r@{}l", [rf"\multicolumn{{2}}{{c}}{{{heading}}}", *numbers]


def _tabular(table: Table) -> list[str]:
    alignments, columns = [], []
    for title, *cells in zip(*table.rows, strict=True):
        alignment, rendered = _column(table, title, cells)
        alignments.append(alignment)
        columns.append(rendered)
    lines = [" & ".join(row) + r" \\" for row in zip(*columns, strict=True)]
    if table.baselines:
        lines.insert(len(lines) - table.baselines, r"\midrule")
    begin = r"\begin{tabular}{" + "".join(alignments) + "}"
    return [begin, r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule", r"\end{tabular}}"]


def as_latex(tables: Sequence[Table]) -> str:
    """Render each table as a float with a label, its title as the caption, and its notes in small print below."""
    lines = [LATEX_HEADER]
    labels: set[str] = set()
    for table in tables:
        label = "-".join(re.findall(r"[a-z0-9]+", table.label.lower())) or "table"
        while label in labels:
            label += "-again"
        labels.add(label)
        lines += [
            "",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_escape(table.title)}.}}",
            rf"\label{{tab:{label}}}",
        ]
        lines += [r"\smallskip", r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", *_tabular(table)]
        if table.notes:
            lines.append(rf"\par\smallskip{{\footnotesize {_escape(' '.join(table.notes))}\par}}")
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"
