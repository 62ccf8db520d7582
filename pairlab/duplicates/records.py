"""Records, the unit that is compared: an id and the text of one or more columns."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from data_utils.columns import id_column, require_column
from data_utils.errors import DataError
from data_utils.formats.cells import content_of, replace_surrogates
from data_utils.formats.headers import name_key
from data_utils.formats.tables import Table
from data_utils.inputs import InputArguments
from data_utils.rows import copy_key
from pairlab.duplicates.columns import record_columns

logger = logging.getLogger(__name__)

# How far a table's ids can be trusted: `named` by the user; `found` by their column's name, and unique; a `counter` of
# rows, which the next export may start again; `loose`, with gaps or repeats; or there are `none`.
IdKind = Literal["named", "found", "counter", "loose", "none"]

COUNTER_NAMES = ("index", "idx")
NO_VALUE = frozenset({"", "-", "--", "?", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "unknown", "<na>"})
MOST_FIELDS = 500  # with more, the columns of their terms would not fit 32 bits

_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+|,00?)")


def plain_number(cell: str) -> str:
    """Spell `1.0` as `1`: one gap makes pandas write a column of whole numbers so. Other cells stay as they are."""
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def has_value(cell: str) -> bool:
    return cell.strip().casefold() not in NO_VALUE


def id_of(cell: str) -> str:
    """Return the id that a cell holds."""
    return plain_number(replace_surrogates(content_of(cell)).strip())


class Record(NamedTuple):
    """One row.

    Attributes:
        id: Its id, or one that is made from its number.
        fields: Its texts, the most telling first.
        part: It is compared only with records of the same part.
        number: Its row, from 1, or its number in an index.
        has_id: False if the id is made from the number.
    """

    id: str
    fields: tuple[str, ...]
    part: str = ""
    number: int = 0
    has_id: bool = False

    @property
    def text(self) -> str:
        """All of its texts, a line for each."""
        return "\n".join(filter(str.strip, self.fields))

    @property
    def title(self) -> str:
        """Its first text that is not empty."""
        return next(filter(str.strip, self.fields), "")

    @property
    def is_blank(self) -> bool:
        """True if it has nothing but empty cells, zeros and placeholders such as N/A."""
        return not any(has_value(field) and plain_number(field.strip()) != "0" for field in self.fields)

    @property
    def key(self) -> tuple[str, ...]:
        """What its exact copies share."""
        return (self.part, *map(copy_key, self.fields))

    @property
    def content(self) -> str:
        """A digest of its part and its texts as they are written, but for the kind of line end."""
        fields = [field.replace("\r\n", "\n") for field in self.fields]
        return hashlib.blake2b(json.dumps([self.part, *fields]).encode(), digest_size=12).hexdigest()


@dataclass
class RecordTable:
    """A table, with the `cells` and the record of each row. Without an `id_column`, ids are row numbers from 1."""

    table: Table
    cells: list[list[str]]
    records: list[Record]
    id_column: str | None
    id_kind: IdKind

    @cached_property
    def contents(self) -> list[str]:
        """The `content` of each record."""
        return [record.content for record in self.records]

    def with_ids_named(self, column: str | None) -> "RecordTable":
        """Count its ids as named if they are unique, and in the `column` that was named for another table."""
        if column and self.id_kind in ("found", "counter") and name_key(self.id_column or "") == name_key(column):
            return replace(self, id_kind="named")
        return self


def _id_kind(column: str, ids: Sequence[str]) -> IdKind:
    """Judge the ids of the rows that are not blank, in a column that was found by its name."""
    if not all(ids) or len(set(ids)) < len(ids):
        return "loose" if any(ids) else "none"
    counts_rows = any(set(ids) == set(map(str, range(first, first + len(ids)))) for first in (0, 1))
    return "counter" if counts_rows or name_key(column) in COUNTER_NAMES else "found"


def _read_ids(
    table: Table, cells: Sequence[Sequence[str]], named: str | None, like: str | None
) -> tuple[str | None, IdKind, list[str]]:
    """Return the column of ids, their kind, and each row's id, which is empty if it has none."""
    same_name = [name for name in table.columns if like and name_key(name) == name_key(like)]
    column = same_name[0] if same_name and not named else id_column(table, named)
    if column is None:
        return None, "none", [""] * len(cells)
    place = table.columns.index(column)
    ids = [id_of(row[place]) for row in cells]
    of_filled_rows = [identifier for identifier, row in zip(ids, cells, strict=True) if any(row)]
    kind = _id_kind(column, of_filled_rows)
    if named and kind in ("loose", "none"):
        repeated = [identifier for identifier, count in Counter(of_filled_rows).items() if identifier and count > 1]
        problem = f"the id {repeated[0]!r} is repeated" if repeated else "a row has no id"
        raise DataError(
            f"{table.source}: {problem} in {column!r}. Give each row an id of its own, or choose another --id_column."
        )
    return None if kind == "none" else column, "named" if named else kind, ids


def read_records(
    source: InputArguments,
    ids: str | None = None,
    within: str | None = None,
    like: Table | None = None,
    ids_like: str | None = None,
) -> RecordTable:
    """Read a table as records.

    Args:
        source: The table, and its text columns. By default these are the `record_columns`, or all that hold prose.
        ids: The column of ids. By default it is found by its name.
        within: The column that says which part a record belongs to.
        like: Another table of the same command, whose text columns are preferred.
        ids_like: The column of ids in another table, which is taken if this one has it too.
    """
    table, rows = source.open_records(like, record_columns)
    cells, texts = [], []
    for row_cells, fields in rows:
        cells.append(row_cells)
        texts.append(tuple(map(replace_surrogates, fields)))
    if len(table.text_columns) > MOST_FIELDS:
        raise DataError(f"{table.source}: a record has at most {MOST_FIELDS} texts. Name them with --text_columns.")
    column, kind, given_ids = _read_ids(table, cells, ids, ids_like)
    part_index = table.columns.index(require_column(table, within, "--within")) if within else None

    records = []
    for number, (row, fields, given) in enumerate(zip(cells, texts, given_ids, strict=True), 1):
        part = "" if part_index is None else plain_number(copy_key(replace_surrogates(row[part_index])))
        identifier = given or (f"#{number}" if column else str(number))
        records.append(Record(identifier, fields, part, number, bool(given)))
    if empty := sum(record.is_blank for record in records):
        logger.warning(f"Rows with an empty text, or a placeholder such as N/A, are kept in no group: {empty:,}.")
    return RecordTable(table, cells, records, column, kind)


class DistinctRecords:
    """Records without the blank ones, and with exact copies merged. They are sorted, so row order changes nothing.

    Attributes:
        all: The records as they were given.
        rows: For each distinct record, the rows that hold it.
        records: One record of each of those lists.
        first_rows: The first of each of those lists.
    """

    def __init__(self, records: Sequence[Record], kept_apart: frozenset[int] = frozenset()) -> None:
        """Merge `records`. The rows `kept_apart` are never merged with a copy, or dropped as placeholders."""
        rows_by_key: dict[tuple[str | int, ...], list[int]] = {}
        for row, record in enumerate(records):
            if not record.is_blank or (record.title and row in kept_apart):
                rows_by_key.setdefault((*record.key, row if row in kept_apart else -1), []).append(row)
        self.all = records
        self.rows = [rows_by_key[key] for key in sorted(rows_by_key)]
        self.records = [min((records[row] for row in rows), key=lambda record: record.fields) for rows in self.rows]
        self.first_rows = np.array([rows[0] for rows in self.rows], int)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def index_of_key(self) -> dict[tuple[str, ...], int]:
        """Finds the first distinct record with a `key`."""
        found: dict[tuple[str, ...], int] = {}
        for index, record in enumerate(self.records):
            found.setdefault(record.key, index)
        return found

    def index_of_row(self) -> dict[int, int]:
        """Map each row that has a text to its distinct record."""
        return {row: index for index, rows in enumerate(self.rows) for row in rows}
