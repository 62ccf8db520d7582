"""Name a sheet's rows so that they are found again after it has been sorted or edited. Names hold only hashes."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from data_utils.formats.escapes import unescape
from data_utils.labels import label_key
from data_utils.rows import copy_key

_ID_NAME = re.compile(r"(?:\b|_)id\b", re.IGNORECASE)


class RowName(NamedTuple):
    """What tells a row from the others.

    Attributes:
        key: A hash of its text, its number among the rows with that text and those marks, and a hash of the marks.
        marks: A hash of its id, or in a sheet without ids of each other cell, by column.
        alone: True if no other row has its text.
    """

    key: str
    marks: Mapping[str, str]
    alone: bool


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _mark(cell: str) -> str:
    return _hash(label_key(unescape(cell)).lstrip("0"))  # a spreadsheet turns 007 into 7


class RowNames:
    """The `names` of rows that have these `texts`, and these other `columns` beside their labels."""

    def __init__(self, texts: Sequence[str], columns: Mapping[str, Sequence[str]]) -> None:
        self.marks = {name: list(map(_mark, cells)) for name, cells in columns.items()}
        digests = [_hash(copy_key(unescape(text))) for text in texts]
        self.copies: dict[str, list[int]] = defaultdict(list)
        for row, digest in enumerate(digests):
            self.copies[digest].append(row)
        telling = self._telling_columns([row for row, text in enumerate(texts) if text])
        alike: Counter[tuple[str, str]] = Counter()
        self.names: list[RowName] = []
        for row, digest in enumerate(digests):
            marks = {name: self.marks[name][row] for name in telling}
            rest = _hash(str(sorted(marks.items())))
            self.names.append(RowName(f"{digest}-{alike[digest, rest]}-{rest}", marks, len(self.copies[digest]) == 1))
            alike[digest, rest] += 1
        self.rows = {name.key: row for row, name in enumerate(self.names)}

    def _telling_columns(self, rows: Sequence[int]) -> list[str]:
        """Choose a column of ids, or else all."""
        unique = [name for name, marks in self.marks.items() if len({marks[row] for row in rows}) == len(rows)]
        return [*filter(_ID_NAME.search, unique), *unique][:1] or list(self.marks)

    def find(self, name: RowName) -> int | None:
        """Find the row that had this name, maybe in another version of the sheet."""
        if name.key in self.rows:
            return self.rows[name.key]
        digest, number, *_ = name.key.split("-")
        copies = self.copies.get(digest, [])
        if name.alone and len(copies) == 1:
            return copies[0]
        for column, mark in name.marks.items():
            copies = [row for row in copies if column in self.marks and self.marks[column][row] == mark]
        return copies[int(number)] if int(number) < len(copies) else None
