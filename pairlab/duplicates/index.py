"""An archive of records that is kept on disk, to check new records against."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from data_utils.inputs import InputArguments
from pairlab.duplicates import tables
from pairlab.duplicates.archive import Archive
from pairlab.duplicates.encoding import Encoded
from pairlab.duplicates.finding import Models, find_duplicates
from pairlab.duplicates.models import load_all_models
from pairlab.duplicates.records import DistinctRecords, Record, RecordTable, read_records
from pairlab.duplicates.store import INDEX_FILE, Store
from pairlab.inference.arguments import DuplicateSettings, MineArguments
from pairlab.inference.errors import InferenceError
from pairlab.parsing import parse_table_keywords

logger = logging.getLogger(__name__)

SAME_ENCODER = 0.999  # the least cosine of the reference text's vector, then and now
KINDS = (MineArguments, DuplicateSettings)


def holds_index(folder: str | os.PathLike[str]) -> bool:
    return (Path(folder).expanduser() / INDEX_FILE).is_file()


def _portable_name(name: str) -> str:
    """Make a folder's name absolute, so that the index opens from any working directory."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


@dataclass
class _Loaded:
    """The records of one revision, ready to be searched."""

    revision: int
    records: DistinctRecords
    archive: Archive


class Index:
    """Records with their vectors, kept in a folder. Its decisions are those of `pairlab mine --against_file`.

        index = pairlab.Index.build(tickets, "out/index", text_columns=["title", "body"], id_column="id")
        pairlab.Index.open("out/index").query(new_tickets, top_k=5)

    Rows are a path, a DataFrame, a `datasets.Dataset` or a list of dicts. Any number of processes can query while one
    adds or removes, and they see each change once it is complete.
    """

    def __init__(self, store: Store, models: Models, args: MineArguments, settings: DuplicateSettings) -> None:
        self.store = store
        self.models = models
        self.args = args
        self.settings = settings
        self._loaded: _Loaded | None = None

    @classmethod
    def create(
        cls, folder: Any, rows: RecordTable, models: Models, args: MineArguments, settings: DuplicateSettings
    ) -> Self:
        """Encode records that have been read, and store them as a new index."""
        about = {
            "encoder": [_portable_name(member.name) for member in models.encoder.model.members],
            "prompt": args.prompt,
            "reference_vector": models.encoder.reference_vectors[0].tolist(),
            "text_columns": list(rows.table.text_columns),
            "id_column": rows.id_column,
            "within": args.within,
        }
        records = [record for record in rows.records if record.id]
        encoded = models.encoder.encode(records, len(rows.table.text_columns))
        return cls(Store.create(Path(folder).expanduser(), about, records, encoded), models, args, settings)

    @classmethod
    def build(cls, rows: Any, folder: str | os.PathLike[str], **flags: Any) -> Self:
        """Make a new index.

        Args:
            rows: Its first records.
            folder: Where to keep it. It must not hold an index yet.
            **flags: Those of `pairlab mine`. `text_columns`, `id_column`, `within` and the encoder are stored.
        """
        source, args, settings = parse_table_keywords(KINDS, rows, flags)
        if holds_index(folder):
            raise InferenceError(f"{folder} holds an index already. Open it, or name another folder.")
        table = read_records(source, args.id_column, args.within)
        models = load_all_models(args, settings, [record.text for record in table.records])
        return cls.create(folder, table, models, args, settings)

    @classmethod
    def load(cls, folder: Any, args: MineArguments, settings: DuplicateSettings) -> Self:
        """Open an index with parsed flags, and refuse an encoder that does not give its vectors."""
        store = Store(Path(folder).expanduser())
        about = store.settings
        if args.within and args.within != about["within"]:
            raise InferenceError(f"The index {folder} was not built with --within {args.within}. Build another.")
        encoder = args.bi_model_name_or_path or about["encoder"]
        if len(about["encoder"]) == 1:  # and not an ensemble
            encoder = args.bi_model_name_or_path or about["encoder"][0]
        prompt = about["prompt"] if args.prompt is None else args.prompt
        models = load_all_models(replace(args, bi_model_name_or_path=encoder, prompt=prompt), settings, [])
        then, now = np.array(about["reference_vector"]), models.encoder.reference_vectors[0]
        if then.shape != now.shape or then @ now < SAME_ENCODER:
            raise InferenceError(
                f"The index {folder} was built with {', '.join(about['encoder'])}, and the encoder or its prompt has "
                "changed since. Name that encoder with --bi_model_name_or_path, or build another index."
            )
        return cls(store, models, args, settings)

    @classmethod
    def open(cls, folder: str | os.PathLike[str], **flags: Any) -> Self:
        """Open an index. The `flags` are those of `pairlab mine`, such as `min_score=0.7` or `max_vetoed=0`."""
        _, args, settings = parse_table_keywords(KINDS, None, flags)
        return cls.load(folder, args, settings)

    def __len__(self) -> int:
        return len(self.store)

    def read(self, source: InputArguments) -> RecordTable:
        """Read rows by the columns that the index was built from, unless `source` names others."""
        about = self.store.settings
        table = read_records(
            replace(source, text_columns=source.text_columns or about["text_columns"]),
            self.args.id_column,
            about["within"],
            ids_like=about["id_column"],
        )
        if len(table.table.text_columns) != len(about["text_columns"]):
            raise InferenceError(f"The index has the text columns {', '.join(about['text_columns'])}. Name as many.")
        return table

    def encode(self, records: Sequence[Record]) -> Encoded:
        return self.models.encoder.encode(records, len(self.store.settings["text_columns"]))

    def put(self, records: Iterable[Record]) -> int:
        """Store the records that are new or have changed, and count them."""
        changed = self.store.changed(record for record in records if record.id)
        if changed:
            self.store.put(changed, self.encode(changed))
        return len(changed)

    def add_table(self, table: RecordTable) -> int:
        """Add rows that `read` gave. Where the index has no column of ids, they get the next numbers."""
        records = table.records
        if self.store.settings["id_column"] is None:
            records = [
                record._replace(id=str(number)) for number, record in enumerate(records, self.store.last_number() + 1)
            ]
        elif table.id_column is None:
            raise InferenceError(f"Rows to add need unique ids in the column {self.store.settings['id_column']!r}.")
        return self.put(records)

    def add(self, rows: Any) -> int:
        """Add rows, and return how many were new or changed. A row whose id is in the index replaces that record."""
        return self.add_table(self.read(InputArguments(rows)))

    def remove(self, ids: Iterable[Any]) -> None:
        """Remove the records with these ids. If one is unknown, none is removed."""
        self.store.remove([ids] if isinstance(ids, str) else [str(identifier) for identifier in ids])

    def _current(self) -> _Loaded:
        """Return the stored records, and read them again if any process has changed them."""
        if self._loaded is None or self._loaded.revision != self.store.revision():
            revision, records, encoded = self.store.read()
            distinct = DistinctRecords(records)
            encoded = encoded[distinct.first_rows.tolist()]
            archive = Archive(
                distinct.records,
                encoded,
                self.models.encoder.unrelated_cosine,
                self.settings.exact_search,
                self.args.device,
            )
            self._loaded = _Loaded(revision, distinct, archive)
        return self._loaded

    def query(self, rows: Any, top_k: int = 5, **flags: Any) -> pd.DataFrame:
        """List the likeliest duplicates of each row, which is not added.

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
        queries = DistinctRecords(self.read(InputArguments(self._as_table(rows))).records)
        loaded = self._current()
        profiles = loaded.archive.profile(queries.records, self.encode(queries.records))
        found = find_duplicates(queries, profiles, loaded.records, loaded.archive, self.models, settings)
        return tables.pair_frame(found, top_k)

    def _as_table(self, rows: Any) -> Any:
        if isinstance(rows, list) and rows and isinstance(rows[0], str):
            return {self.store.settings["text_columns"][0]: rows}
        return rows
