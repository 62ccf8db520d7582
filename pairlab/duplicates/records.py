"""Records, the unit that is compared: an id and the text of one or more columns."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data_utils.columns import id_column, require_column
from data_utils.errors import DataError
from data_utils.formats.cells import content_of, replace_surrogates
from data_utils.formats.tables import Table
from data_utils.inputs import InputArguments
from data_utils.rows import copy_key

logger = logging.getLogger(__name__)


class Record(NamedTuple):
    """One row. `fields` are its texts, the most telling first. It is compared only with records of the same `part`."""

    id: str
    fields: tuple[str, ...]
    part: str = ""

    @property
    def text(self) -> str:
        """All of its texts, a line for each."""
        return "\n".join(filter(str.strip, self.fields))

    @property
    def title(self) -> str:
        """Its first text that is not empty."""
        return next(filter(str.strip, self.fields), "")

    @property
    def key(self) -> tuple[str, ...]:
        """What its exact copies share."""
        return (self.part, *map(copy_key, self.fields))


@dataclass
class RecordTable:
    """A table, with the `cells` and the record of each row. Without an `id_column`, ids are row numbers from 1."""

    table: Table
    cells: list[list[str]]
    records: list[Record]
    id_column: str | None


def _usable_id_column(table: Table, cells: Sequence[Sequence[str]], named: str | None) -> str | None:
    """Find the column of ids, which must be filled and unique in the rows that are not blank."""
    name = id_column(table, named)
    if name is None:
        return None
    index = table.columns.index(name)
    ids = [content_of(row[index]).strip() for row in cells if any(row)]
    if all(ids) and len(set(ids)) == len(ids):
        return name
    if named:
        raise DataError(f"{table.source}: ids in {name!r} are empty or repeated. Choose another --id_column.")
    logger.warning(f"{table.source}: ids in {name!r} are empty or repeated, so rows are numbered from 1.")
    return None


def read_records(
    source: InputArguments,
    ids: str | None = None,
    within: str | None = None,
    like: Table | None = None,
    ids_like: str | None = None,
) -> RecordTable:
    """Read a table as records.

    Args:
        source: The table, and its text columns. By default these are all that have a usual name for text.
        ids: The column of ids. By default it is found by its name.
        within: The column that says which part a record belongs to.
        like: Another table of the same command, whose text columns are preferred.
        ids_like: The column of ids in another table, which is taken if this one has it too.
    """
    table, rows = source.open_records(like)
    cells, texts = [], []
    for row_cells, fields in rows:
        cells.append(row_cells)
        texts.append(tuple(map(replace_surrogates, fields)))
    if not ids and ids_like in table.columns:
        ids = ids_like
    ids = _usable_id_column(table, cells, ids)
    id_index = table.columns.index(ids) if ids else None
    part_index = table.columns.index(require_column(table, within, "--within")) if within else None

    records = []
    for number, (row, fields) in enumerate(zip(cells, texts, strict=True), 1):
        identifier = str(number) if id_index is None else replace_surrogates(content_of(row[id_index]).strip())
        part = "" if part_index is None else copy_key(replace_surrogates(row[part_index]))
        records.append(Record(identifier, fields, part))
    if empty := sum(not record.title for record in records):
        logger.warning(f"{empty:,} rows have an empty text. They are kept, in no group.")
    return RecordTable(table, cells, records, ids)


class DistinctRecords:
    """Records without the empty ones, and with exact copies merged. They are sorted, so row order changes nothing.

    Attributes:
        all: The records as they were given.
        rows: For each distinct record, the rows that hold it.
        records: One record of each of those lists.
        first_rows: The first of each of those lists.
        index_of_key: Finds a distinct record by its `key`.
    """

    def __init__(self, records: Sequence[Record], kept_apart: frozenset[int] = frozenset()) -> None:
        """Merge `records`. The rows `kept_apart` are never merged with a copy."""
        rows_by_key: dict[tuple[tuple[str, ...], int], list[int]] = {}
        for row, record in enumerate(records):
            if record.title:
                rows_by_key.setdefault((record.key, row if row in kept_apart else -1), []).append(row)
        self.all = records
        self.rows: list[list[int]] = []
        self.records: list[Record] = []
        self.index_of_key: dict[tuple[str, ...], int] = {}
        for (key, _), rows in sorted(rows_by_key.items()):
            self.index_of_key.setdefault(key, len(self.rows))
            self.rows.append(rows)
            self.records.append(min((records[row] for row in rows), key=lambda record: record.fields))
        self.first_rows = np.array([rows[0] for rows in self.rows], int)

    def __len__(self) -> int:
        return len(self.rows)

    def index_of_row(self) -> dict[int, int]:
        """Map each row that has a text to its distinct record."""
        return {row: index for index, rows in enumerate(self.rows) for row in rows}
