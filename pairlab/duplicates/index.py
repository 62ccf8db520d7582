"""An archive of records that is kept on disk, to check new records against."""

import logging
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from data_utils.columns import quoted
from data_utils.errors import DataError
from data_utils.formats.headers import name_key
from data_utils.inputs import InputArguments
from pairlab.duplicates import tables
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.database import check_writable
from pairlab.duplicates.excerpts import Follower, Question
from pairlab.duplicates.identity import batch_name
from pairlab.duplicates.index_models import is_its_encoder, models_of
from pairlab.duplicates.layout import IndexSettings
from pairlab.duplicates.lookup import Lookup
from pairlab.duplicates.models import Models, load_all_models
from pairlab.duplicates.records import Record, RecordTable, id_of, read_records
from pairlab.duplicates.refitting import fit_to_index, kept_matcher
from pairlab.duplicates.store import Change, PathName, Store, index_file
from pairlab.inference.errors import InferenceError
from pairlab.parsing import parse_table_keywords

logger = logging.getLogger(__name__)

KINDS = (MineArguments, DuplicateSettings)


def holds_index(folder: PathName) -> bool:
    return os.path.isfile(index_file(folder))  # noqa: PTH113 (pathlib raises where the folder cannot be entered)


def _portable_name(name: str) -> str:
    """Name a folder so that the index opens from any working directory, and does not tell the user's name."""
    if not Path(name).is_dir():
        return name
    folder, home = Path(name).resolve(), Path.home().resolve()
    if folder.is_relative_to(home) and home != home.parent:
        folder = "~" / folder.relative_to(home)
    return str(folder)


def _with_every_column(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> list[dict[str, Any]]:
    """Spell each row's keys as the index does. One that lacks a column is refused, or it could blank a record."""
    spelling = {name_key(column): column for column in columns}
    respelt = []
    for number, row in enumerate(rows, 1):
        own = {key if key in columns else spelling.get(name_key(str(key)), key): cell for key, cell in row.items()}
        if missing := [column for column in columns if column not in own]:
            raise DataError(
                f"Row {number} has no {missing[0]!r}. Each row needs {quoted(columns)}, which may be empty."
            )
        respelt.append(own)
    return respelt


class Index:
    """Records with their vectors, kept in a folder. It decides as `pairlab mine --index_dir` does.

        index = pairlab.Index.build(tickets, "out/index", text_columns=["title", "body"], id_column="id")
        pairlab.Index.open("out/index").query(new_tickets, top_k=5)

    Rows are a path, a DataFrame, a `datasets.Dataset` or a list of dicts. Any number of threads and processes can
    query, add and remove, and they see each change, and a rebuilt index, once it is complete.
    """

    def __init__(self, store: Store, models: Models, args: MineArguments, settings: DuplicateSettings) -> None:
        if args.within and args.within != store.settings["within"]:
            raise InferenceError(
                f"The index {store.path.parent} was not built with --within {args.within}. Build another."
            )
        self.store = store
        self.models = models
        self.args = args
        self.settings = settings
        fit = partial(fit_to_index, unrelated_cosine=models.encoder.unrelated_cosine, device=args.device)
        self._follower = Follower(fit)
        self._successor: Index | None = None
        self._lock = threading.Lock()

    @classmethod
    def create(
        cls, folder: PathName, rows: RecordTable, models: Models, args: MineArguments, settings: DuplicateSettings
    ) -> Self:
        """Encode records that have been read, and store them as a new index."""
        about: IndexSettings = {
            "encoder": [_portable_name(member.name) for member in models.encoder.model.members],
            "prompt": args.prompt,
            "reference_vector": models.encoder.reference_vectors[0].tolist(),
            "respell_capitals": True,
            "text_columns": list(rows.table.text_columns),
            "id_column": rows.id_column,
            "id_kind": rows.id_kind,
            "within": args.within,
            "first_batch": batch_name(rows),
        }
        return cls(Store.create(folder, about, rows, models.encoder.encode), models, args, settings)

    @classmethod
    def build(cls, rows: Any, folder: PathName, **flags: Any) -> Self:
        """Make a new index.

        Args:
            rows: Its first records.
            folder: Where to keep it. It must not hold an index yet.
            **flags: Those of `pairlab mine`. `text_columns`, `id_column`, `within` and the encoder are stored.
        """
        source, args, settings = parse_table_keywords(KINDS, rows, flags)
        if holds_index(folder):
            raise InferenceError(f"{folder} holds an index already. Open it, delete it, or name another folder.")
        table = read_records(source, args.id_column, args.within)
        check_writable(index_file(folder))
        models = load_all_models(args, settings, [record.text for record in table.records])
        index = cls.create(folder, table, models, args, settings)
        index._refit_if_outgrown()
        return index

    @classmethod
    def load(cls, folder: PathName, args: MineArguments, settings: DuplicateSettings) -> Self:
        """Open an index with parsed flags."""
        store = Store(folder)
        return cls(store, models_of(store, args, settings), args, settings)

    @classmethod
    def open(cls, folder: PathName, **flags: Any) -> Self:
        """Open an index. The `flags` are those of `pairlab mine`, such as `min_score=0.7` or `max_vetoed=0`."""
        _, args, settings = parse_table_keywords(KINDS, None, flags)
        return cls.load(folder, args, settings)

    def __len__(self) -> int:
        return len(self.store)

    def _current(self) -> "Index":
        """Return this index, or the one that has been built in its place, which may have other settings."""
        latest = self if self._successor is None else self._successor
        store = Store(self.store.path.parent)
        if store.settings != latest.store.settings:
            models = latest.models
            if not is_its_encoder(store.settings, models.encoder):
                models = models_of(store, self.args, self.settings)
            latest = self._successor = Index(store, models, self.args, self.settings)
        return latest

    def with_named_ids(self, table: RecordTable) -> RecordTable:
        """Count a table's ids as named if their column was named when the index was built or opened."""
        about = self.store.settings
        named = self.args.id_column or (about["id_column"] if about["id_kind"] == "named" else None)
        return table.with_ids_named(named)

    def read(self, source: InputArguments, id_column: str | None) -> RecordTable:
        """Read rows by the columns that the index was built from, unless others are named."""
        about = self.store.settings
        table = read_records(
            replace(source, text_columns=source.text_columns or about["text_columns"]),
            id_column,
            about["within"],
            ids_like=self.args.id_column or about["id_column"],
        )
        self.check_columns(table)
        return self.with_named_ids(table)

    def _read_rows(self, rows: Any, id_column: str | None = None) -> RecordTable:
        about = self.store.settings
        if isinstance(rows, list) and not rows:
            columns = [*about["text_columns"], about["id_column"], about["within"], id_column]
            rows = {column: [] for column in columns if column}
        elif isinstance(rows, list) and isinstance(rows[0], str):
            rows = {about["text_columns"][0]: rows}
        elif isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
            rows = _with_every_column(rows, about["text_columns"])
        return self.read(InputArguments(rows), id_column)

    def check_columns(self, table: RecordTable) -> None:
        """Refuse a table whose records have another number of texts."""
        columns = self.store.settings["text_columns"]
        if len(table.table.text_columns) != len(columns):
            raise InferenceError(f"The index has the text columns {', '.join(columns)}. Name as many.")

    def encode(self, records: Sequence[Record]) -> np.ndarray:
        """Encode records as the stored ones were."""
        return self.models.encoder.encode(records, self.store.settings["respell_capitals"])

    def _refit_if_outgrown(self) -> None:
        if not kept_matcher(self.store.learnt(), len(self)):
            self.store.keep(self._follower.fit(self.store.read()))

    def check_ids(self, table: RecordTable) -> None:
        """Refuse to store rows without the ids that were named when the index was built."""
        about = self.store.settings
        if about["id_kind"] == "named" and table.id_kind != "named":
            problem = "give each row one of its own"
            if missing := [record.number for record in table.records if record.title and not record.has_id]:
                problem = f"row {missing[0]} has none"
            raise InferenceError(
                f"{table.table.source}: rows to add need unique ids in the column {about['id_column']!r}: {problem}."
            )

    def put(self, table: RecordTable) -> Change:
        """Store the rows that are new, or that replace a record by a named id."""
        self.check_ids(table)
        return self.store.put(table, self.encode)

    def add(self, rows: Any) -> int:
        """Add rows, and return how many were stored.

        A row replaces a record only by its id in the `id_column` that was given to `build` or `open`. A row without an
        id is not stored again if a record has its content.
        """
        index = self._current()
        change = index.put(index._read_rows(rows, self.args.id_column))
        if change.added or change.replaced:
            index._refit_if_outgrown()
        logger.log(logging.WARNING if change.reused_ids else logging.INFO, change.describe())
        return change.added + change.replaced

    def remove(self, ids: str | int | Iterable[str | int]) -> None:
        """Remove the record with this id, or those with these ids. If one is unknown, none is removed."""
        several = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        index = self._current()
        index.store.remove([id_of(str(identifier)) for identifier in several])
        index._refit_if_outgrown()

    def warm(self) -> None:
        """Load the vectors and the NLI model now, so that the first query does not wait for them."""
        index = self._current()
        with self._lock:
            with index.store.snapshot() as snapshot:
                matcher = index._follower.matcher(snapshot)
                index._follower.catalogue(snapshot)
            veto = index.models.veto
            if veto and any(field.kind == "prose" for field in matcher.fields):
                veto.load(veto.english if matcher.english else veto.multilingual)

    def look_up(self, question: Question, settings: DuplicateSettings, whole: bool = False) -> Lookup:
        """Read the records that some rows must be compared with, or the `whole` index. Use it before the next call."""
        with self.store.snapshot() as snapshot:
            count = max(settings.neighbours, settings.top_k or 0)
            excerpt = self._follower.excerpt(snapshot, question, count, whole)
        return Lookup(question, excerpt, self.models, settings, self.args.device)

    def query(self, rows: Any, top_k: int = 5, **flags: Any) -> pd.DataFrame:
        """List the likeliest duplicates of each row, which is not added. A row's own record, by its id, is left out.

        Args:
            rows: Rows with the index's text columns. With one such column, a list of strings will do.
            top_k: How many to list for each row.
            **flags: Thresholds and limits for this query, such as `min_score=0.7`.

        Returns:
            The columns of mining's pairs file. `id_1` is the row's, `id_2` the index's, and `duplicate` the decision.
        """
        if unknown := flags.keys() - self.settings.__dataclass_fields__.keys():
            raise InferenceError(f"query does not take {min(unknown)}. Give it to Index.open.")
        settings = replace(self.settings, top_k=top_k, **flags)
        index = self._current()
        table = index._read_rows(rows)
        with self._lock:  # threads share the catalogue, and load the NLI model once
            lookup = index.look_up(Question(table, index.encode(table.records)), settings)
            found = lookup.find(lookup.read_review([]))
        return tables.pair_frame(found, top_k)
