"""The file of an index: one SQLite database with its settings, its records and what it has learnt."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from filelock import FileLock

from pairlab.duplicates import layout
from pairlab.duplicates.database import check_writable, explaining_errors, transaction
from pairlab.duplicates.identity import Entry, Placement, batch_name, entries_by_id, place
from pairlab.duplicates.kept import KeptVerdict, Learnt, Name
from pairlab.duplicates.layout import About, IndexSettings
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.records import Record, RecordTable
from pairlab.inference.errors import InferenceError

PathName = str | os.PathLike[str]
Encode = Callable[[Sequence[Record]], np.ndarray]

INDEX_FILE = "index.sqlite"


class Change(NamedTuple):
    """How many rows of a table were `added`, how many `replaced` a record, and how many were `known` already.

    Of those added, some are `reused_ids`: they have the id of another record, which stays.
    """

    added: int
    replaced: int
    known: int
    reused_ids: int = 0

    def describe(self) -> str:
        """Say what has changed."""
        text = f"Added {self.added:,} records to the index, and replaced {self.replaced:,}."
        if self.known:
            text += f" {self.known:,} rows were in it already."
        if self.reused_ids:
            text += (
                f" {self.reused_ids:,} have the id of another record, which stays. With --id_column they replace it."
            )
        return text


@dataclass
class Stored:
    """All records of an index at one `stamp`, by their numbers. It `is_current` unless its format is earlier."""

    stamp: str
    entries: list[Entry]
    records: list[Record]
    vectors: np.ndarray
    learnt: Learnt
    is_current: bool

    @cached_property
    def by_id(self) -> dict[str, list[Entry]]:
        """The records that came with each id."""
        return entries_by_id(self.entries)

    @cached_property
    def row_of_number(self) -> dict[int, int]:
        """Where each record stands in the lists."""
        return {entry.number: row for row, entry in enumerate(self.entries)}

    def place(self, table: RecordTable) -> Placement:
        """Compare a table with these records."""
        return place(table, self.entries, Counter(entry.batch for entry in self.entries))


def index_file(folder: PathName) -> Path:
    """Return the path of a folder's index, which stays valid if the working directory changes."""
    return Path(folder).expanduser().absolute() / INDEX_FILE


def _place(database: sqlite3.Connection, about: About, table: RecordTable) -> Placement:
    """Compare a table with the index, and read only the records that share an id or a content with it."""
    database.execute("CREATE TEMP TABLE wanted (value TEXT PRIMARY KEY)")
    wanted = {*table.contents, *(record.id for record in table.records if record.has_id)}
    database.executemany("INSERT INTO wanted VALUES (?)", zip(wanted))
    found = database.execute("SELECT * FROM records WHERE id IN wanted OR content IN wanted")
    entries = sorted(layout.unpack(values, about).entry for values in found)
    sizes = {}
    for batch in {entry.batch for entry in entries}:
        (sizes[batch],) = database.execute("SELECT count(*) FROM records WHERE batch = ?", [batch]).fetchone()
    return place(table, entries, sizes)


def _delete(database: sqlite3.Connection, about: About, numbers: Sequence[int]) -> None:
    database.executemany("DELETE FROM records WHERE number = ?", zip(numbers))
    about.size -= len(numbers)


def _write(
    database: sqlite3.Connection,
    about: About,
    table: RecordTable,
    placement: Placement,
    vectors: np.ndarray,
    encoded_rows: Sequence[int],
) -> None:
    """Store the rows that `placement` asks for, which are among the `encoded_rows`."""
    batch = next(iter(placement.batches), batch_name(table))
    is_first_batch = batch == about.settings["first_batch"]
    place_of_row = {row: place for place, row in enumerate(encoded_rows)}
    about.revision += 1
    for row in placement.to_store:
        record = table.records[row]
        if row in placement.replaced:
            _delete(database, about, [entry.number for entry in placement.replaced[row]])
            number = placement.replaced[row][0].number
        else:
            number = about.last_number + 1
            if is_first_batch:  # its records keep their rows as numbers, also after blank rows
                number = max(number, record.number)
            about.last_number = number
        identifier = record.id
        if not record.has_id:
            identifier = f"#{number}" if about.settings["id_column"] else str(number)
        entry = Entry(number, identifier, record.has_id, table.contents[row], batch, about.revision)
        database.execute(layout.INSERT, layout.pack(entry, record, vectors[place_of_row[row]]))
        about.size += 1
    layout.write_about(database, about)


def _count_changes(table: RecordTable, placement: Placement) -> Change:
    added = set(placement.to_store) - placement.replaced.keys()
    filled = sum(bool(record.has_id or record.title) for record in table.records)
    known = filled - len(placement.to_store)
    return Change(len(added), len(placement.replaced), known, len(added & placement.own.keys()))


def _number_of(database: sqlite3.Connection, identifier: str) -> int:
    """Find the one record that has this id, or that `ID#NUMBER` stands for."""
    found = database.execute("SELECT number FROM records WHERE id = ?", [identifier]).fetchall()
    if not found:
        query = "SELECT number FROM records WHERE id = ? AND CAST(number AS TEXT) = ?"
        own_id, _, number = identifier.rpartition("#")
        found = database.execute(query, [own_id, number]).fetchall()
    if not found:
        raise InferenceError(f"The index has no record with the id {identifier!r}. Nothing was removed.")
    if len(found) > 1:
        names = ", ".join(repr(f"{identifier}#{number}") for (number,) in found[:10])
        raise InferenceError(
            f"{len(found)} records have the id {identifier!r}. Nothing was removed. Name any of {names}."
        )
    return found[0][0]


class Store:
    """An index's database. Each change is one transaction, so a reader or a kill sees all of it or nothing.

    Attributes:
        settings: How the records were read and encoded.
    """

    def __init__(self, folder: PathName) -> None:
        self.path = index_file(folder)
        self.settings = self.about().settings

    @classmethod
    def create(cls, folder: PathName, settings: IndexSettings, table: RecordTable, encode: Encode) -> Self:
        """Make a new index, which appears only when it is complete, and which only its owner can read."""
        about = About(settings)
        placement = place(table, [], {})
        vectors = encode([table.records[row] for row in placement.to_store])
        path = index_file(folder)
        partial = path.with_name(f".{INDEX_FILE}.partial")
        with explaining_errors(path), FileLock(path.with_name(f".{INDEX_FILE}.lock")):
            if path.exists():
                raise InferenceError(f"Another process has built an index in {folder} meanwhile. Add to that one.")
            # What a kill has left of an earlier index. SQLite would play its journal back into the new one.
            for leftover in (partial, path.with_name(f"{INDEX_FILE}-journal")):
                leftover.unlink(missing_ok=True)
            try:
                partial.touch(0o600)
                with closing(sqlite3.connect(partial)) as database, database:
                    database.execute("PRAGMA journal_mode = OFF")
                    layout.create_tables(database)
                    _write(database, about, table, placement, vectors, placement.to_store)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        return cls(folder)

    @contextmanager
    def _open(self, writing: bool = False) -> Iterator[tuple[sqlite3.Connection, About]]:
        with transaction(self.path, writing) as database:
            about = layout.read_about(database, self.path, writing)
            if about.settings != self.settings:
                raise InferenceError(f"The index {self.path} was rebuilt just now. Try again.")
            yield database, about

    def about(self) -> About:
        """Read the head of the file as it is now, which may be that of a rebuilt index."""
        with transaction(self.path) as database:
            return layout.read_about(database, self.path, writing=False)

    def __len__(self) -> int:
        return self.about().size

    def read(self) -> Stored:
        """Read all records, and check that none is damaged or missing."""
        entries, records = [], []
        with self._open() as (database, about):
            if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise ValueError("its pages do not fit together")
            vectors = np.empty((about.size, len(self.settings["reference_vector"])), np.float32)
            for row, values in enumerate(database.execute("SELECT * FROM records ORDER BY number")):
                stored = layout.unpack(values, about)
                entries.append(stored.entry)
                records.append(stored.record)
                vectors[row] = stored.vector
            if len(records) != about.size:
                raise ValueError("records are missing")
            learnt = layout.read_learnt(database, about)
        return Stored(about.stamp, entries, records, vectors, learnt, about.version == layout.FORMAT_VERSION)

    def learnt(self) -> Learnt:
        with self._open() as (database, about):
            return layout.read_learnt(database, about)

    def keep(
        self,
        matcher: Matcher | None,
        replaced: Sequence[KeptVerdict] = (),
        new: Sequence[KeptVerdict] = (),
        overruled: Sequence[KeptVerdict] = (),
    ) -> Learnt:
        """Store a matcher, if one is given, and put some verdicts in the place of others. Returns all that is kept."""
        with self._open(writing=True) as (database, about):
            learnt = layout.read_learnt(database, about)
            gone = {verdict.pair for verdict in (*replaced, *new)}
            others = [verdict for verdict in learnt.verdicts if verdict.pair not in gone]
            learnt = Learnt(matcher or learnt.matcher, [*others, *new], [*learnt.overruled, *overruled])
            layout.write_learnt(database, learnt)
            layout.write_about(database, about)
        return learnt

    def place(self, table: RecordTable) -> Placement:
        """Compare a table with the index."""
        with self._open() as (database, about):
            return _place(database, about, table)

    def put(self, table: RecordTable, encode: Encode) -> Change:
        """Store the rows of a table that are new or that replace a record.

        They are encoded outside the transaction, so as not to hold others up. What those have changed meanwhile counts.
        """
        placement = self.place(table)
        rows: list[int] = []
        while missing := set(placement.to_store).difference(rows):
            check_writable(self.path)
            rows = sorted([*rows, *missing])
            vectors = encode([table.records[row] for row in rows])
            with self._open(writing=True) as (database, about):
                placement = _place(database, about, table)
                if set(placement.to_store).issubset(rows):
                    _write(database, about, table, placement, vectors, rows)
        return _count_changes(table, placement)

    def remove(self, ids: Sequence[str]) -> None:
        """Remove records, or none of them if an id is unknown or is that of several."""
        with self._open(writing=True) as (database, about):
            numbers = list({_number_of(database, identifier) for identifier in ids})
            rows = [database.execute("SELECT * FROM records WHERE number = ?", [own]).fetchone() for own in numbers]
            learnt = layout.read_learnt(database, about)
            names = [Name.of(layout.unpack(values, about).record) for values in rows]
            learnt.forget(names, self.settings["id_kind"] == "named")
            _delete(database, about, numbers)
            layout.write_learnt(database, learnt)
            layout.write_about(database, about)
