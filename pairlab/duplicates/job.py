"""Mine a table as the flags say: by itself, against another table, or against an index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from data_utils.inputs import InputArguments
from pairlab.duplicates.archive import Archive
from pairlab.duplicates.candidates import Exclusions
from pairlab.duplicates.database import check_writable
from pairlab.duplicates.encoding import Encoded
from pairlab.duplicates.finding import Found, Models, find_duplicates
from pairlab.duplicates.index import Index, exclusions_of, holds_index
from pairlab.duplicates.models import load_all_models
from pairlab.duplicates.records import DistinctRecords, Record, RecordTable, read_records
from pairlab.duplicates.sheets import Sheet
from pairlab.duplicates.store import Stored, index_file
from pairlab.duplicates.verdicts import Review, RowFinder, read_review
from pairlab.inference import mining
from pairlab.inference.arguments import DuplicateSettings, MineArguments
from pairlab.inference.errors import InferenceError


@dataclass
class MiningJob:
    """One launch of `pairlab mine`.

    Attributes:
        args: The models and files.
        settings: Thresholds and limits.
        rows: The input.
        against: The table that it is compared with, if that is another.
        index: The index in `args.index_dir`, if there is one yet.
        archive_name: What the input is compared with, or None if that is itself.
        review: The verdicts and notes, once `run` has found their rows.
    """

    args: MineArguments
    settings: DuplicateSettings
    rows: RecordTable
    against: RecordTable | None = None
    index: Index | None = None
    archive_name: str | None = None
    review: Review = field(default_factory=Review)

    @classmethod
    def load(cls, source: InputArguments, args: MineArguments, settings: DuplicateSettings) -> "MiningJob":
        """Read the tables, and open the index if there is one."""
        if args.add_to_index and not args.index_dir:
            raise InferenceError("--add_to_index needs --index_dir.")
        index = None
        if args.index_dir and holds_index(args.index_dir):
            index = Index.load(args.index_dir, args, settings)
        rows = index.read(source, args.id_column) if index else read_records(source, args.id_column, args.within)
        job = cls(args, settings, rows, index=index)
        if args.against_file:
            columns = [args.against_text_column] if args.against_text_column else source.text_columns
            other = replace(source, input_file=args.against_file, text_columns=columns, sheet=args.against_sheet)
            within = index.store.settings["within"] if index else args.within
            against = read_records(other, None, within, like=rows.table, ids_like=rows.id_column)
            job.against = against.with_ids_named(args.id_column)
            job.archive_name = job.against.table.source
            job._fit_against_to_index()
            _align_fields(rows, job.against)
        elif index and not _is_the_indexed_table(rows, index, args.add_to_index):
            job.archive_name = str(args.index_dir)
        if args.index_dir and (index is None or args.add_to_index):
            check_writable(index_file(args.index_dir))
        if index and args.add_to_index:
            index.check_ids(rows)
        return job

    def _fit_against_to_index(self) -> None:
        """Check that an index can hold the other table's records as they are compared."""
        assert self.against
        if self.index:
            self.index.check_columns(self.against)
            self.against = self.index.with_named_ids(self.against)
        elif self.args.index_dir and len(self.against.table.text_columns) not in (1, len(self.rows.table.text_columns)):
            raise InferenceError(
                "With --index_dir, both files need as many text columns. Name them with --text_columns."
            )

    def _models(self) -> Models:
        if self.index:
            return self.index.models
        records = self.rows.records + (self.against.records if self.against else [])
        return load_all_models(self.args, self.settings, [record.text for record in records])

    def _update_index(self, models: Models) -> list[str]:
        """Store the table that is searched and the rows that are to be added, and say what has changed."""
        notes = []
        if self.index is None:
            self.index = Index.create(self.args.index_dir, self.against or self.rows, models, self.args, self.settings)
            notes.append(f"Built an index of {len(self.index):,} records.")
        elif self.against or not self.archive_name:
            notes.append(self.index.put(self.against or self.rows).describe())
        if self.archive_name and self.args.add_to_index:
            notes.append(self.index.put(self.rows).describe())
        return notes

    def _indexed_records(self, stored: Stored) -> list[Record]:
        """Return the index's records. Those of the other table have the rows that they have there now."""
        records = list(stored.records)
        if self.against:
            for row, entry in stored.place(self.against).unchanged.items():
                records[stored.row_of_number[entry.number]] = self.against.records[row]
        return records

    def _read_review(self, sheets: Sequence[Sheet], archive: RowFinder | None) -> Review:
        queries = RowFinder(self.rows.records, self.rows.id_kind)
        return read_review(sheets, queries, archive or queries)

    def run(self, sheets: Sequence[Sheet]) -> Found:
        """Encode what is not stored, and find the duplicates. The verdicts in `sheets` bind."""
        searched: Sequence[Record] = (self.against or self.rows).records
        searches_index = self.archive_name and (self.args.add_to_index or not self.against)
        if not searches_index:  # now, so that a mistake shows before any encoding
            other = RowFinder(searched, self.against.id_kind) if self.against else None
            self.review = self._read_review(sheets, other)
        models = self._models()
        mining.check_settings(models.judge, self.settings)

        def encode(records: Sequence[Record]) -> Encoded:
            return models.encoder.encode(records, len(self.rows.records[0].fields) if self.rows.records else 1)

        notes: list[str] = []
        exclusions = Exclusions()
        encoded: Callable[[Sequence[Record]], Encoded] = encode
        if self.args.index_dir:
            # Rows are added first, so that they meet each other, and what another process adds at the same time.
            notes += self._update_index(models)
            assert self.index
            stored = self.index.store.read()
            encoded = _reusing(stored, self.index)
            if searches_index:
                searched = self._indexed_records(stored)
                exclusions = exclusions_of(stored, stored.place(self.rows).own, only_earlier=self.args.add_to_index)
                self.review = self._read_review(sheets, RowFinder(searched, self.index.store.settings["id_kind"]))

        found = self._find(searched, encoded, models, exclusions)
        if self.review.sources:
            notes.append(f"The verdicts are from {', '.join(Path(source).name for source in self.review.sources)}.")
        found.decider.notes += notes
        return found

    def _find(
        self,
        searched: Sequence[Record],
        encoded: Callable[[Sequence[Record]], Encoded],
        models: Models,
        exclusions: Exclusions,
    ) -> Found:
        verdicts = self.review.verdicts
        firsts, seconds = (frozenset(verdict[side] for verdict in verdicts) for side in (0, 1))
        keys = DistinctRecords(searched, seconds if self.archive_name else firsts | seconds)
        archive = Archive(
            keys.records,
            encoded(keys.records),
            models.encoder.unrelated_cosine,
            self.settings.exact_search,
            self.args.device,
        )
        queries, profiles = keys, archive.profiles
        if self.archive_name:
            queries = DistinctRecords(self.rows.records, firsts.union(exclusions.own))
            profiles = archive.profile(queries.records, encoded(queries.records))
        found = find_duplicates(queries, profiles, keys, archive, models, self.settings, verdicts, exclusions)
        found.decider.caps += mining.truncation_caps([record.text for record in queries.records], models.encoder.model)
        return found


def _reusing(stored: Stored, index: Index) -> Callable[[Sequence[Record]], Encoded]:
    """Make a function that takes the vectors and terms of records from the index, if it has them all."""
    row_of_content = {entry.content: row for row, entry in enumerate(stored.entries)}

    def encoded(records: Sequence[Record]) -> Encoded:
        rows = [row_of_content.get(record.content, -1) for record in records]
        return index.encode(records) if -1 in rows else stored.encoded[rows]

    return encoded


def _is_the_indexed_table(rows: RecordTable, index: Index, to_be_added: bool) -> bool:
    """True if the rows hold most of the table that the index was built from, or most of all its records.

    The latter does not count for rows that are `to_be_added`: they may be a large batch that is added again.
    """
    placement = index.store.place(rows)
    if index.store.settings["first_batch"] in placement.batches:
        return True
    return not to_be_added and 2 * len(placement.unchanged) > len(index)


def _align_fields(first: RecordTable, second: RecordTable) -> None:
    """Where two tables have different numbers of text columns, make each record one text."""
    if len(first.table.text_columns) != len(second.table.text_columns):
        for table in (first, second):
            table.records = [record._replace(fields=(record.text,)) for record in table.records]
