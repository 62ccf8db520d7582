"""Keep the answers from a review page, in an SQLite file beside the command's output.

journal = Journal(Path("labelled.csv"))  # reads labelled.csv.review.sqlite, if there is one
journal.add([{"key": "a1", "label": "billing"}])
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pairlab.errors import UsageError

SUFFIX = ".review.sqlite"


class Overtaken(UsageError):
    """Another process has added to the journal since it was read."""


class Journal:
    """A list of entries that only grows, and that several processes may share. Its file is made by the first `add`."""

    def __init__(self, output: Path) -> None:
        self.path = Path(f"{output}{SUFFIX}")
        self.entries: list[dict[str, Any]] = []
        self.update()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as connection, connection:
                connection.execute("PRAGMA synchronous = EXTRA")  # a commit also syncs the folder
                connection.execute("CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, entry TEXT)")
                yield connection
        except sqlite3.IntegrityError:
            raise Overtaken(f"Another process has just added to {self.path}. Try again.") from None
        except sqlite3.Error as error:
            raise UsageError(f"Cannot use {self.path}, which keeps the review page's answers: {error}.") from error

    def update(self) -> None:
        """Read the entries that other processes have added."""
        if self.path.is_file():
            with self._transaction() as connection:
                query = "SELECT entry FROM entries WHERE number >= ? ORDER BY number"
                self.entries += [json.loads(entry) for (entry,) in connection.execute(query, [len(self.entries)])]

    def add(self, entries: Sequence[Mapping[str, Any]]) -> None:
        """Append entries, and return once they are on disk.

        Raises:
            Overtaken: If there are entries that `update` has not read. Nothing is added then.
        """
        texts = list(map(json.dumps, entries))
        if texts:
            with self._transaction() as connection:
                connection.executemany("INSERT INTO entries VALUES (?, ?)", enumerate(texts, len(self.entries)))
            self.entries += map(json.loads, texts)
