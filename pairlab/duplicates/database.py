"""Transactions on an index's SQLite file, and what its errors mean to a user."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from data_utils.atomic import temporary_sibling
from pairlab.inference.errors import InferenceError

LOCK_SECONDS = 600  # to wait for another process
TRY_SECONDS = 0.25  # SQLite does not notice Ctrl-C while it waits
PERMISSIONS = "Check the permissions of the file and its folder, or name another --index_dir"
REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process is using it. Try again when that has finished",
    sqlite3.SQLITE_FULL: "Free some disk space, and try again",
    sqlite3.SQLITE_IOERR: "Check that the disk is connected and has free space, and try again",
    sqlite3.SQLITE_CANTOPEN: PERMISSIONS,
    sqlite3.SQLITE_PERM: PERMISSIONS,
    sqlite3.SQLITE_READONLY: PERMISSIONS,
}


def address(path: PurePath) -> str:
    """Return the URI that opens a database without ever creating it."""
    uri = path.as_uri()
    if not uri.startswith("file:///"):  # a Windows share, whose server SQLite takes only as a part of the path
        uri = uri.replace("file://", "file:////", 1)
    return f"{uri}?mode=rw"


def _error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for an error from elsewhere."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def explaining_errors(path: Path) -> Iterator[None]:
    """Turn the errors of using the file `path` into messages. A value that cannot be decoded means damage."""
    try:
        yield
    except InferenceError:
        raise
    except OSError as error:
        raise InferenceError(f"Cannot write the index {path}: {error.strerror}. Name another --index_dir.") from error
    except (sqlite3.Error, ValueError, TypeError, LookupError) as error:
        if remedy := REMEDIES.get(_error_code(error)):
            raise InferenceError(f"Cannot use the index {path}: {error}. {remedy}.") from error
        raise InferenceError(f"The index {path} is damaged. Restore a copy, or delete it and build it anew.") from error


def check_writable(path: Path) -> None:
    """Refuse now a file that could not be made or changed once its records are encoded."""
    with explaining_errors(path), temporary_sibling(path):
        if path.exists() and not os.access(path, os.W_OK):
            raise InferenceError(f"Cannot write the index {path}. {PERMISSIONS}.")


def _execute_when_free(database: sqlite3.Connection, statement: str) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            database.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            if _error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        time.sleep(TRY_SECONDS / 10)


@contextmanager
def transaction(path: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the file for one transaction, which an error rolls back."""
    if not path.is_file():
        raise InferenceError(f"{path.parent} holds no index. Build one there first.")
    with (
        explaining_errors(path),
        closing(sqlite3.connect(address(path), timeout=TRY_SECONDS, isolation_level=None, uri=True)) as database,
    ):
        _execute_when_free(database, "PRAGMA temp_store = MEMORY")  # no text goes to a temporary file
        _execute_when_free(database, "PRAGMA secure_delete = ON")  # nor stays in this one when it is removed
        _execute_when_free(database, "BEGIN IMMEDIATE" if writing else "BEGIN")
        _execute_when_free(database, "SELECT count(*) FROM sqlite_master")  # a reader takes its lock only here
        yield database
        _execute_when_free(database, "COMMIT")
