"""Check rows against an index. `Index.query` and `pairlab mine --index_dir` both decide by this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pairlab.duplicates.archive import Archive
from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.duplicates.candidates import Exclusions
from pairlab.duplicates.excerpts import Excerpt, Own, Question
from pairlab.duplicates.finding import Found, Search, find_duplicates
from pairlab.duplicates.models import Models
from pairlab.duplicates.profiles import profile_tables
from pairlab.duplicates.records import DistinctRecords, Record
from pairlab.duplicates.sheets import Sheet
from pairlab.duplicates.snapshot import Stored
from pairlab.duplicates.verdicts import Review, RowFinder, read_review


def exclusions_of(stored: Stored, own: Own, only_earlier: bool) -> Exclusions:
    """Keep each row from matching its `own` records and, if `only_earlier`, those that were stored after it."""
    exclusions = Exclusions()
    for row, entries in own.items():
        exclusions.own[row] = {stored.row_of_number[entry.number] for entry in entries}
    if only_earlier:
        exclusions.order = [(entry.revision, entry.number) for entry in stored.entries]
    return exclusions


def merge_copies(
    rows: Sequence[Record], searched: Sequence[Record], review: Review, exclusions: Exclusions, one_to_one: bool
) -> tuple[DistinctRecords, DistinctRecords]:
    """Merge the copies in each of two tables. A row with a verdict is not merged, and none is for `one_to_one`."""
    firsts = frozenset(verdict.first for verdict in review.verdicts).union(exclusions.own)
    seconds = frozenset(verdict.second for verdict in review.verdicts)
    if one_to_one:
        firsts |= {row for row, record in enumerate(rows) if not record.is_blank}
        seconds |= {row for row, record in enumerate(searched) if not record.is_blank}
    return DistinctRecords(rows, firsts), DistinctRecords(searched, seconds)


@dataclass
class Lookup:
    """Some rows, and the excerpt of an index that they are checked against."""

    question: Question
    excerpt: Excerpt
    models: Models
    settings: DuplicateSettings
    device: str | None

    @cached_property
    def _finders(self) -> tuple[RowFinder, RowFinder]:
        table, stored = self.question.table, self.excerpt.stored
        return RowFinder(table.records, table.id_kind), RowFinder(stored.records, stored.about.settings["id_kind"])

    def read_review(self, sheets: Sequence[Sheet]) -> Review:
        """Read the verdicts that the index keeps, and those of sheets, which need the whole index as the excerpt."""
        return read_review(sheets, *self._finders, self.excerpt.stored.learnt, self.settings.one_to_one)

    def find(self, review: Review) -> Found:
        """Retrieve and decide each row's candidates."""
        question, excerpt, settings = self.question, self.excerpt, self.settings
        stored, fields = excerpt.stored, excerpt.matcher.fields
        exclusions = exclusions_of(stored, excerpt.own, question.only_earlier)
        queries, keys = merge_copies(question.table.records, stored.records, review, exclusions, settings.one_to_one)
        (theirs,) = profile_tables([(keys.records, stored.vectors[keys.first_rows])], fields, excerpt.rarity)
        (ours,) = profile_tables([(queries.records, question.vectors[queries.first_rows])], fields, theirs.rarity)
        exact = settings.exact_search or excerpt.rarity is not None
        archive = Archive(theirs, self.models.encoder.unrelated_cosine, exact, self.device)
        search = Search(queries, ours, keys, archive, "nobody", exclusions)
        return find_duplicates(search, excerpt.matcher, self.models, settings, review)
