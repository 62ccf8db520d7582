"""Read a file of any supported format, or data in memory, as a table of strings."""

import codecs
import hashlib
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from ..errors import DataError
from .cells import as_text
from .delimited import Records, find_layout, first_rows, has_decimal_commas, read_delimited
from .escapes import unescape
from .headers import (
    HEADER_SEARCH_ROWS,
    TEXT_NAMES,
    confirm_header,
    count_known_names,
    find_header_row,
    is_blank,
)
from .json_rows import json_columns, json_objects
from .limits import check_cells, check_width
from .memory import FIRST_LINE, InMemory, as_source, read_memory
from .parquet import read_parquet
from .sheets import WORKBOOKS, Origin, read_sheet
from .text_files import Opener, text_opener

logger = logging.getLogger(__name__)

PLAIN_SUFFIXES = (".txt", ".text", "")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PARQUET_SUFFIXES = (".parquet", ".pq")


@dataclass
class Table:
    """A header and a stream of rows.

    Attributes:
        source: Where the rows come from, for messages.
        columns: The column names.
        records: The line number and cells of each row, to be read once. Every row has one cell for each column.
        from_spreadsheet: True for a workbook, and for text with a BOM or in another encoding than UTF-8.
        types: The Arrow type of each column of a Parquet file. None is text.
        header_is_certain: True if the column names cannot be a first row of data, as in a DataFrame.
        delimiter: The delimiter of a CSV or TSV file.
        text_columns: The columns that are read as text, once they have been chosen.
        revision: The commit of the Hub dataset that it is a split of.
        decimal_comma: True for a CSV file whose numbers are written as `0,5`.
        origin: Its place in an xlsx workbook, if it has a header there and was read with its blank rows.
    """

    source: str
    columns: list[str]
    records: Records
    from_spreadsheet: bool = False
    types: list[Any] | None = None
    header_is_certain: bool = False
    delimiter: str | None = None
    text_columns: Sequence[str] = ()
    revision: str | None = None
    decimal_comma: bool = False
    origin: Origin | None = None


def suffix_of(path: Path) -> str:
    """Return the suffix that gives a file's format, in lower case and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def table_of(source: str, columns: Sequence[str], objects: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    """Make a table of numbered dicts. A key that is missing gives an empty cell."""

    def records() -> Records:
        for line, row in objects:
            cells = [as_text(row.get(name)) for name in columns]
            yield line, check_cells(source, line, cells)

    return Table(source, list(columns), records())


def peek(table: Table, rows: int) -> list[tuple[int, list[str]]]:
    """Return a table's first rows, and leave them to be read again."""
    first = list(islice(table.records, rows))
    table.records = chain(first, table.records)
    return first


def _drop_blank_rows(records: Records, width: int, keep_inner: bool) -> Records:
    """Drop blank rows; with `keep_inner`, only those at the end.

    An empty line is a row only in a table of one column, where that is how an empty cell is written.
    """
    pending: list[int] = []
    for line, cells in records:
        if not is_blank(cells):
            for blank_line in pending:
                yield blank_line, [""] * width
            pending = []
            yield line, cells
        elif keep_inner and (cells or width == 1):
            pending.append(line)


def _fit_to_header(records: Records, width: int, path: Path, allow_more: bool) -> Records:
    """Give each row `width` cells. A row with more that are filled is an error, unless `allow_more`."""
    for line, cells in records:
        if not allow_more and not is_blank(cells[width:]):
            raise DataError(
                f"{path}, line {line} has {len(cells)} cells, and the header has {width}. "
                "Put the cell that holds the delimiter in quotes."
            )
        check_width(path, line, len(cells), width)
        padding = [""] * (width - len(cells))
        yield line, check_cells(path, line, cells[:width]) + padding


def _table_of_records(
    path: Path, records: Records, columns: Sequence[str] | None, keep_blank_rows: bool, more_columns: bool
) -> Table:
    """Make a table of records whose first that is not blank is the header, unless `columns` are given."""
    records = dropwhile(lambda record: is_blank(record[1]), records)
    if columns:
        header = list(columns)
    else:
        line, header = next(records, (0, []))
        if not header:
            raise DataError(f"{path} is empty. It needs a header and at least one row.")
        if line > 1:
            logger.info(f"{path}: the header is line {line}; what is above it is left out.")
    records = _drop_blank_rows(records, len(header), keep_blank_rows)
    records = _fit_to_header(records, len(header), path, more_columns)
    return Table(str(path), [name.strip() for name in header], records)


def _skip_title(records: Records, named_columns: Collection[str], path: Path) -> Records:
    """Drop the rows of a sheet that are above its header."""
    first = {}
    read = []
    for line, cells in records:
        read.append((line, cells))
        if not is_blank(cells):
            first[line] = cells
        if len(first) == HEADER_SEARCH_ROWS:
            break
    if not first:
        return iter(())
    likeliest = list(first)[find_header_row(list(first.values()))]
    header_line = confirm_header(first, likeliest, named_columns, path)
    return dropwhile(lambda record: record[0] < header_line, chain(read, records))


def _sheet_table(
    path: Path,
    sheet: str | None,
    columns: Sequence[str] | None,
    keep_blank_rows: bool,
    more_columns: bool,
    named: Collection[str],
) -> Table:
    records, name, first_column = read_sheet(path, sheet)
    origin = None
    if not columns:
        records = _skip_title(records, named, path)
        top = list(islice(records, 1))
        records = chain(top, records)
        if top and keep_blank_rows and path.suffix.lower() == ".xlsx":
            line, cells = top[0]
            header = dict(enumerate(cells, first_column))
            origin = Origin(path.read_bytes(), name, line, header, list(header))
    table = _table_of_records(path, records, columns, keep_blank_rows, more_columns)
    return replace(table, from_spreadsheet=True, origin=origin)


def _is_from_spreadsheet(open_text: Opener) -> bool:
    with open_text() as file:
        return codecs.lookup(file.encoding).name != "utf-8"


def _memory_table(source: InMemory, columns: Sequence[str] | None, keep_blank_rows: bool) -> Table:
    header, rows = read_memory(source, columns)

    def records() -> Records:
        for line, cells in enumerate(rows, FIRST_LINE):
            if keep_blank_rows or not is_blank(cells):
                yield line, check_cells(source, line, cells)

    return Table(str(source), header, records(), header_is_certain=True)


def read_table(
    file: Any,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    keep_blank_rows: bool = False,
    more_columns: bool = False,
    named_columns: Collection[str] = (),
) -> Table:
    """Read CSV, TSV, JSON, Parquet, a workbook or data in memory.

        table = read_table("reviews.csv")
        for line, cells in table.records:
            print(line, dict(zip(table.columns, cells)))

    Args:
        file: A path, a DataFrame, a `datasets.Dataset`, a list of dicts, a dict of columns, or a list of strings.
        encoding: The encoding of a text file. By default it is detected.
        columns: The names of the columns of a file that has no header.
        sheet: The sheet of a workbook. By default it is chosen as in `read_sheet`.
        keep_blank_rows: Keep blank rows, so that answers line up with the input. Those at a file's end are dropped.
        more_columns: Read a TSV file whose rows may have more cells than `columns`, and drop those cells.
        named_columns: Columns that the user has named, which show where the header is.

    Raises:
        DataError: If the data cannot be read, or can be read in two ways.
    """
    source = as_source(file)
    if isinstance(source, InMemory):
        return _memory_table(source, columns, keep_blank_rows)
    path = Path(source).expanduser()
    suffix = suffix_of(path)

    if suffix in PARQUET_SUFFIXES:
        schema, rows = read_parquet(path)
        return replace(table_of(str(path), schema.names, enumerate(rows, 1)), types=schema.types)

    if suffix in WORKBOOKS:
        return _sheet_table(path, sheet, columns, keep_blank_rows, more_columns, named_columns)

    open_text = text_opener(path, encoding)
    if suffix in JSON_SUFFIXES:
        return table_of(str(path), json_columns(open_text, path), json_objects(open_text, path))

    layout = find_layout(open_text, tabs=suffix == ".tsv" or more_columns, headless=bool(columns))
    if layout.start > 1 and not columns:
        top = first_rows(open_text, replace(layout, start=1))
        layout = replace(layout, start=confirm_header(top, layout.start, named_columns, path))
    records = ((line, list(map(unescape, cells))) for line, cells in read_delimited(open_text, layout, str(path)))
    table = _table_of_records(path, records, columns, keep_blank_rows, more_columns)
    from_spreadsheet = _is_from_spreadsheet(open_text)
    decimal_comma = has_decimal_commas(open_text, layout, from_spreadsheet)
    return replace(table, from_spreadsheet=from_spreadsheet, delimiter=layout.delimiter, decimal_comma=decimal_comma)


def _stripped_lines(open_text: Opener) -> Records:
    with open_text() as file:
        for line, text in enumerate(file, 1):
            yield line, [text.strip()]


def read_lines(file: str | Path, encoding: str | None = None) -> Table:
    """Read plain text as a table with the one column `text`, and a row for each line that is not blank."""
    path = Path(file).expanduser()
    lines = _stripped_lines(text_opener(path, encoding))
    return Table(str(path), ["text"], _drop_blank_rows(lines, 1, keep_inner=False))


def _holds_table(open_text: Opener) -> bool:
    """True if a plain text file is a delimited table, such as Excel's "Unicode Text"."""
    layout = find_layout(open_text, tabs=False, headless=False)
    rows = list(first_rows(open_text, layout).values())
    if not rows or len(rows[0]) < 2:
        return False
    known_names = count_known_names(rows[0])
    regular = len(rows) > 1 and all(len(row) == len(rows[0]) for row in rows)
    if layout.delimiter == "\t":
        indented = not any(row[0] for row in rows)
        return not indented and (regular or known_names > 0)
    return known_names > 1 or (regular and known_names == 1 and not layout.spaced)


def read_texts(
    file: Any,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    keep_blank_rows: bool = False,
    named_columns: Collection[str] = (),
) -> Table:
    """Read as `read_table` does, but take a `.txt` file that holds no table as one text on each line."""
    source = as_source(file)
    path = Path(source)
    if not (isinstance(source, InMemory) or columns or named_columns) and suffix_of(path) in PLAIN_SUFFIXES:
        path = path.expanduser()
        open_text = text_opener(path, encoding)
        if not _holds_table(open_text):
            return _table_of_lines(path, open_text, keep_blank_rows)
    return read_table(source, encoding, columns, sheet, keep_blank_rows, named_columns=named_columns)


def _table_of_lines(path: Path, open_text: Opener, keep_blank_rows: bool) -> Table:
    """Make a table with a row for each line. Plain text has no header."""
    with open_text() as file:
        first = file.readline(100).strip()
    if first.casefold() in TEXT_NAMES:
        logger.warning(f"{path}: line 1, {first!r}, is read as a text. If it is a header, give --text_columns {first}.")
    return Table(str(path), ["text"], _drop_blank_rows(_stripped_lines(open_text), 1, keep_blank_rows))


def file_fingerprint(file: str, encoding: str | None = None) -> dict[str, Any]:
    """Describe a plain text file by its number of lines with text, its size and a hash of those lines."""
    digest = hashlib.sha256()
    rows = 0
    for line, (text,) in read_lines(file, encoding).records:
        digest.update(f"{line} {text}\n".encode())
        rows += 1
    return {"rows": rows, "bytes": Path(file).expanduser().stat().st_size, "fingerprint": digest.hexdigest()[:32]}


def _split_pair(cell: str, source: str, line: int) -> list[str]:
    for separator in ("\n", "\t", "\\n"):
        parts = cell.strip().split(separator)
        if len(parts) == 2:
            return [part.strip() for part in parts]
    raise DataError(f"{source}, line {line}: Text must hold two sentences, parted by one line break or tab.")


def holds_pair_cells(table: Table) -> bool:
    """True for a file of SemEval-2024 Task 1, whose `Text` column has both sentences."""
    return {name.casefold() for name in table.columns} - {"score"} == {"pairid", "text"}


def split_pair_cells(table: Table) -> Table:
    """Split the `Text` column of a SemEval-2024 Task 1 file into its two sentences. Other tables are unchanged."""
    if not holds_pair_cells(table):
        return table
    index = [name.casefold() for name in table.columns].index("text")

    def records() -> Records:
        for line, cells in table.records:
            pair = ["", ""] if is_blank(cells) else _split_pair(cells[index], table.source, line)
            yield line, cells[:index] + pair + cells[index + 1 :]

    columns = table.columns[:index] + ["sentence1", "sentence2"] + table.columns[index + 1 :]
    return Table(table.source, columns, records())
