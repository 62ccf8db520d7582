"""Follow an index as it changes, and read those of its records that some rows must be compared with."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pairlab.duplicates import layout
from pairlab.duplicates.catalogue import Catalogue
from pairlab.duplicates.identity import Entry, entries_by_id, own_by_id
from pairlab.duplicates.kept import KeptVerdict, Name, NameFinder, implied
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.profiles import Rarity, profile_tables
from pairlab.duplicates.records import RecordTable
from pairlab.duplicates.refitting import kept_matcher
from pairlab.duplicates.snapshot import Snapshot, Stored

MOST_ROWS = 5000  # for more, it is faster to read all records

Own = dict[int, list[Entry]]  # for some rows, the records that they are


@dataclass
class Question:
    """Rows to look up in an index.

    Attributes:
        table: The rows.
        vectors: One for each row.
        by_content: A row may be a record by its content too, as for the command, and not only by its id.
        only_earlier: A row that is a record matches only those that were stored before it.
    """

    table: RecordTable
    vectors: np.ndarray
    by_content: bool = False
    only_earlier: bool = False


@dataclass
class Excerpt:
    """Records of an index, among which a search finds for some rows what it would find among all.

    Attributes:
        stored: The records.
        own: Those that the rows are.
        matcher: That of the index.
        rarity: That of the whole index, until it is next followed. None if the records are all that it has.
    """

    stored: Stored
    own: Own
    matcher: Matcher
    rarity: Rarity | None


def _judged_with(table: RecordTable, verdicts: Sequence[KeptVerdict]) -> Iterator[Name]:
    """Yield the records that the verdicts pair with a row of the table."""
    rows = NameFinder(table.records, table.id_kind)
    for verdict in [*verdicts, *implied(verdicts)]:
        if rows.rows(verdict.first):
            yield verdict.second
        if rows.rows(verdict.second):
            yield verdict.first


class Follower:
    """Holds the catalogue of an index, and brings in only what has changed. It is for one thread at a time.

    Attributes:
        fit: Fits a matcher to all records, where the index has none that will do.
    """

    def __init__(self, fit: Callable[[Stored], Matcher]) -> None:
        self.fit = fit
        self._fitted: tuple[str, Matcher] | None = None  # with the stamp of the records that it was fitted to
        self._catalogue: Catalogue | None = None
        self._stamp = ""
        self._fields: list[object] = []

    def matcher(self, snapshot: Snapshot) -> Matcher:
        """Return the index's matcher, or one that is fitted now."""
        if kept := kept_matcher(snapshot.learnt, snapshot.about.size):
            return kept
        if self._fitted is None or self._fitted[0] != snapshot.about.stamp:
            self._fitted = snapshot.about.stamp, self.fit(snapshot.read())
        return self._fitted[1]

    def catalogue(self, snapshot: Snapshot) -> Catalogue:
        """Return the catalogue of the snapshot's records."""
        about, fields = snapshot.about, self.matcher(snapshot).fields
        if self._catalogue is not None and self._stamp == about.stamp:
            return self._catalogue
        catalogue, self._catalogue = self._catalogue, None  # one that an error leaves half changed is not kept
        changed = layout.changed_since(snapshot.database, self._stamp)
        if catalogue is None or changed is None or len(changed) > catalogue.free_slots or self._fields != list(fields):
            catalogue, changed = Catalogue(about.size, len(about.settings["reference_vector"]), len(fields)), None
        catalogue.change(changed or (), snapshot.marks(fields, changed))
        if len(catalogue) != about.size:
            raise ValueError("records are missing")
        self._catalogue, self._stamp, self._fields = catalogue, about.stamp, list(fields)
        return catalogue

    def _own(self, snapshot: Snapshot, question: Question) -> Own:
        table = question.table
        if question.by_content:
            return snapshot.place(table).own
        ids = [[record.id] for record in table.records if record.has_id]
        return own_by_id(table, entries_by_id(snapshot.read(self.catalogue(snapshot).numbers_with("id", ids)).entries))

    def _wanted(self, snapshot: Snapshot, question: Question, count: int, own: Own) -> set[int]:
        """Choose the rows' neighbours, own records and copies, and the records of their verdicts."""
        catalogue, records = self.catalogue(snapshot), question.table.records
        (profiles,) = profile_tables([(records, question.vectors)], self.matcher(snapshot).fields, catalogue.rarity)
        # A row's own records are no neighbours of it, nor is their copy.
        counts = [count + 1 + len(own.get(row, ())) for row in range(len(records))]
        before = {}
        if question.only_earlier:
            before = {row: max((entry.revision, entry.number) for entry in entries) for row, entries in own.items()}
        numbers = catalogue.nearest(profiles, counts, before)
        numbers.update(entry.number for entries in own.values() for entry in entries)
        numbers.update(catalogue.numbers_with("key", [record.key for record in records]))
        if names := set(_judged_with(question.table, snapshot.learnt.verdicts)):
            numbers.update(catalogue.numbers_with("id", [[name.id] for name in names]))
            numbers.update(catalogue.numbers_with("content", [[name.content] for name in names]))
        return catalogue.with_copies(numbers)

    def excerpt(self, snapshot: Snapshot, question: Question, count: int, whole: bool) -> Excerpt:
        """Read the records that a question needs to give each row `count` neighbours, or the `whole` index."""
        matcher, table = self.matcher(snapshot), question.table
        if whole or len(table.records) > MOST_ROWS:
            stored = snapshot.read()
            own = stored.place(table).own if question.by_content else own_by_id(table, entries_by_id(stored.entries))
            return Excerpt(stored, own, matcher, None)
        own = self._own(snapshot, question)
        stored = snapshot.read(self._wanted(snapshot, question, count, own))
        return Excerpt(stored, own, matcher, self.catalogue(snapshot).rarity)
