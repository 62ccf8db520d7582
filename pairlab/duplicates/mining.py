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
from pairlab.duplicates.comparing import Rivalry, unfitted_matcher
from pairlab.duplicates.finding import Found, Search, find_duplicates
from pairlab.duplicates.index import Index, exclusions_of
from pairlab.duplicates.inputs import MiningInputs
from pairlab.duplicates.judge import check_settings
from pairlab.duplicates.kept import KeptVerdict, Name, sheet_name
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.models import Models, load_all_models
from pairlab.duplicates.profiles import profile_tables
from pairlab.duplicates.records import DistinctRecords, Record, RecordTable
from pairlab.duplicates.sheets import Sheet
from pairlab.duplicates.store import Stored
from pairlab.duplicates.verdicts import Review, RowFinder, read_review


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
    def _index(self) -> tuple[Index, Stored, list[str]]:
        """Rows are added first, so that they meet each other, and what another process adds at the same time."""
        assert self.inputs.args.index_dir
        index, notes = _update_index(self.inputs, self.inputs.args.index_dir, self.models)
        stored = index.store.read()
        self._known_vectors.update(zip((record.fields for record in stored.records), stored.vectors, strict=True))
        return index, stored, notes

    def _vectors(self, records: Sequence[Record]) -> np.ndarray:
        encode = self._index[0].encode if self.inputs.args.index_dir else self.models.encoder.encode
        missing = [record for record in records if record.fields not in self._known_vectors]
        if missing or not records:
            vectors = encode(missing)
            self._known_vectors.update(zip((record.fields for record in missing), vectors, strict=True))
            if len(missing) == len(records):
                return vectors
        return np.array([self._known_vectors[record.fields] for record in records])

    def _search(self, searched: Sequence[Record], review: Review, exclusions: Exclusions) -> tuple[Search, Matcher]:
        """Merge exact copies and prepare the rest. A row with a verdict is not merged, and none is for `one_to_one`."""
        inputs, settings = self.inputs, self.inputs.settings
        firsts = frozenset(verdict.first for verdict in review.verdicts).union(exclusions.own)
        seconds = frozenset(verdict.second for verdict in review.verdicts)
        if settings.one_to_one:
            firsts, seconds = frozenset(range(len(inputs.rows.records))), frozenset(range(len(searched)))
        keys = DistinctRecords(searched, seconds if inputs.archive_name else firsts | seconds)
        queries = DistinctRecords(inputs.rows.records, firsts) if inputs.archive_name else keys
        tables = [(own.records, self._vectors(own.records)) for own in dict.fromkeys([keys, queries])]

        rivalry: Rivalry = "queries" if inputs.against else "table"
        if inputs.archive_name and not inputs.against:
            rivalry, matcher = "nobody", self._index[0].matcher(self._index[1])
            profiles = profile_tables(tables[:1], matcher.fields)
            profiles += profile_tables(tables[1:], matcher.fields, profiles[0].rarity)
        else:
            matcher = unfitted_matcher(inputs.field_names, [record for records, _ in tables for record in records])
            matcher.size = len(searched)
            profiles = profile_tables(tables, matcher.fields)
        archive = Archive(profiles[0], self.models.encoder.unrelated_cosine, settings.exact_search, inputs.args.device)
        return Search(queries, profiles[-1], keys, archive, rivalry, exclusions), matcher

    def _keep(self, found: Found, review: Review) -> None:
        """Store the verdicts in the index, and the matcher if it was fitted to most of the index's records."""
        index, stored, _ = self._index
        learnt, matcher = stored.learnt, found.decider.matcher
        new = _to_keep(found, review) if review.new else []
        is_fitted_to_it = 2 * matcher.size > len(stored.records) and matcher is not learnt.matcher
        has_grown = learnt.matcher is None or learnt.matcher.size != matcher.size
        changed = {(one.pair, one.same) for one in new} != {(one.pair, one.same) for one in review.replaced}
        if not changed and not (is_fitted_to_it and has_grown and stored.is_current):
            return
        if os.access(index.store.path, os.W_OK) and os.access(index.store.path.parent, os.W_OK):
            stored.learnt = index.store.keep(
                matcher if is_fitted_to_it else None, review.replaced, new, review.overruled
            )
        elif changed:
            found.decider.notes.append("The index is read-only, and does not keep the verdicts.")

    @cached_property
    def _searches_index(self) -> bool:
        inputs = self.inputs
        return bool(inputs.archive_name and (inputs.args.add_to_index or not inputs.against))

    @cached_property
    def _finders(self) -> tuple[RowFinder, RowFinder]:
        """They find the input's rows, and those that are searched."""
        rows, against = self.inputs.rows, self.inputs.against
        own = RowFinder(rows.records, rows.id_kind)
        if self._searches_index:
            index, stored, _ = self._index
            return own, RowFinder(_indexed_records(stored, against), index.store.settings["id_kind"])
        return own, RowFinder(against.records, against.id_kind) if against else own

    def read_review(self, sheets: Sequence[Sheet]) -> Review:
        """Read the verdicts of the sheets, and those that the index keeps."""
        learnt = self._index[1].learnt if self.inputs.args.index_dir else None
        return read_review(sheets, *self._finders, learnt, self.inputs.settings.one_to_one)

    def mine(self, sheets: Sequence[Sheet], keep: bool = True) -> tuple[Found, Review]:
        """Find the duplicates, and build or update the index if one is named.

        The verdicts in `sheets` bind, and with `keep` the index stores them.
        """
        inputs, args = self.inputs, self.inputs.args
        if args.index_dir and not self._searches_index:  # now, so that a mistake shows before any encoding
            read_review(sheets, *self._finders, one_to_one=inputs.settings.one_to_one)
        review = self.read_review(sheets)

        notes: list[str] = []
        exclusions = Exclusions()
        if args.index_dir:
            _, stored, changes = self._index
            notes += changes
            if self._searches_index:
                exclusions = exclusions_of(stored, stored.place(inputs.rows).own, only_earlier=args.add_to_index)

        search, matcher = self._search(self._finders[1].records, review, exclusions)
        found = find_duplicates(search, matcher, self.models, inputs.settings, review)
        found.decider.caps += self.models.encoder.describe_cut(search.queries.records)
        if review.sources:
            notes.append(f"The verdicts are from {', '.join(Path(source).name for source in review.sources)}.")
        found.decider.notes += notes
        if args.index_dir and keep:
            self._keep(found, review)
        return found, review
