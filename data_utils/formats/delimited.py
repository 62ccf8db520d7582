"""Read CSV and TSV text, whether or not the writer quoted its cells."""

import csv
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from ..errors import DataError
from .headers import HEADER_SEARCH_ROWS, count_known_names, find_header_row, is_blank
from .limits import LONGEST_CELL
from .text_files import Opener

logger = logging.getLogger(__name__)

Records = Iterator[tuple[int, list[str]]]  # (number of the row's first line, cells)

DELIMITERS = ("\t", ",", ";", "|")
LAYOUT_SAMPLE_ROWS = 200
MAX_PATTERNS = 1000  # kept of a column's cells, to recognize its ids and labels
MAX_PATTERN_LENGTH = 40

_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\r\n])"?\s*', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_DIGIT = re.compile(r"\d")
# A number or amount, with its decimal mark. That of `1,000` or `1.000` may as well part the thousands.
_DECIMAL = re.compile(r"[^\w.,]*(?![1-9]\d{0,2}[.,]\d{3}\b(?![.,]))\d+(?:[.,\s]\d{3})*([.,])\d+[^\w.,]*")


@dataclass(frozen=True)
class Layout:
    """How a file is delimited. The table begins at line `start`; `spaced` means that a space follows each delimiter."""

    delimiter: str
    start: int = 1
    spaced: bool = False


class _Fit(NamedTuple):
    """How well a delimiter fits a file. Greater is better, and earlier fields count first."""

    known_names: int = 0
    rows_of_header_width: int = 0
    negated_title_rows: int = 0


def _read_quoted(open_text: Opener, layout: Layout, strict: bool = True) -> Records:
    """Read records by the rules of CSV quoting."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with open_text() as file:
        lines = islice(file, layout.start - 1, None)
        reader = csv.reader(lines, delimiter=layout.delimiter, strict=strict, skipinitialspace=layout.spaced)
        line = layout.start
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + layout.start
        except csv.Error as error:
            raise csv.Error(f"line {line}: {error}") from error


def _read_unquoted(open_text: Opener, layout: Layout) -> Records:
    """Read each line as a record, with quotes as ordinary characters."""
    with open_text() as file:
        for line, text in islice(enumerate(file, 1), layout.start - 1, None):
            text = text.rstrip("\r\n")
            cells = text.split(layout.delimiter) if text else []
            if layout.spaced:
                cells = [cell.lstrip(" ") for cell in cells]
            yield line, cells


def first_rows(open_text: Opener, layout: Layout) -> dict[int, list[str]]:
    """Return the first rows that are not blank, by line number. Faulty quotes are tolerated."""
    try:
        records = islice(_read_quoted(open_text, layout, strict=False), LAYOUT_SAMPLE_ROWS)
        return {line: cells for line, cells in records if not is_blank(cells)}
    except csv.Error:
        return {}


def _try_layout(open_text: Opener, layout: Layout) -> tuple[_Fit, Layout]:
    """Find the header under one delimiter, and rate the result."""
    by_line = first_rows(open_text, layout)
    if not by_line:
        return _Fit(), layout
    rows = list(by_line.values())
    index = find_header_row(rows[:HEADER_SEARCH_ROWS])
    header = rows[index]
    fitting_rows = 0
    spaced = False
    if len(header) > 1:
        fitting_rows = sum(len(cells) == len(header) for cells in rows[index:])
        spaced = all(cell.startswith(" ") for cell in header[1:])
    fit = _Fit(count_known_names(header), fitting_rows, -index)
    return fit, Layout(layout.delimiter, list(by_line)[index], spaced)


def find_layout(open_text: Opener, tabs: bool, headless: bool) -> Layout:
    """Find the delimiter of a file, and the line of its header.

    Args:
        open_text: Opens the file.
        tabs: Expect tabs, and take another delimiter only if it shows more usual column names.
        headless: The file has no header, so the table begins at the top.
    """
    with open_text() as file:
        declared = _DECLARED_DELIMITER.fullmatch(file.readline(20))
    if declared:
        layout = Layout(declared[1], start=2)
        if headless:
            return layout
        return _try_layout(open_text, layout)[1]

    tried = [_try_layout(open_text, Layout(delimiter)) for delimiter in DELIMITERS]
    fit, layout = max(tried, key=lambda attempt: attempt[0])
    tab_fit, tab_layout = tried[0]
    if tabs and (headless or tab_fit.known_names == fit.known_names):
        layout = tab_layout
    elif not fit.rows_of_header_width:  # one column
        layout = replace(layout, delimiter=",")
    if headless:
        return Layout(layout.delimiter)
    return layout


def has_decimal_commas(open_text: Opener, layout: Layout, from_spreadsheet: bool) -> bool:
    """True for a file with semicolons whose first rows have more decimal commas than points.

    Where they do not tell, a file `from_spreadsheet` has them: it is for their sake that Excel writes semicolons.
    """
    if layout.delimiter != ";":
        return False
    marks: Counter[str] = Counter()
    for cells in first_rows(open_text, layout).values():
        marks.update(found[1] for found in map(_DECIMAL.fullmatch, cells) if found)
    return marks[","] > marks["."] if marks[","] != marks["."] else from_spreadsheet


def _count_widths(records: Records) -> Counter[int]:
    return Counter(len(cells) for _, cells in records if any(cells))


def _uses_quoting(open_text: Opener, layout: Layout) -> bool:
    """True if quotes enclose cells, and so are not part of the text.

    Unquoted TSV corpora have a few sentences that are quotations, so there most cells of a column must be enclosed.
    """
    filled: Counter[int] = Counter()
    quoted: Counter[int] = Counter()
    for _, cells in _read_unquoted(open_text, layout):
        for column, cell in enumerate(cells):
            if cell:
                filled[column] += 1
            if cell.startswith('"') and _QUOTED_CELL.fullmatch(cell):
                quoted[column] += 1
    if layout.delimiter != "\t":
        return bool(quoted)
    return any(2 * count >= filled[column] and count > 1 for column, count in quoted.items())


def _pattern(cell: str) -> str:
    """Mask the digits of a cell, so that the ids of a column look alike."""
    return _DIGIT.sub("0", cell.strip())


def _hidden_rows(cells: list[str], delimiter: str) -> list[list[str]]:
    """Split a record that spans lines into a row for each line, if all of them have the record's width."""
    text = delimiter.join(cells)
    if "\n" not in text and "\r" not in text:
        return []
    rows = [line.split(delimiter) for line in _LINE_BREAK.split(text) if line]
    if len(rows) > 1 and all(len(row) == len(cells) for row in rows):
        return rows
    return []


def _column_patterns(records: Records) -> dict[int, set[str]]:
    patterns: dict[int, set[str]] = defaultdict(set)
    for _, cells in records:
        for column, cell in enumerate(cells):
            if cell.strip() and len(cell) <= MAX_PATTERN_LENGTH and len(patterns[column]) < MAX_PATTERNS:
                patterns[column].add(_pattern(cell))
    return patterns


def _check_multiline_cells(open_text: Opener, layout: Layout, source: str) -> None:
    """Refuse a quoted cell whose lines look like rows: each has the table's width, and an id or label like the others'.

    Two stray quotes make such a cell, and it is valid CSV.
    """
    patterns = None
    for line, cells in _read_quoted(open_text, layout):
        rows = _hidden_rows(cells, layout.delimiter)
        if not rows:
            continue
        if len(cells) == 1:
            logger.warning(f"{source}, line {line}: a quoted cell spans {len(rows)} lines, and is read as one row.")
            return
        if patterns is None:
            patterns = _column_patterns(_read_quoted(open_text, layout))
        for column, cell in enumerate(cells):
            if not _LINE_BREAK.search(cell) and all(_pattern(row[column]) in patterns[column] for row in rows):
                raise DataError(
                    f"{source}, line {line}: a quote joins {len(rows)} lines that look like separate rows. If they "
                    "are, remove the stray quotes. If they are one cell, save the table as xlsx or JSON Lines."
                )


def read_delimited(open_text: Opener, layout: Layout, source: str) -> Records:
    """Read records with CSV quoting, or with quotes as text if the file was written without quoting.

    Corpora in TSV are seldom quoted, and two stray quotes can pass for one long cell. So an unquoted TSV file
    in which every line is a complete row of several cells is never read as fewer rows.

    Raises:
        DataError: If quoting is used but broken, or stray quotes may have joined rows.
    """
    tabs = layout.delimiter == "\t"
    line_widths = _count_widths(_read_unquoted(open_text, layout))
    every_line_is_a_row = len(line_widths) == 1
    try:
        row_widths = _count_widths(_read_quoted(open_text, layout))
    except csv.Error as error:
        if (tabs or every_line_is_a_row) and not _uses_quoting(open_text, layout):
            return _read_unquoted(open_text, layout)
        if "field limit" in str(error):
            raise DataError(f"{source}, {error}. Shorten that cell, or close its quote.") from error
        raise DataError(
            f"{source}, {error}. Put cells that hold a quote or a {layout.delimiter!r} in quotes, "
            "and double their own quotes."
        ) from error

    if row_widths != line_widths:
        if tabs and every_line_is_a_row and 1 not in line_widths and not _uses_quoting(open_text, layout):
            return _read_unquoted(open_text, layout)
        if row_widths.total() < line_widths.total():
            _check_multiline_cells(open_text, layout, source)
    return _read_quoted(open_text, layout)
