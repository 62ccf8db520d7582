"""What an index has learnt: its matcher, and the verdicts that it was given."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pairlab.duplicates.fields import Field
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.records import IdKind, Record
from pairlab.duplicates.signals import Signals


class Name(NamedTuple):
    """A record as a kept verdict names it, without its text. `id` is empty if it came without one."""

    id: str
    content: str

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(record.id if record.has_id else "", record.content)


class KeptVerdict(NamedTuple):
    """Whether two records are the `same`, according to the sheet whose `sheet_name` is `source`.

    By their `signals` it also teaches a job that has neither of the records.
    """

    first: Name
    second: Name
    same: bool
    signals: dict[str, float]
    source: str

    @property
    def pair(self) -> frozenset[Name]:
        return frozenset({self.first, self.second})


def sheet_name(source: str) -> str:
    """Name a sheet's file without telling its path. A table in memory has no name."""
    path = Path(source).expanduser()
    return hashlib.blake2b(bytes(path.resolve()), digest_size=8).hexdigest() if path.is_file() else ""


@dataclass
class Learnt:
    """An index's `matcher`, if it has one yet, and its `verdicts`.

    The `overruled` ones were changed or erased beside another output, and their old sheets must not bring them back.
    """

    matcher: Matcher | None = None
    verdicts: list[KeptVerdict] = field(default_factory=list)
    overruled: list[KeptVerdict] = field(default_factory=list)

    def to_json(self) -> str:
        matcher = self.matcher and asdict(self.matcher)
        return json.dumps({"matcher": matcher, "verdicts": self.verdicts, "overruled": self.overruled})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        matcher = stored["matcher"]
        if matcher:
            matcher = Matcher(**matcher | {"fields": [Field(*own) for own in matcher["fields"]]})
        verdicts, overruled = (
            [KeptVerdict(Name(*one), Name(*other), *rest) for one, other, *rest in stored[key]]
            for key in ("verdicts", "overruled")
        )
        return cls(matcher, verdicts, overruled)

    def forget(self, names: Iterable[Name], ids_are_named: bool) -> None:
        """Drop the verdicts on some records, also those from before a record was replaced by its named id."""
        gone = set(names)
        ids = {name.id for name in gone if ids_are_named} - {""}
        for verdicts in (self.verdicts, self.overruled):
            verdicts[:] = [one for one in verdicts if not any(name in gone or name.id in ids for name in one.pair)]


def stacked_signals(new: Signals, kept: Sequence[KeptVerdict]) -> dict[str, np.ndarray]:
    """Put the signals of the kept verdicts after those of new ones. A field that has changed its kind says nothing."""
    stacked = {}
    for name, values in new.items():
        nothing = np.nan if name.startswith(("agreement", "numbers")) else 0.0
        stacked[name] = np.array([*values, *(one.signals.get(name, nothing) for one in kept)], np.float32)
    return stacked


class NameFinder:
    """Finds the rows that kept verdicts name: by an id that lasts, and else by their content."""

    def __init__(self, records: Sequence[Record], id_kind: IdKind) -> None:
        self._records = records
        self._trusts_ids = id_kind in ("named", "found")

    @cached_property
    def _rows(self) -> dict[Name, list[int]]:
        rows: dict[Name, list[int]] = {}
        for row, record in enumerate(self._records):
            name = Name.of(record)
            for key in {name, Name("", name.content), Name(name.id, "")} if record.title else ():
                rows.setdefault(key, []).append(row)
        return rows

    def rows(self, name: Name) -> list[int]:
        if name.id and self._trusts_ids:
            return self._rows.get(name) or self._rows.get(Name(name.id, ""), [])
        return self._rows.get(name) or self._rows.get(Name("", name.content), [])


def locate(verdict: KeptVerdict, queries: NameFinder, archive: NameFinder) -> tuple[int, int] | None:
    """Return the rows of a kept verdict's records, if a job has both. Within one table, the lower comes first."""
    for one, other in ((verdict.first, verdict.second), (verdict.second, verdict.first)):
        for first in queries.rows(one)[:1]:
            for second in archive.rows(other):
                if queries is not archive:
                    return first, second
                if first != second:
                    return min(first, second), max(first, second)
    return None


def implied(verdicts: Sequence[KeptVerdict]) -> list[KeptVerdict]:
    """List the "no" that follows for all records that a "yes" joins to the two of a "no"."""
    joined = DisjointSet(name for verdict in verdicts for name in verdict.pair)
    for verdict in verdicts:
        if verdict.same:
            joined.merge(verdict.first, verdict.second)
    found = []
    for verdict in verdicts:
        if not joined.connected(verdict.first, verdict.second):
            pairs = product(joined.subset(verdict.first), joined.subset(verdict.second))
            found += [verdict._replace(first=first, second=second) for first, second in pairs]
    return found
