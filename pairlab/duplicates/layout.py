"""The tables of an index's file, in its present format and in format 1, which is read as if it were the present one."""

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
from pairlab.duplicates.encoding import Encoded
from pairlab.duplicates.identity import Entry
from pairlab.duplicates.records import COUNTER_NAMES, IdKind, Record, plain_number
from pairlab.duplicates.terms import BUCKETS
from pairlab.inference.errors import InferenceError

FORMAT_VERSION = 2
SCHEMA = (
    "CREATE TABLE about (content TEXT, checksum INTEGER)",
    """CREATE TABLE records (
        number INTEGER PRIMARY KEY, id TEXT, has_id INTEGER, content TEXT, batch TEXT, revision INTEGER,
        part TEXT, fields TEXT, vector BLOB, terms BLOB, checksum INTEGER
    )""",
    "CREATE INDEX by_id ON records (id)",
    "CREATE INDEX by_content ON records (content)",
    "CREATE INDEX by_batch ON records (batch)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
INSERT = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
FORMAT_1_AS_PRESENT = """
SELECT rowid AS number, plain_number(id) AS id, {has_id:d} AS has_id, content_of(part, fields) AS content, '' AS batch,
    0 AS revision, plain_number(part) AS part, fields, vector, terms, NULL AS checksum
FROM main.{table}
"""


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
    """

    settings: IndexSettings
    size: int = 0
    last_number: int = 0
    revision: int = 0
    stamp: str = ""
    version: int = FORMAT_VERSION


class StoredRow(NamedTuple):
    """A record as it is read back. `terms` is what `count_record` gave."""

    entry: Entry
    record: Record
    vector: np.ndarray
    terms: np.ndarray


def _checksum(*values: object) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else f"{value}\n".encode(), checksum)
    return checksum


def pack(entry: Entry, record: Record, encoded: Encoded, row: int) -> tuple[object, ...]:
    """Return the values to `INSERT` for a record, whose vector and terms are that `row` of `encoded`."""
    counts = encoded.counts
    own = slice(counts.indptr[row], counts.indptr[row + 1])
    terms = np.array([counts.indices[own], counts.data[own]], "<i4").tobytes()
    vector = encoded.vectors[row].astype("<f4").tobytes()
    known_by = (entry.number, entry.id, int(entry.has_id), entry.content, entry.batch, entry.revision)
    values = (*known_by, record.part, json.dumps(record.fields), vector, terms)
    return (*values, _checksum(*values))


def unpack(values: Sequence[Any], about: About) -> StoredRow:
    """Decode a row of the table `records`. Raises a `ValueError` or a `TypeError` if it is damaged."""
    number, identifier, has_id, content, batch, revision, part, fields, vector, terms, checksum = values
    row = StoredRow(
        Entry(number, identifier, bool(has_id), content, batch, revision),
        Record(identifier, tuple(json.loads(fields)), part, number, bool(has_id)),
        np.frombuffer(vector, "<f4"),
        np.frombuffer(terms, "<i4").reshape(2, -1),
    )
    is_intact = _is_plausible(row, about.settings) if about.version == 1 else checksum == _checksum(*values[:-1])
    if not is_intact:
        raise ValueError(f"record {number} has changed")
    return row


def write_about(database: sqlite3.Connection, about: About) -> None:
    """Store the head, with a new stamp."""
    about.stamp = uuid.uuid4().hex
    content = json.dumps(asdict(about))
    database.execute("DELETE FROM about")
    database.execute("INSERT INTO about VALUES (?, ?)", [content, _checksum(content)])


def create_tables(database: sqlite3.Connection) -> None:
    """Make the tables of an empty index."""
    for statement in SCHEMA:
        database.execute(statement)


def read_about(database: sqlite3.Connection, path: Path, writing: bool) -> About:
    """Read the head. A file of format 1 is migrated for `writing`, and else stays as it is, behind a view."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InferenceError(f"{path.parent} has index format {version}. Upgrade pairlab.")
    if version != 1:
        content, checksum = database.execute("SELECT * FROM about").fetchone()
        if checksum != _checksum(content):
            raise ValueError("the head has changed")
        return About(**json.loads(content))

    about = _about_of_format_1(database, path)
    database.create_function("plain_number", 1, plain_number)
    database.create_function("content_of", 2, _content_of)
    if writing:
        _migrate(database, about)
    else:
        database.execute(f"CREATE TEMP VIEW records AS {_select_format_1('records', about)}")
    return about


def _content_of(part: str, fields: str) -> str:
    return Record("", tuple(json.loads(fields)), plain_number(part)).content


def _select_format_1(table: str, about: About) -> str:
    return FORMAT_1_AS_PRESENT.format(table=table, has_id=about.settings["id_column"] is not None)


def _is_plausible(row: StoredRow, settings: IndexSettings) -> bool:
    """Check what can be checked without a checksum, which format 1 lacks."""
    columns, counts = row.terms
    width = len(settings["text_columns"])
    length = np.linalg.norm(row.vector.astype(float))
    has_vector = len(row.vector) == len(settings["reference_vector"]) and (length == 0 or abs(length - 1) < 1e-4)
    in_order = (np.diff(columns, prepend=-1, append=(width + 1) * BUCKETS) > 0).all()
    return bool(has_vector and in_order and (counts > 0).all() and len(row.record.fields) <= width)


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


def _migrate(database: sqlite3.Connection, about: About) -> None:
    """Move each record to the present tables. One at a time, so that the file reuses its space."""
    database.execute("ALTER TABLE records RENAME TO earlier")
    database.execute("DROP TABLE about")
    create_tables(database)
    select = f"{_select_format_1('earlier', about)} WHERE rowid = ?"
    for number in database.execute("SELECT rowid FROM earlier ORDER BY rowid").fetchall():
        (values,) = database.execute(select, number).fetchall()
        unpack(values, about)  # damage must not get a checksum
        database.execute("DELETE FROM earlier WHERE rowid = ?", number)
        database.execute(INSERT, [*values[:-1], _checksum(*values[:-1])])
    database.execute("DROP TABLE earlier")
    about.version = FORMAT_VERSION
    write_about(database, about)
