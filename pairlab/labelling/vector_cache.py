"""Keep vectors on disk under hashes of their texts. What is damaged there counts as missing."""

import hashlib
import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pairlab.errors import UsageError

logger = logging.getLogger(__name__)

LOCK_SECONDS = 120  # to wait for another process that is writing
CREATE_TABLE = "CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB, checksum INTEGER)"
# These come from the machine, where SQLite's other errors come from what is in the file.
OUTSIDE_CAUSES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_PERM")


def _text_hash(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:16]


@dataclass
class VectorCache:
    """An SQLite file of vectors, each with a checksum that also covers its text's hash."""

    path: Path

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Open the cache for one transaction. If the file turns out to be damaged, delete it and go on."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS)) as cache, cache:
                yield cache
        except (OSError, sqlite3.Error, UnicodeError) as error:
            if isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(OUTSIDE_CAUSES):
                raise UsageError(
                    f"Cannot use the cache in {self.path.parent}: {error}. Name another --vector_cache_dir."
                ) from error
            logger.warning(f"The cache {self.path} is damaged, and is begun anew.")
            self.path.unlink(missing_ok=True)

    def read(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the vectors of those texts that the cache has whole."""
        found = {}
        with self._open() as cache:
            cache.execute(CREATE_TABLE)
            for text in texts:
                key = _text_hash(text)
                row = cache.execute("SELECT vector, checksum FROM vectors WHERE text_hash = ?", [key]).fetchone()
                if row and isinstance(row[0], bytes) and zlib.crc32(key + row[0]) == row[1]:
                    found[text] = np.frombuffer(row[0], np.float32)
        return found

    def write(self, vectors: Mapping[str, np.ndarray]) -> None:
        """Store a vector for each text."""
        rows = []
        for text, vector in vectors.items():
            key, content = _text_hash(text), vector.astype(np.float32).tobytes()
            rows.append((key, content, zlib.crc32(key + content)))
        with self._open() as cache:
            cache.execute(CREATE_TABLE)
            cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
