"""The tables of an index's file, in its present format and in earlier ones, which are read as if they were that."""

import json
import sqlite3
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from data_utils.formats.headers import ID_NAMES, name_key
from pairlab.duplicates.identity import Entry
from pairlab.duplicates.kept import Learnt
from pairlab.duplicates.records import COUNTER_NAMES, IdKind, Record, plain_number
from pairlab.inference.errors import InferenceError

FORMAT_VERSION = 4
LOGGED_CHANGES = 1000  # a reader that is further behind reads all marks again
# What format 4 has added, so that a reader need not read all records. A change is logged with the stamp before it.
DERIVED_TABLES = (
    "TABLE marks (number INTEGER PRIMARY KEY, head BLOB, counted BLOB, terms BLOB, checksum INTEGER)",
    "TABLE changes (step INTEGER PRIMARY KEY, stamp TEXT UNIQUE, numbers TEXT, checksum INTEGER)",
)
SCHEMA = (
    "CREATE TABLE about (content TEXT, checksum INTEGER)",
    "CREATE TABLE learnt (content TEXT, checksum INTEGER)",
    """CREATE TABLE records (
        number INTEGER PRIMARY KEY, id TEXT, has_id INTEGER, content TEXT, batch TEXT, revision INTEGER,
        part TEXT, fields TEXT, vector BLOB, checksum INTEGER
    )""",
    "CREATE INDEX by_id ON records (id)",
    "CREATE INDEX by_content ON records (content)",
    "CREATE INDEX by_batch ON records (batch)",
)
INSERT = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
# The records of the formats that had other columns, in the present ones.
AS_PRESENT = {
    1: """SELECT rowid AS number, plain_number(id) AS id, {has_id:d} AS has_id, content_of(part, fields) AS content,
        '' AS batch, 0 AS revision, plain_number(part) AS part, fields, vector, NULL AS checksum FROM main.{table}""",
    2: """SELECT number, id, has_id, content, batch, revision, part, fields, vector,
        checksum_of(number, id, has_id, content, batch, revision, part, fields, vector, terms) = checksum AS checksum
        FROM main.{table}""",
}


class IndexSettings(TypedDict):
    """How an index's records are read and encoded. Only a rebuild changes this."""

    encoder: list[str]
    prompt: str | None
    reference_vector: list[float]  # by which the encoder is recognised
    respell_capitals: bool
    text_columns: list[str]
    id_column: str | None
    id_kind: IdKind
    within: str | None
    first_batch: str  # the `batch_name` of the table that it was built from


@dataclass
class About:
    """The head of an index.

    Attributes:
        settings: How the records are read and encoded.
        size: The number of records.
        last_number: The highest number that a record has had.
        revision: Counts the changes.
        stamp: Differs after each change, also from that of any other index.
        version: The file's format.
        recipe: That of the records' marks, if they have any.
    """

    settings: IndexSettings
    size: int = 0
    last_number: int = 0
    revision: int = 0
    stamp: str = ""
    version: int = FORMAT_VERSION
    recipe: int | None = None


class StoredRow(NamedTuple):
    """A record as it is read back."""

    entry: Entry
    record: Record
    vector: np.ndarray


def _checksum(*values: object) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else f"{value}\n".encode(), checksum)
    return checksum


def pack(entry: Entry, record: Record, vector: np.ndarray) -> tuple[object, ...]:
    """Return the values to `INSERT` for a record."""
    known_by = (entry.number, entry.id, int(entry.has_id), entry.content, entry.batch, entry.revision)
    values = (*known_by, record.part, json.dumps(record.fields), vector.astype("<f4").tobytes())
    return (*values, _checksum(*values))


def unpack(values: Sequence[Any], about: About) -> StoredRow:
    """Decode a row of the table `records`. Raises a `ValueError` or a `TypeError` if it is damaged."""
    number, identifier, has_id, content, batch, revision, part, fields, vector, checksum = values
    row = StoredRow(
        Entry(number, identifier, bool(has_id), content, batch, revision),
        Record(identifier, tuple(json.loads(fields)), part, number, bool(has_id)),
        np.frombuffer(vector, "<f4"),
    )
    if about.version not in AS_PRESENT:
        is_intact = checksum == _checksum(*values[:-1])
    else:
        is_intact = _is_plausible(row, about.settings) if about.version == 1 else checksum
    if not is_intact:
        raise ValueError(f"record {number} has changed")
    return row


def _write_json(database: sqlite3.Connection, table: str, content: str) -> None:
    database.execute(f"DELETE FROM {table}")
    database.execute(f"INSERT INTO {table} VALUES (?, ?)", [content, _checksum(content)])


def _read_json(database: sqlite3.Connection, table: str) -> str:
    content, checksum = database.execute(f"SELECT * FROM {table}").fetchone()
    if checksum != _checksum(content):
        raise ValueError(f"the table {table} has changed")
    return content


def write_about(database: sqlite3.Connection, about: About) -> None:
    """Store the head, with a new stamp."""
    about.stamp = uuid.uuid4().hex
    _write_json(database, "about", json.dumps(asdict(about)))


def write_learnt(database: sqlite3.Connection, learnt: Learnt) -> None:
    _write_json(database, "learnt", learnt.to_json())


def read_learnt(database: sqlite3.Connection, about: About) -> Learnt:
    return Learnt() if about.version in AS_PRESENT else Learnt.from_json(_read_json(database, "learnt"))


def log_change(database: sqlite3.Connection, stamp: str, numbers: Sequence[int]) -> None:
    """Note which records a change has stored or removed, after the index had this `stamp`."""
    content = json.dumps(numbers)
    database.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?)", [stamp, content, _checksum(content)])
    database.execute("DELETE FROM changes WHERE step <= last_insert_rowid() - ?", [LOGGED_CHANGES])


def changed_since(database: sqlite3.Connection, stamp: str) -> set[int] | None:
    """Return the numbers of the records that have changed since a `stamp`, or None if the log does not tell."""
    query = "SELECT numbers, checksum FROM changes WHERE step >= (SELECT step FROM changes WHERE stamp = ?)"
    changes = database.execute(query, [stamp]).fetchall()
    if not changes or any(checksum != _checksum(content) for content, checksum in changes):
        return None
    return {number for content, _ in changes for number in json.loads(content)}


def _create_derived_tables(database: sqlite3.Connection) -> None:
    for table in DERIVED_TABLES:
        database.execute(f"CREATE {table}")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def create_tables(database: sqlite3.Connection) -> None:
    """Make the tables of an empty index."""
    for statement in SCHEMA:
        database.execute(statement)
    _create_derived_tables(database)
    write_learnt(database, Learnt())


def read_about(database: sqlite3.Connection, path: Path, writing: bool) -> About:
    """Read the head. An earlier format is migrated for `writing`, and else stays as it is, behind a view."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InferenceError(f"{path.parent} has index format {version}. Upgrade pairlab.")
    about = _about_of_format_1(database, path) if version == 1 else About(**json.loads(_read_json(database, "about")))
    if version == FORMAT_VERSION:
        return about

    database.create_function("plain_number", 1, plain_number)
    database.create_function("content_of", 2, _content_of)
    database.create_function("checksum_of", -1, _checksum)
    if writing:
        _migrate(database, about)
        return about
    for table in DERIVED_TABLES:
        database.execute(f"CREATE TEMP {table}")
    if version in AS_PRESENT:
        database.execute(f"CREATE TEMP VIEW records AS {_select_earlier('records', about)}")
    return about


def _content_of(part: str, fields: str) -> str:
    return Record("", tuple(json.loads(fields)), plain_number(part)).content


def _select_earlier(table: str, about: About) -> str:
    return AS_PRESENT[about.version].format(table=table, has_id=about.settings["id_column"] is not None)


def _is_plausible(row: StoredRow, settings: IndexSettings) -> bool:
    """Check what can be checked without a checksum, which format 1 lacks."""
    width = len(settings["text_columns"])
    length = np.linalg.norm(row.vector.astype(float))
    has_vector = len(row.vector) == len(settings["reference_vector"]) and (length == 0 or abs(length - 1) < 1e-4)
    return bool(has_vector and len(row.record.fields) <= width)


def _about_of_format_1(database: sqlite3.Connection, path: Path) -> About:
    """Format 1 does not say whether its ids were named. They count as named, unless they may be a counter of rows."""
    text, revision = database.execute("SELECT settings, revision FROM about").fetchone()
    stored = json.loads(text)
    size, last_row, highest_id, starts_low = database.execute(
        "SELECT count(*), max(rowid), max(CAST(id AS INTEGER)), max(id IN ('0', '1', '0.0', '1.0')) FROM records"
    ).fetchone()
    column = name_key(stored["id_column"] or "")
    kind: IdKind = "named"
    if stored["id_column"] is None:
        kind, last_row = "none", max(last_row or 0, highest_id or 0)
    elif column in COUNTER_NAMES or (column in ID_NAMES and starts_low):
        kind = "counter"
    settings = IndexSettings(
        encoder=stored["encoder"],
        prompt=stored["prompt"],
        reference_vector=stored["reference_vector"],
        respell_capitals=False,
        text_columns=stored["text_columns"],
        id_column=stored["id_column"],
        id_kind=kind,
        within=stored["within"],
        first_batch="",
    )
    return About(settings, size, last_row or 0, 0, f"{revision} {path.stat().st_mtime_ns}", version=1)


def _move_records(database: sqlite3.Connection, about: About) -> None:
    """Move each record to the present tables. One at a time, so that the file reuses its space."""
    database.execute("ALTER TABLE records RENAME TO earlier")
    database.execute("DROP TABLE about")
    for name in ("by_id", "by_content", "by_batch"):
        database.execute(f"DROP INDEX IF EXISTS {name}")
    create_tables(database)
    select = f"{_select_earlier('earlier', about)} WHERE rowid = ?"
    for number in database.execute("SELECT rowid FROM earlier ORDER BY rowid").fetchall():
        (values,) = database.execute(select, number).fetchall()
        unpack(values, about)  # damage must not get a checksum
        database.execute("DELETE FROM earlier WHERE rowid = ?", number)
        database.execute(INSERT, [*values[:-1], _checksum(*values[:-1])])
    database.execute("DROP TABLE earlier")


def _migrate(database: sqlite3.Connection, about: About) -> None:
    if about.version in AS_PRESENT:
        _move_records(database, about)
    else:
        _create_derived_tables(database)
    about.version = FORMAT_VERSION
    write_about(database, about)
