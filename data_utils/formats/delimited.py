"""Records of CSV and TSV text, whether or not the writer quoted its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ..errors import DataError
from .headers import LOOKED_AT, header_place, known_names
from .limits import LONGEST_CELL
from .text_files import Opener

Records = Iterator[tuple[int, list[str]]]  # (number of the first line, cells)

DELIMITERS = ("\t", ",", ";", "|")


@dataclass(frozen=True)
class Layout:
    """The table begins at line `start`. `spaced` is true if a space follows each delimiter."""

    delimiter: str
    start: int = 1
    spaced: bool = False


def _quoted(open_text: Opener, layout: Layout, strict: bool = True) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with open_text() as file:
        lines, line = islice(file, layout.start - 1, None), layout.start
        reader = csv.reader(lines, delimiter=layout.delimiter, strict=strict, skipinitialspace=layout.spaced)
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + layout.start
        except csv.Error as error:
            raise csv.Error(f"line {line}: {error}") from error


def _literal(open_text: Opener, layout: Layout) -> Records:
    with open_text() as file:
        for line, text in islice(enumerate(file, 1), layout.start - 1, None):
            cells = text.split(layout.delimiter) if (text := text.rstrip("\r\n")) else []
            yield line, [cell.lstrip(" ") for cell in cells] if layout.spaced else cells


def _widths(records: Records) -> Counter[int]:
    return Counter(len(cells) for _, cells in records if any(cells))


def _try_layout(open_text: Opener, layout: Layout) -> tuple[tuple[int, int, int], Layout]:
    """How well a delimiter fits: by the header's usual names, the rows of its width, and the fewest lines above it."""
    try:
        rows = [row for row in islice(_quoted(open_text, layout, strict=False), 200) if any(map(str.strip, row[1]))]
    except csv.Error:
        rows = []
    if not rows:
        return (0, 0, 0), layout
    place = header_place([cells for _, cells in rows[:LOOKED_AT]])
    line, header = rows[place]
    fitting = sum(len(cells) == len(header) > 1 for _, cells in rows[place:])
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    return (known_names(header), fitting, -place), Layout(layout.delimiter, line, spaced)


def find_layout(open_text: Opener, tabs: bool, headless: bool) -> Layout:
    """With `tabs`, another delimiter is taken only if it shows more usual names."""
    with open_text() as file:
        declared = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', file.readline(20), re.IGNORECASE)
    options = [Layout(declared[1], 2)] if declared else list(map(Layout, DELIMITERS))
    tried = [_try_layout(open_text, one) for one in options]
    if tabs and not declared and (headless or tried[0][0][0] >= max(fit[0] for fit, _ in tried)):
        tried = tried[:1]
    (_, fitting, _), best = max(tried, key=lambda one: one[0])
    best = best if fitting or len(tried) == 1 else replace(best, delimiter=",")
    return Layout(best.delimiter, options[0].start) if headless else best


def read_delimited(open_text: Opener, layout: Layout, source: str) -> Records:
    """Read with CSV quoting if the whole file obeys it, and otherwise take quotes as text.

    Corpora in TSV are seldom quoted, and two stray quotes can pass for one long cell. So a TSV file
    in which every line is a complete row of several cells is never read as fewer rows.
    """
    lines = _widths(_literal(open_text, layout))
    try:
        rows = _widths(_quoted(open_text, layout))
    except csv.Error as error:
        if layout.delimiter == "\t" or len(lines) == 1:
            return _literal(open_text, layout)
        if "field limit" in str(error):
            raise DataError(f"{source}, {error}. Shorten that cell, or close its quote.") from error
        raise DataError(
            f"{source}, {error}. Put cells that hold a quote or a {layout.delimiter!r} in quotes, "
            "and double their own quotes."
        ) from error
    swallowed = layout.delimiter == "\t" and len(lines) == 1 and rows != lines and 1 not in lines
    return (_literal if swallowed else _quoted)(open_text, layout)
