"""The one reader: a file of any supported form becomes a table of strings."""

import codecs
import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..errors import DataError
from .cells import as_text
from .delimited import Records, find_layout, read_delimited
from .headers import LOOKED_AT, header_place
from .json_rows import json_objects
from .limits import check_cells
from .memory import InMemory, as_source, read_memory
from .parquet import read_parquet
from .sheets import WORKBOOKS, read_sheet
from .text_files import text_opener

logger = logging.getLogger(__name__)

PLAIN_SUFFIXES = (".txt", ".text", "")


@dataclass
class Table:
    """`records` gives the line number and the cells of each row, once. Every row has one cell per column.

    `from_spreadsheet` marks a workbook, or text with a BOM or another encoding than UTF-8. `types` are Parquet's.
    """

    source: str
    columns: list[str]
    records: Records
    from_spreadsheet: bool = False
    types: list[Any] | None = None
    header_is_certain: bool = False


def table_of(source: str, columns: Sequence[str], objects: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    records = ((line, check_cells(source, line, [as_text(row.get(name)) for name in columns])) for line, row in objects)
    return Table(source, list(columns), records)


def _fitted(records: Records, width: int, path: Path, cut: bool) -> Records:
    for line, cells in records:
        if not cut and any(cell.strip() for cell in cells[width:]):
            raise DataError(
                f"{path}, line {line} has {len(cells)} cells, and the header has {width}. "
                "Put the cell that holds the delimiter in quotes."
            )
        yield line, check_cells(path, line, cells[:width]) + [""] * (width - len(cells))


def read_lines(file: str | Path, encoding: str | None = None) -> Table:
    """Plain text as a table with the one column `text`: a row for each line that is not blank."""
    path = Path(file).expanduser()
    open_text = text_opener(path, encoding)

    def records() -> Records:
        with open_text() as lines:
            yield from ((line, [text.strip()]) for line, text in enumerate(lines, 1) if text.strip())

    return Table(str(path), ["text"], records())


def file_fingerprint(file: str, encoding: str | None = None) -> dict[str, Any]:
    """The number of lines with text in a plain file, its size, and their hash."""
    digest, rows = hashlib.sha256(), 0
    for line, (text,) in read_lines(file, encoding).records:
        digest.update(f"{line} {text}\n".encode())
        rows += 1
    return {"rows": rows, "bytes": Path(file).expanduser().stat().st_size, "fingerprint": digest.hexdigest()[:32]}


def split_pair_cells(table: Table) -> Table:
    """SemEval-2024 Task 1 keeps both sentences in the cell `Text`, beside a `PairID`. Other tables stay as they are."""
    names = [name.casefold() for name in table.columns]
    if not {"pairid", "text"} <= set(names) <= {"pairid", "text", "score"}:
        return table
    place = names.index("text")

    def records() -> Records:
        for line, cells in table.records:
            parts = next(
                (found for mark in ("\n", "\t", "\\n") if len(found := cells[place].strip().split(mark)) == 2), None
            )
            if parts is None:
                raise DataError(
                    f"{table.source}, line {line}: Text must hold two sentences, parted by one line break or tab."
                )
            yield line, [*cells[:place], *map(str.strip, parts), *cells[place + 1 :]]

    return Table(
        table.source, [*table.columns[:place], "sentence1", "sentence2", *table.columns[place + 1 :]], records()
    )


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _without_blanks(records: Records, keep_inner: bool) -> Records:
    """With `keep_inner`, a row of empty cells stays if there are rows above and below it. An empty line is no row."""
    waiting: list[int] | None = None
    for line, cells in records:
        if any(map(str.strip, cells)):
            yield from ((blank, [""]) for blank in waiting or ())
            yield line, cells
            waiting = []
        elif keep_inner and waiting is not None and cells:
            waiting.append(line)


def _below_title(records: Records) -> Records:
    first = list(islice(records, LOOKED_AT))
    filled = [place for place, (_, cells) in enumerate(first) if any(map(str.strip, cells))]
    start = filled[header_place([first[place][1] for place in filled])] if filled else 0
    return chain(first[start:], records)


def _memory_table(source: InMemory, columns: Sequence[str] | None, keep_blank_rows: bool) -> Table:
    header, rows = read_memory(source, columns)

    def records() -> Records:
        for line, cells in enumerate(rows, 2):  # as in a CSV file, where line 1 is the header
            if keep_blank_rows or any(map(str.strip, cells)):
                yield line, check_cells(source, line, cells)

    return Table(str(source), header, records(), header_is_certain=True)


def is_plain_text(file: Any) -> bool:
    """True if `file` is a path with the suffix of plain text."""
    source = as_source(file)
    return not isinstance(source, InMemory) and suffix_of(Path(source)) in PLAIN_SUFFIXES


def read_table(
    file: Any,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    keep_blank_rows: bool = False,
    more_columns: bool = False,
) -> Table:
    """Read CSV, TSV, JSON, Parquet or a workbook.

    `columns` names the columns of a file without a header; with `more_columns`, the first of a TSV file.
    """
    source = as_source(file)
    if isinstance(source, InMemory):
        return _memory_table(source, columns, keep_blank_rows)
    path = Path(source).expanduser()
    suffix = suffix_of(path)
    if suffix in (".parquet", ".pq"):
        schema, rows = read_parquet(path)
        return replace(table_of(str(path), schema.names, enumerate(rows, 1)), types=schema.types)
    if suffix in WORKBOOKS:
        records, from_spreadsheet = _without_blanks(read_sheet(path, sheet), keep_blank_rows), True
        records = records if columns else _below_title(records)
    else:
        open_text = text_opener(path, encoding)
        if suffix in (".jsonl", ".ndjson", ".json"):
            if not (names := {name: None for _, row in json_objects(open_text, path) for name in row}):
                raise DataError(f"{path} is empty. It needs at least one object with fields.")
            return table_of(str(path), list(names), json_objects(open_text, path))
        layout = find_layout(open_text, tabs=suffix == ".tsv" or more_columns, headless=bool(columns))
        records = _without_blanks(read_delimited(open_text, layout, str(path)), keep_blank_rows)
        with open_text() as text:
            from_spreadsheet = text.encoding != "utf-8-sig" or text.buffer.read(3) == codecs.BOM_UTF8
    line, header = (0, list(columns)) if columns else next(records, (0, []))
    if not header:
        raise DataError(f"{path} is empty. It needs a header and at least one row.")
    if line > 1:
        logger.info(f"{path}: the header is line {line}; what is above it is left out.")
    header = [name.strip() for name in header]
    return Table(str(path), header, _fitted(records, len(header), path, cut=more_columns), from_spreadsheet)
