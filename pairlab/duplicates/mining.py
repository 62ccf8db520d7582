"""Mine a table as the flags say: by itself, against another table, or against an index.

inputs = read_inputs(source, args, settings)
found, review = Miner(inputs).mine(read_sheets(args.verdicts_file))
"""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pairlab.duplicates.archive import Archive
from pairlab.duplicates.candidates import Exclusions
from pairlab.duplicates.compact import Vectors
from pairlab.duplicates.comparing import Rivalry, unfitted_matcher
from pairlab.duplicates.excerpts import Question
from pairlab.duplicates.finding import Found, Search, find_duplicates
from pairlab.duplicates.index import Index
from pairlab.duplicates.inputs import MiningInputs
from pairlab.duplicates.judge import check_settings
from pairlab.duplicates.kept import KeptVerdict, Name, sheet_name
from pairlab.duplicates.layout import FORMAT_VERSION
from pairlab.duplicates.lookup import Lookup, exclusions_of, merge_copies
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.models import Models, load_all_models
from pairlab.duplicates.profiles import profile_tables
from pairlab.duplicates.records import DistinctRecords, Record, RecordTable
from pairlab.duplicates.sheets import Sheet
from pairlab.duplicates.snapshot import Stored
from pairlab.duplicates.verdicts import Review, RowFinder, read_review

MOST_FULL_VECTORS = 150_000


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


def _indexed_records(stored: Stored, against: RecordTable) -> list[Record]:
    """Return the index's records. Those of the other table have the rows that they have there now."""
    records = list(stored.records)
    for row, entry in stored.place(against).unchanged.items():
        records[stored.row_of_number[entry.number]] = against.records[row]
    return records


def _to_keep(found: Found, review: Review) -> list[KeptVerdict]:
    """Give the verdicts of the sheets the names and the signals by which an index keeps them."""
    ours, theirs = found.queries.index_of_row(), found.archive.index_of_row()
    candidates = found.decider.candidates
    kept = []
    for (first, second, same), source in zip(review.new, review.new_sources, strict=True):
        link = (ours[first], theirs[second])
        if link[0] != link[1] or not found.is_within:
            (place,) = candidates.places([(min(link), max(link)) if found.is_within else link])
            signals = {name: round(float(values[place]), 5) for name, values in candidates.signals.items()}
            kept.append(
                KeptVerdict(
                    Name.of(found.queries.all[first]),
                    Name.of(found.archive.all[second]),
                    same,
                    signals,
                    sheet_name(source),
                )
            )
    return kept


class Miner:
    """Mines some inputs. It can do so again with other verdicts, and then neither encodes nor checks a text twice."""

    def __init__(self, inputs: MiningInputs) -> None:
        self.inputs = inputs
        self._known_vectors: dict[tuple[str, ...], np.ndarray] = {}
        self._lookups: dict[bool, Lookup] = {}

    @cached_property
    def models(self) -> Models:
        inputs = self.inputs
        if inputs.index:
            models = inputs.index.models
        else:
            records = inputs.rows.records + (inputs.against.records if inputs.against else [])
            models = load_all_models(inputs.args, inputs.settings, [record.text for record in records])
        check_settings(models.judge, inputs.settings)
        if models.veto:
            models.veto.answers = {}
        return models

    @cached_property
    def _index(self) -> tuple[Index, list[str]]:
        """Rows are added first, so that they meet each other, and what another process adds at the same time."""
        assert self.inputs.args.index_dir
        return _update_index(self.inputs, self.inputs.args.index_dir, self.models)

    def _read_index(self, sharing: RecordTable | None = None) -> Stored:
        stored = self._index[0].store.read(sharing)
        self._known_vectors.update(zip((record.fields for record in stored.records), stored.vectors, strict=True))
        return stored

    @cached_property
    def _stored(self) -> Stored:
        return self._read_index()

    def _lookup(self, sheets: Sequence[Sheet]) -> Lookup | None:
        """Read what the rows need of the index, if they are checked against it. A sheet may name any of its records."""
        inputs = self.inputs
        if inputs.against or not inputs.archive_name:
            return None
        whole = inputs.args.review or any(sheet.lines for sheet in sheets)
        if whole not in self._lookups:
            self._read_index(sharing=inputs.rows)
            vectors = self._vectors(inputs.rows.records)
            question = Question(inputs.rows, vectors, by_content=True, only_earlier=inputs.args.add_to_index)
            self._lookups[whole] = self._index[0].look_up(question, inputs.settings, whole)
        return self._lookups[whole]

    def _vectors(self, records: Sequence[Record]) -> np.ndarray:
        encode = self._index[0].encode if self.inputs.args.index_dir else self.models.encoder.encode
        missing = [record for record in records if record.fields not in self._known_vectors]
        if missing or not records:
            vectors = encode(missing)
            self._known_vectors.update(zip((record.fields for record in missing), vectors, strict=True))
            if len(missing) == len(records):
                return vectors
        return np.array([self._known_vectors[record.fields] for record in records])

    def _vectors_of_table(self, records: Sequence[Record]) -> Vectors:
        """Very many vectors are held in fewer bits, unless an index or another round of review needs them."""
        args = self.inputs.args
        if len(records) > MOST_FULL_VECTORS and not args.index_dir and not args.review:
            return self.models.encoder.encode_compactly(records)
        return self._vectors(records)

    def _search(self, review: Review) -> tuple[Search, Matcher]:
        """Merge exact copies and prepare the rest. A row with a verdict is not merged."""
        inputs, settings, searched = self.inputs, self.inputs.settings, self._finders[1].records
        exclusions = Exclusions()
        if inputs.against and inputs.args.add_to_index:
            exclusions = exclusions_of(self._stored, self._stored.place(inputs.rows).own, only_earlier=True)
        if inputs.against:
            queries, keys = merge_copies(inputs.rows.records, searched, review, exclusions, settings.one_to_one)
        else:
            judged = frozenset(row for first, second, _ in review.verdicts for row in (first, second))
            queries = keys = DistinctRecords(searched, judged)
        tables = [(own.records, self._vectors_of_table(own.records)) for own in dict.fromkeys([keys, queries])]

        rivalry: Rivalry = "queries" if inputs.against else "table"
        matcher = unfitted_matcher(inputs.field_names, [record for records, _ in tables for record in records])
        matcher.size = len(searched)
        profiles = profile_tables(tables, matcher.fields)
        archive = Archive(profiles[0], self.models.encoder.unrelated_cosine, settings.exact_search, inputs.args.device)
        return Search(queries, profiles[-1], keys, archive, rivalry, exclusions), matcher

    def _keep(self, found: Found, review: Review, stored: Stored) -> None:
        """Store the verdicts in the index, and the matcher if it was fitted to most of the index's records."""
        index, _ = self._index
        learnt, matcher = stored.learnt, found.decider.matcher
        new = _to_keep(found, review) if review.new else []
        is_fitted_to_it = 2 * matcher.size > stored.about.size and matcher is not learnt.matcher
        has_grown = learnt.matcher is None or learnt.matcher.size != matcher.size
        changed = {(one.pair, one.same) for one in new} != {(one.pair, one.same) for one in review.replaced}
        if not changed and not (is_fitted_to_it and has_grown and stored.about.version == FORMAT_VERSION):
            return
        if os.access(index.store.path, os.W_OK) and os.access(index.store.path.parent, os.W_OK):
            stored.learnt = index.store.keep(
                matcher if is_fitted_to_it else None, review.replaced, new, review.overruled
            )
        elif changed:
            found.decider.notes.append("The index is read-only, and does not keep the verdicts.")

    @cached_property
    def _finders(self) -> tuple[RowFinder, RowFinder]:
        """They find the input's rows, and those that are searched."""
        rows, against = self.inputs.rows, self.inputs.against
        own = RowFinder(rows.records, rows.id_kind)
        if against and self.inputs.args.add_to_index:
            return own, RowFinder(_indexed_records(self._stored, against), self._stored.about.settings["id_kind"])
        return own, RowFinder(against.records, against.id_kind) if against else own

    def read_review(self, sheets: Sequence[Sheet]) -> Review:
        """Read the verdicts of the sheets, and those that the index keeps."""
        if lookup := self._lookup(sheets):
            return lookup.read_review(sheets)
        learnt = self._stored.learnt if self.inputs.args.index_dir else None
        return read_review(sheets, *self._finders, learnt, self.inputs.settings.one_to_one)

    def mine(self, sheets: Sequence[Sheet], keep: bool = True) -> tuple[Found, Review]:
        """Find the duplicates, and build or update the index if one is named.

        The verdicts in `sheets` bind, and with `keep` the index stores them.
        """
        inputs, args = self.inputs, self.inputs.args
        lookup = self._lookup(sheets)
        searches_index = lookup or (inputs.against and args.add_to_index)
        if args.index_dir and not searches_index:  # now, so that a mistake shows before any encoding
            read_review(sheets, *self._finders, one_to_one=inputs.settings.one_to_one)
        review = self.read_review(sheets)

        if lookup:
            found = lookup.find(review)
        else:
            found = find_duplicates(*self._search(review), self.models, inputs.settings, review)
        notes = list(self._index[1]) if args.index_dir else []
        found.decider.caps += self.models.encoder.describe_cut(found.queries.records)
        if review.sources:
            notes.append(f"The verdicts are from {', '.join(Path(source).name for source in review.sources)}.")
        found.decider.notes += notes
        if args.index_dir and keep:
            self._keep(found, review, lookup.excerpt.stored if lookup else self._stored)
        return found, review
