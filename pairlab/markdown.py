"""Write tables and users' texts as Markdown that also reads well in a terminal."""

import re
import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """Replace each line break, control character and lone surrogate by a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)


def markdown_text(text: str) -> str:
    """Escape the markup in a user's text, such as a class name. An underscore within a word is not markup."""
    return re.sub(r"[\\|<\[`*$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _width(text: str) -> int:
    """Count the columns that `text` takes in a terminal."""
    width = 0
    for character in text:
        if unicodedata.combining(character):
            continue
        width += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return width


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Format a header and rows as a Markdown table, aligned so that it also reads well as plain text."""
    cells = [list(map(markdown_text, row)) for row in rows]
    widths = [max(1, *map(_width, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = []
    for row in cells:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)
