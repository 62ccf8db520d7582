"""The file of an index: one SQLite database with its settings, its records and what it has learnt."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from filelock import FileLock

from pairlab.duplicates import layout
from pairlab.duplicates.database import check_writable, explaining_errors, transaction
from pairlab.duplicates.identity import Entry, Placement, batch_name, place
from pairlab.duplicates.kept import KeptVerdict, Learnt, Name
from pairlab.duplicates.layout import About, IndexSettings
from pairlab.duplicates.marks import recipe_of
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.records import Record, RecordTable
from pairlab.duplicates.snapshot import Snapshot, Stored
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


def index_file(folder: PathName) -> Path:
    """Return the path of a folder's index, which stays valid if the working directory changes."""
    return Path(folder).expanduser().absolute() / INDEX_FILE


def _delete(database: sqlite3.Connection, about: About, numbers: Sequence[int]) -> None:
    for table in ("records", "marks"):
        database.executemany(f"DELETE FROM {table} WHERE number = ?", zip(numbers))
    about.size -= len(numbers)


def _store_marks(database: sqlite3.Connection, about: About, numbers: Sequence[int]) -> None:
    """Mark the records with these numbers, or all if the others' marks were made in another way."""
    snapshot = Snapshot(database, about)
    if not snapshot.learnt.matcher:  # which says what the fields are
        return
    fields = snapshot.learnt.matcher.fields
    recipe = recipe_of(fields)
    if about.recipe != recipe:
        about.recipe = recipe
        database.execute("DELETE FROM marks")
        numbers = [number for (number,) in database.execute("SELECT number FROM records ORDER BY number")]
    for number, marks, vector in snapshot.new_marks(fields, numbers):
        database.execute("INSERT INTO marks VALUES (?, ?, ?, ?, ?)", [number, *marks, marks.checksum(vector, recipe)])


def _finish(database: sqlite3.Connection, about: About, stored: Sequence[int] = (), gone: Sequence[int] = ()) -> None:
    """End a change that has `stored` some records, and after which others are `gone`."""
    _store_marks(database, about, stored)
    if about.stamp:  # a new index has no reader yet
        layout.log_change(database, about.stamp, [*stored, *gone])
    layout.write_about(database, about)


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
    stored, gone = [], []
    for row in placement.to_store:
        record = table.records[row]
        if row in placement.replaced:
            replaced = [entry.number for entry in placement.replaced[row]]
            _delete(database, about, replaced)
            gone += replaced
            number = replaced[0]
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
        stored.append(number)
    _finish(database, about, stored, gone)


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

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Read the index as it is now. No change is completed meanwhile."""
        with self._open() as (database, about):
            yield Snapshot(database, about)

    def read(self, sharing: RecordTable | None = None) -> Stored:
        """Read all records, or those that are `sharing` an id or a content with a table."""
        with self.snapshot() as snapshot:
            return snapshot.read(snapshot.sharing(sharing) if sharing else None)

    def learnt(self) -> Learnt:
        with self.snapshot() as snapshot:
            return snapshot.learnt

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
            _finish(database, about)
        return learnt

    def place(self, table: RecordTable) -> Placement:
        """Compare a table with the index."""
        with self.snapshot() as snapshot:
            return snapshot.place(table)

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
                placement = Snapshot(database, about).place(table)
                if set(placement.to_store).issubset(rows):
                    _write(database, about, table, placement, vectors, rows)
        return _count_changes(table, placement)

    def remove(self, ids: Sequence[str]) -> None:
        """Remove records, or none of them if an id is unknown or is that of several."""
        with self._open(writing=True) as (database, about):
            numbers = list({_number_of(database, identifier) for identifier in ids})
            removed = Snapshot(database, about).read(numbers)
            removed.learnt.forget(map(Name.of, removed.records), self.settings["id_kind"] == "named")
            _delete(database, about, numbers)
            layout.write_learnt(database, removed.learnt)
            _finish(database, about, gone=numbers)
