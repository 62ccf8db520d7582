"""Mine a table as the flags say: by itself, against another table, or against an index."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from data_utils.inputs import InputArguments
from pairlab.duplicates.archive import Archive
from pairlab.duplicates.encoding import Encoded
from pairlab.duplicates.finding import Found, Models, find_duplicates
from pairlab.duplicates.index import Index, holds_index
from pairlab.duplicates.models import load_all_models
from pairlab.duplicates.records import DistinctRecords, Record, RecordTable, read_records
from pairlab.duplicates.verdicts import Verdict, read_verdicts
from pairlab.inference import mining
from pairlab.inference.arguments import DuplicateSettings, MineArguments
from pairlab.inference.errors import InferenceError

logger = logging.getLogger(__name__)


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
        verdicts: Those of `args.verdicts_file`, once `run` has read them.
    """

    args: MineArguments
    settings: DuplicateSettings
    rows: RecordTable
    against: RecordTable | None = None
    index: Index | None = None
    archive_name: str | None = None
    verdicts: Sequence[Verdict] = ()

    @classmethod
    def load(cls, source: InputArguments, args: MineArguments, settings: DuplicateSettings) -> "MiningJob":
        """Read the tables, and open the index if there is one."""
        if args.add_to_index and not args.index_dir:
            raise InferenceError("--add_to_index needs --index_dir.")
        index = None
        if args.index_dir and holds_index(args.index_dir):
            index = Index.load(args.index_dir, args, settings)
        rows = index.read(source) if index else read_records(source, args.id_column, args.within)
        job = cls(args, settings, rows, index=index)
        if args.against_file:
            columns = [args.against_text_column] if args.against_text_column else source.text_columns
            other = replace(source, input_file=args.against_file, text_columns=columns, sheet=args.against_sheet)
            within = index.store.settings["within"] if index else args.within
            job.against = read_records(other, None, within, like=rows.table, ids_like=rows.id_column)
            job.archive_name = job.against.table.source
            _align_fields(rows, job.against)
        elif index and not _is_the_indexed_table(rows, index):
            job.archive_name = str(args.index_dir)
        return job

    def _models(self) -> Models:
        if self.index:
            return self.index.models
        records = self.rows.records + (self.against.records if self.against else [])
        return load_all_models(self.args, self.settings, [record.text for record in records])

    def _stored(self, models: Models) -> tuple[Sequence[Record], Callable[[DistinctRecords], Encoded]]:
        """Bring the index up to date. Returns the records to search, and a function that gives their stored vectors."""
        table = self.against or (None if self.archive_name else self.rows)
        if self.index is None:
            assert table
            self.index = Index.create(self.args.index_dir, table, models, self.args, self.settings)
            logger.info(f"Built an index of {len(self.index):,} records in {self.args.index_dir}.")
        elif table:
            logger.info(f"{self.index.put(table.records):,} rows were new to the index, or had changed.")
        _, stored, encoded = self.index.store.read()
        row_of_id = {record.id: row for row, record in enumerate(stored)}

        def vectors(distinct: DistinctRecords) -> Encoded:
            return encoded[[row_of_id[record.id] for record in distinct.records]]

        return table.records if table else stored, vectors

    def run(self) -> Found:
        """Encode what is not stored, and find the duplicates."""
        searched: Sequence[Record] = (self.against or self.rows).records
        if self.args.verdicts_file and not self.args.index_dir:  # now, so that a mistake shows before any model loads
            self.verdicts = read_verdicts(self.args.verdicts_file, self.rows.records, searched)
        models = self._models()
        mining.check_settings(models.judge, self.settings)

        def encode(distinct: DistinctRecords) -> Encoded:
            return models.encoder.encode(distinct.records, len(self.rows.records[0].fields) if self.rows.records else 1)

        encode_searched: Callable[[DistinctRecords], Encoded] = encode
        if self.args.index_dir:
            searched, encode_searched = self._stored(models)
            if self.args.verdicts_file:
                self.verdicts = read_verdicts(self.args.verdicts_file, self.rows.records, searched)

        firsts, seconds = (frozenset(verdict[side] for verdict in self.verdicts) for side in (0, 1))
        keys = DistinctRecords(searched, seconds if self.archive_name else firsts | seconds)
        archive = Archive(
            keys.records,
            encode_searched(keys),
            models.encoder.unrelated_cosine,
            self.settings.exact_search,
            self.args.device,
        )
        queries, profiles = keys, archive.profiles
        if self.archive_name:
            queries = DistinctRecords(self.rows.records, firsts)
            profiles = archive.profile(queries.records, encode(queries))
        found = find_duplicates(queries, profiles, keys, archive, models, self.settings, self.verdicts)
        found.decider.caps += mining.truncation_caps([record.text for record in queries.records], models.encoder.model)
        return found

    def add_to_index(self) -> None:
        """Add the input to the index, if the flags ask for it and it is not there yet."""
        if self.args.add_to_index and self.archive_name and self.index:
            logger.info(f"Added {self.index.add_table(self.rows):,} rows to the index.")


def _is_the_indexed_table(rows: RecordTable, index: Index) -> bool:
    """True if most of the index's records are in the table as they are, as when the indexed file has grown."""
    unchanged = len(rows.records) - len(index.store.changed(rows.records))
    return 2 * unchanged > len(index)


def _align_fields(first: RecordTable, second: RecordTable) -> None:
    """Where two tables have different numbers of text columns, make each record one text."""
    if len(first.table.text_columns) != len(second.table.text_columns):
        for table in (first, second):
            table.records = [record._replace(fields=(record.text,)) for record in table.records]
