"""Records of CSV and TSV text, whether or not the writer quoted its cells."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TextIO

from data_utils.errors import DataError

Records = Iterator[tuple[int, list[str]]]  # (number of the first line, cells)
Opener = Callable[[], TextIO]

DELIMITERS = ("\t", ",", ";")
LONGEST_CELL = 10_000_000


def _quoted(open_text: Opener, delimiter: str, strict: bool = True) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with open_text() as file:
        reader = csv.reader(file, delimiter=delimiter, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise csv.Error(f"line {line}: {error}") from error


def _literal(open_text: Opener, delimiter: str) -> Records:
    with open_text() as file:
        for line, text in enumerate(file, 1):
            yield line, cells.split(delimiter) if (cells := text.rstrip("\r\n")) else []


def _widths(records: Records) -> Counter[int]:
    return Counter(len(cells) for _, cells in records if any(cells))


def guess_delimiter(open_text: Opener) -> str:
    """The delimiter that splits the header, and gives most of the first rows the header's width."""

    def fitting_rows(delimiter: str) -> int:
        try:
            widths = [len(cells) for _, cells in islice(_quoted(open_text, delimiter, strict=False), 200) if any(cells)]
        except csv.Error:
            return 0
        return widths.count(widths[0]) if widths and widths[0] > 1 else 0

    best = max(DELIMITERS, key=fitting_rows)
    return best if fitting_rows(best) else ","


def read_delimited(open_text: Opener, delimiter: str, source: str) -> Records:
    """Read with CSV quoting if the whole file obeys it, and otherwise take quotes as text.

    Corpora in TSV are seldom quoted, and two stray quotes can pass for one long cell. So a TSV file
    in which every line is a complete row is never read as fewer rows.
    """
    lines = _widths(_literal(open_text, delimiter))
    try:
        rows = _widths(_quoted(open_text, delimiter))
    except csv.Error as error:
        if delimiter == "\t" or len(lines) == 1:
            return _literal(open_text, delimiter)
        raise DataError(
            f"{source}, {error}. Put cells that hold a quote or a {delimiter!r} in quotes, and double their own quotes."
        ) from error
    swallowed = delimiter == "\t" and len(lines) == 1 and rows != lines
    return _literal(open_text, delimiter) if swallowed else _quoted(open_text, delimiter)
