"""Read an index within one transaction: all of its records, some of them, or what has changed."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pairlab.duplicates import layout
from pairlab.duplicates.fields import Field
from pairlab.duplicates.identity import Entry, Placement, place
from pairlab.duplicates.kept import Learnt
from pairlab.duplicates.layout import About, StoredRow
from pairlab.duplicates.marks import Marks, mark, recipe_of
from pairlab.duplicates.records import Record, RecordTable

MARKED_AT_ONCE = 10_000  # records
WITH_MARKS = "SELECT number, vector, head, counted, terms, marks.checksum FROM records LEFT JOIN marks USING (number)"


@dataclass
class Stored:
    """Records of an index, by their numbers, with its head and what it has learnt."""

    about: About
    entries: list[Entry]
    records: list[Record]
    vectors: np.ndarray
    learnt: Learnt

    @cached_property
    def row_of_number(self) -> dict[int, int]:
        """Where each record stands in the lists."""
        return {entry.number: row for row, entry in enumerate(self.entries)}

    def place(self, table: RecordTable) -> Placement:
        """Compare a table with these records, which must be all of the index."""
        return place(table, self.entries, Counter(entry.batch for entry in self.entries))


class Snapshot:
    """An index as one transaction sees it. Damage raises a `ValueError`, which the transaction explains."""

    def __init__(self, database: sqlite3.Connection, about: About) -> None:
        self.database = database
        self.about = about

    @cached_property
    def learnt(self) -> Learnt:
        return layout.read_learnt(self.database, self.about)

    def _select(self, query: str, numbers: Collection[int] | None) -> sqlite3.Cursor:
        if numbers is None:
            return self.database.execute(f"{query} ORDER BY number")
        query += " WHERE number IN (SELECT value FROM json_each(?)) ORDER BY number"
        return self.database.execute(query, [json.dumps(list(numbers))])

    def _rows(self, numbers: Collection[int] | None) -> Iterable[StoredRow]:
        return (layout.unpack(values, self.about) for values in self._select("SELECT * FROM records", numbers))

    def read(self, numbers: Collection[int] | None = None) -> Stored:
        """Read the records with some numbers, or all, and check that none of them is damaged or missing."""
        if numbers is None and self.database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise ValueError("its pages do not fit together")
        size = self.about.size if numbers is None else len(numbers)
        entries, records = [], []
        vectors = np.empty((size, len(self.about.settings["reference_vector"])), np.float32)
        for row, stored in enumerate(self._rows(numbers)):
            entries.append(stored.entry)
            records.append(stored.record)
            vectors[row] = stored.vector
        if len(records) != size:
            raise ValueError("records are missing")
        return Stored(self.about, entries, records, vectors, self.learnt)

    def sharing(self, table: RecordTable) -> list[int]:
        """List the numbers of the records that share an id or a content with a table."""
        wanted = {*table.contents, *(record.id for record in table.records if record.has_id)}
        self.database.execute("CREATE TEMP TABLE wanted (value TEXT PRIMARY KEY)")
        self.database.executemany("INSERT INTO wanted VALUES (?)", zip(wanted))
        found = self.database.execute("SELECT number FROM records WHERE id IN wanted OR content IN wanted")
        return [number for (number,) in found]

    def place(self, table: RecordTable) -> Placement:
        """Compare a table with the index, and read only the records that it is `sharing` anything with."""
        entries = [row.entry for row in self._rows(self.sharing(table))]
        sizes = {}
        for batch in {entry.batch for entry in entries}:
            (sizes[batch],) = self.database.execute("SELECT count(*) FROM records WHERE batch = ?", [batch]).fetchone()
        return place(table, entries, sizes)

    def marks(self, fields: Sequence[Field], numbers: Collection[int] | None = None) -> Iterator[tuple[Marks, bytes]]:
        """Yield the marks and the vector of each record with one of the `numbers`, or of all.

        Marks that are missing, stale or damaged are made from the record, and come last.
        """
        recipe = recipe_of(fields)
        unmarked = []
        for number, vector, head, counted, terms, checksum in self._select(WITH_MARKS, numbers):
            marks = Marks(head, counted, terms)
            if checksum is not None and checksum == marks.checksum(vector, recipe):
                yield marks, vector
            else:
                unmarked.append(number)
        for _, marks, vector in self.new_marks(fields, unmarked):
            yield marks, vector

    def new_marks(self, fields: Sequence[Field], numbers: Sequence[int]) -> Iterator[tuple[int, Marks, bytes]]:
        """Make the marks of some records. Yields the number, the marks and the vector of each."""
        for start in range(0, len(numbers), MARKED_AT_ONCE):
            stored = self.read(numbers[start : start + MARKED_AT_ONCE])
            made = mark(stored.entries, stored.records, fields)
            for entry, marks, vector in zip(stored.entries, made, stored.vectors, strict=True):
                yield entry.number, marks, vector.astype("<f4").tobytes()
