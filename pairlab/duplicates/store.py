"""The file of an index: one SQLite database with its settings, and each record's texts, vector and term counts."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from data_utils.atomic import atomic_write
from pairlab.duplicates import terms
from pairlab.duplicates.encoding import Encoded
from pairlab.duplicates.records import Record
from pairlab.inference.errors import InferenceError

FORMAT_VERSION = 1
INDEX_FILE = "index.sqlite"
LOCK_SECONDS = 600  # to wait for another process
SCHEMA = """
CREATE TABLE about (settings TEXT NOT NULL, revision INTEGER NOT NULL);
CREATE TABLE records (id TEXT PRIMARY KEY, part TEXT, fields TEXT, vector BLOB, terms BLOB);
"""
UPSERT = """
INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)
DO UPDATE SET part = excluded.part, fields = excluded.fields, vector = excluded.vector, terms = excluded.terms
"""


def _as_rows(records: Sequence[Record], encoded: Encoded) -> Iterator[tuple[Any, ...]]:
    counts = encoded.counts
    for row, record in enumerate(records):
        own = slice(counts.indptr[row], counts.indptr[row + 1])
        term_bytes = np.array([counts.indices[own], counts.data[own]], "<i4").tobytes()
        yield (
            record.id,
            record.part,
            json.dumps(record.fields),
            encoded.vectors[row].astype("<f4").tobytes(),
            term_bytes,
        )


class Store:
    """An index's database. Each change is one transaction, so a reader or a kill sees all of it or nothing.

    Attributes:
        settings: How the records were read and encoded.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / INDEX_FILE
        if not self.path.is_file():
            raise InferenceError(f"{folder} holds no index. Build one there first.")
        with self._connection() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InferenceError(f"{folder} has index format {version}. Upgrade pairlab.")
            self.settings: dict[str, Any] = json.loads(database.execute("SELECT settings FROM about").fetchone()[0])

    @classmethod
    def create(cls, folder: Path, settings: Mapping[str, Any], records: Sequence[Record], encoded: Encoded) -> "Store":
        """Make a new index, which appears only when it is complete."""
        try:
            with atomic_write(folder / INDEX_FILE) as temporary, closing(sqlite3.connect(temporary)) as database:
                database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
                with database:
                    database.execute("INSERT INTO about VALUES (?, 0)", [json.dumps(settings)])
                    database.executemany(UPSERT, _as_rows(records, encoded))
        except (OSError, sqlite3.Error) as error:
            raise InferenceError(f"Cannot write an index to {folder}: {error}.") from error
        return cls(folder)

    @contextmanager
    def _connection(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, LOCK_SECONDS, uri=True)) as database, database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield database
                if writing:
                    database.execute("UPDATE about SET revision = revision + 1")
        except sqlite3.Error as error:
            raise InferenceError(
                f"Cannot use the index {self.path}: {error}. If it is damaged, build it anew."
            ) from error

    def revision(self) -> int:
        """Return a number that grows with each change."""
        with self._connection() as database:
            return database.execute("SELECT revision FROM about").fetchone()[0]

    def __len__(self) -> int:
        with self._connection() as database:
            return database.execute("SELECT count(*) FROM records").fetchone()[0]

    def read(self) -> tuple[int, list[Record], Encoded]:
        """Return the revision, and all records in the order in which they were first added."""
        records, counts = [], []
        with self._connection() as database:
            revision, size = database.execute("SELECT revision, (SELECT count(*) FROM records) FROM about").fetchone()
            vectors = np.empty((size, len(self.settings["reference_vector"])), np.float32)
            stored = database.execute("SELECT * FROM records ORDER BY rowid")
            for row, (identifier, part, fields, vector, term_bytes) in enumerate(stored):
                records.append(Record(identifier, tuple(json.loads(fields)), part))
                vectors[row] = np.frombuffer(vector, "<f4")
                counts.append(np.frombuffer(term_bytes, "<i4").reshape(2, -1))
        return revision, records, Encoded(vectors, terms.as_matrix(counts, len(self.settings["text_columns"])))

    def changed(self, records: Iterable[Record]) -> list[Record]:
        """Return those of `records` that are not stored as they are."""
        query = "SELECT 1 FROM records WHERE id = ? AND part = ? AND fields = ?"
        with self._connection() as database:
            return [
                record
                for record in records
                if not database.execute(query, [record.id, record.part, json.dumps(record.fields)]).fetchone()
            ]

    def last_number(self) -> int:
        """Return the highest id, where ids are numbers."""
        with self._connection() as database:
            return database.execute("SELECT coalesce(max(CAST(id AS INTEGER)), 0) FROM records").fetchone()[0]

    def put(self, records: Sequence[Record], encoded: Encoded) -> None:
        """Add records. One whose id is there already is replaced."""
        with self._connection(writing=True) as database:
            database.executemany(UPSERT, _as_rows(records, encoded))

    def remove(self, ids: Sequence[str]) -> None:
        """Remove records, or none of them if an id is unknown."""
        with self._connection(writing=True) as database:
            database.execute("PRAGMA secure_delete = ON")
            for identifier in dict.fromkeys(ids):
                if not database.execute("DELETE FROM records WHERE id = ?", [identifier]).rowcount:
                    raise InferenceError(f"The index has no record with the id {identifier!r}. Nothing was removed.")
