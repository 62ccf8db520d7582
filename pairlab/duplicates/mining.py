"""Mine a table as the flags say: by itself, against another table, or against an index.

inputs = read_inputs(source, args, settings)
found, review = mine(inputs, read_sheets(args.verdicts_file))
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from data_utils.inputs import InputArguments
from pairlab.duplicates import tables
from pairlab.duplicates.archive import Archive
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.candidates import Exclusions
from pairlab.duplicates.database import check_writable
from pairlab.duplicates.encoding import Encoded
from pairlab.duplicates.finding import Found, find_duplicates
from pairlab.duplicates.index import Index, exclusions_of, holds_index
from pairlab.duplicates.judge import check_settings
from pairlab.duplicates.models import Models, load_all_models
from pairlab.duplicates.records import DistinctRecords, Record, RecordTable, read_records
from pairlab.duplicates.sheets import Sheet, read_sheets
from pairlab.duplicates.store import Encode, Stored, index_file
from pairlab.duplicates.verdicts import Review, RowFinder, Verdict, read_review
from pairlab.errors import UsageError
from pairlab.inference.errors import InferenceError
from pairlab.inference.tables import as_frame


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


def _read_against(source: InputArguments, args: MineArguments, rows: RecordTable, index: Index | None) -> RecordTable:
    """Read `--against_file`, and check that an index can hold its records as they are compared."""
    columns = [args.against_text_column] if args.against_text_column else source.text_columns
    other = replace(source, input_file=args.against_file, text_columns=columns, sheet=args.against_sheet)
    within = index.store.settings["within"] if index else args.within
    against = read_records(other, None, within, like=rows.table, ids_like=rows.id_column)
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

    if args.index_dir and (index is None or args.add_to_index):
        check_writable(index_file(args.index_dir))
    if index and args.add_to_index:
        index.check_ids(rows)
    return MiningInputs(args, settings, rows, against, index, archive_name)


def _load_models(inputs: MiningInputs) -> Models:
    if inputs.index:
        return inputs.index.models
    records = inputs.rows.records + (inputs.against.records if inputs.against else [])
    return load_all_models(inputs.args, inputs.settings, [record.text for record in records])


def _update_index(inputs: MiningInputs, folder: str, models: Models) -> tuple[Index, list[str]]:
    """Store the table that is searched and the rows that are to be added. Also says what has changed."""
    index, searched = inputs.index, inputs.against or inputs.rows
    notes = []
    if index is None:
        index = Index.create(folder, searched, models, inputs.args, inputs.settings)
        notes.append(f"Built an index of {len(index):,} records.")
    elif inputs.against or not inputs.archive_name:
        notes.append(index.put(searched).describe())
    if inputs.archive_name and inputs.args.add_to_index:
        notes.append(index.put(inputs.rows).describe())
    return index, notes


def _indexed_records(stored: Stored, against: RecordTable | None) -> list[Record]:
    """Return the index's records. Those of the other table have the rows that they have there now."""
    records = list(stored.records)
    if against:
        for row, entry in stored.place(against).unchanged.items():
            records[stored.row_of_number[entry.number]] = against.records[row]
    return records


def _stored_or_encoded(stored: Stored, index: Index, records: Sequence[Record]) -> Encoded:
    """Take the vectors and terms of records from the index, if it has them all."""
    row_of_content = {entry.content: row for row, entry in enumerate(stored.entries)}
    rows = [row_of_content.get(record.content, -1) for record in records]
    return index.encode(records) if -1 in rows else stored.encoded[rows]


def _find(
    inputs: MiningInputs,
    searched: Sequence[Record],
    encode: Encode,
    models: Models,
    verdicts: Sequence[Verdict],
    exclusions: Exclusions,
) -> Found:
    """Merge exact copies, encode the rest, and find the duplicates. A row with a verdict is not merged."""
    settings = inputs.settings
    firsts = frozenset(verdict.first for verdict in verdicts)
    seconds = frozenset(verdict.second for verdict in verdicts)
    keys = DistinctRecords(searched, seconds if inputs.archive_name else firsts | seconds)
    archive = Archive(
        keys.records, encode(keys.records), models.encoder.unrelated_cosine, settings.exact_search, inputs.args.device
    )
    queries, profiles = keys, archive.profiles
    if inputs.archive_name:
        queries = DistinctRecords(inputs.rows.records, firsts.union(exclusions.own))
        profiles = archive.profile(queries.records, encode(queries.records))
    found = find_duplicates(queries, profiles, keys, archive, models, settings, verdicts, exclusions)
    found.decider.caps += models.encoder.describe_cut(queries.records)
    return found


def mine(inputs: MiningInputs, sheets: Sequence[Sheet]) -> tuple[Found, Review]:
    """Find the duplicates, and build or update the index if one is named. The verdicts in `sheets` bind."""
    args, rows, against = inputs.args, inputs.rows, inputs.against
    searched = (against or rows).records
    searches_index = inputs.archive_name and (args.add_to_index or not against)
    own_rows = RowFinder(rows.records, rows.id_kind)
    if not searches_index:  # now, so that a mistake shows before any encoding
        review = read_review(sheets, own_rows, RowFinder(searched, against.id_kind) if against else own_rows)
    models = _load_models(inputs)
    check_settings(models.judge, inputs.settings)

    encode: Encode = partial(models.encoder.encode, fields=len(rows.records[0].fields) if rows.records else 1)
    notes: list[str] = []
    exclusions = Exclusions()
    if args.index_dir:
        # Rows are added first, so that they meet each other, and what another process adds at the same time.
        index, notes = _update_index(inputs, args.index_dir, models)
        stored = index.store.read()
        encode = partial(_stored_or_encoded, stored, index)
        if searches_index:
            searched = _indexed_records(stored, against)
            exclusions = exclusions_of(stored, stored.place(rows).own, only_earlier=args.add_to_index)
            review = read_review(sheets, own_rows, RowFinder(searched, index.store.settings["id_kind"]))

    found = _find(inputs, searched, encode, models, review.verdicts, exclusions)
    if review.sources:
        notes.append(f"The verdicts are from {', '.join(Path(source).name for source in review.sources)}.")
    found.decider.notes += notes
    return found, review


def mine_table(
    table: object, source: InputArguments, args: MineArguments, settings: DuplicateSettings, return_pairs: bool
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """Mine `table`, which `source` reads, and return its rows with their groups. See `pairlab.mine`."""
    if args.pairs_file:
        raise UsageError("pairlab.mine writes no file. Pass return_pairs=True in place of pairs_file.")
    inputs = read_inputs(source, args, settings)
    found, _ = mine(inputs, read_sheets(args.verdicts_file))
    values = tables.group_values(found)
    rows = [[*cells, *own] for cells, own in zip(inputs.rows.cells, values, strict=True)]
    frame = as_frame(table, inputs.rows.table, tables.added_columns(found), rows)
    frame.attrs["summary"] = tables.summarise(found, values, inputs.archive_name)
    if return_pairs:
        return frame, tables.pair_frame(found, settings.top_k)
    return frame
