"""Read the tables of a mining job, and tell what its input is compared with."""

import logging
from dataclasses import dataclass, replace

from data_utils.errors import DataError
from data_utils.inputs import InputArguments
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.database import check_writable
from pairlab.duplicates.fields import TEXT_KINDS, kind_of
from pairlab.duplicates.index import Index, holds_index
from pairlab.duplicates.records import RecordTable, read_records
from pairlab.duplicates.store import index_file
from pairlab.inference.errors import InferenceError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MiningInputs:
    """What is to be mined, and how.

    Attributes:
        args: The models and files.
        settings: Thresholds and limits.
        rows: The input.
        against: The table that it is compared with, if that is another.
        index: The index in `args.index_dir`, if there is one yet.
        archive_name: What the input is compared with, or None if that is itself.
    """

    args: MineArguments
    settings: DuplicateSettings
    rows: RecordTable
    against: RecordTable | None
    index: Index | None
    archive_name: str | None

    @property
    def field_names(self) -> list[str]:
        """Name each text of a record. Columns that had to be joined have one name."""
        names = list(self.rows.table.text_columns)
        if self.against and len(self.against.table.text_columns) != len(names):
            return [" + ".join(names)]
        return names


def _is_the_indexed_table(rows: RecordTable, index: Index, to_be_added: bool) -> bool:
    """True if the rows hold most of the table that the index was built from, or most of all its records.

    The latter does not count for rows that are `to_be_added`: they may be a large batch that is added again.
    """
    placement = index.store.place(rows)
    if index.store.settings["first_batch"] in placement.batches:
        return True
    return not to_be_added and 2 * len(placement.unchanged) > len(index)


def _align_fields(first: RecordTable, second: RecordTable) -> None:
    """Where two tables have different numbers of text columns, make each record one text. Warn of a mismatch."""
    if len(first.table.text_columns) != len(second.table.text_columns):
        for table in (first, second):
            table.records = [record._replace(fields=(record.text,)) for record in table.records]
        return
    for place, names in enumerate(zip(first.table.text_columns, second.table.text_columns, strict=True)):
        if names[0] != names[1]:
            kinds = [kind_of([record.fields[place] for record in table.records]) for table in (first, second)]
            if (kinds[0] in TEXT_KINDS) != (kinds[1] in TEXT_KINDS):
                logger.warning(
                    f"{names[0]!r} ({kinds[0]}) is compared with {names[1]!r} ({kinds[1]}). "
                    "Check that --against_text_column is in the order of --text_columns."
                )


def _read_against(source: InputArguments, args: MineArguments, rows: RecordTable, index: Index | None) -> RecordTable:
    """Read `--against_file`, and check that an index can hold its records as they are compared."""
    columns = args.against_text_column or source.text_columns
    other = replace(source, input_file=args.against_file, text_columns=columns, sheet=args.against_sheet)
    within = index.store.settings["within"] if index else args.within
    try:
        against = read_records(other, None, within, like=rows.table, ids_like=rows.id_column)
    except DataError as error:
        raise DataError(str(error).replace("--text_columns", "--against_text_column")) from None
    against = against.with_ids_named(args.id_column)
    if index:
        index.check_columns(against)
        return index.with_named_ids(against)
    if args.index_dir and len(against.table.text_columns) not in (1, len(rows.table.text_columns)):
        raise InferenceError("With --index_dir, both files need as many text columns. Name them with --text_columns.")
    return against


def read_inputs(source: InputArguments, args: MineArguments, settings: DuplicateSettings) -> MiningInputs:
    """Read the tables, and open the index if there is one."""
    if args.add_to_index and not args.index_dir:
        raise InferenceError("--add_to_index needs --index_dir.")
    index = None
    if args.index_dir and holds_index(args.index_dir):
        index = Index.load(args.index_dir, args, settings)
    rows = index.read(source, args.id_column) if index else read_records(source, args.id_column, args.within)

    against, archive_name = None, None
    if args.against_file:
        against = _read_against(source, args, rows, index)
        archive_name = against.table.source
        _align_fields(rows, against)
    elif index and not _is_the_indexed_table(rows, index, args.add_to_index):
        archive_name = str(args.index_dir)

    if settings.one_to_one and not archive_name:
        raise InferenceError("--one_to_one links two tables. Name the other with --against_file.")
    if args.index_dir and (index is None or args.add_to_index):
        check_writable(index_file(args.index_dir))
    if index and args.add_to_index:
        index.check_ids(rows)
    return MiningInputs(args, settings, rows, against, index, archive_name)
