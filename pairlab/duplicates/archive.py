"""Find the records of an archive that are most like some queries, by vectors and by terms, and measure each pair."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from sklearn.preprocessing import normalize

from data_utils.tfidf import document_frequencies, inverse_frequencies, tfidf
from pairlab.duplicates.encoding import CHUNK, Encoded
from pairlab.duplicates.records import Record
from pairlab.duplicates.retrieval import VectorSearch
from pairlab.duplicates.terms import BUCKETS, may_identify

NEIGHBOURHOOD = 10  # the nearest records, whose mean similarity tells how crowded a record's surroundings are
LATER_FIELD_WEIGHT = 0.5
RARE_TERM = 100  # the most records that have a term by which they are retrieved
RARE_CODE = 3  # the most records that have a code which identifies something
VECTOR_WEIGHT = 0.85  # in the similarity of very short texts
WEIGHT_CHARACTERS = 180  # the vector of a longer text tells more of its topic and less of its details, and weighs less
QUERY_BLOCK = 2000
PAIR_BLOCK = 50_000
MOST_RECORDS = 2**32


@dataclass
class Profiles:
    """Records as they are compared. Terms are weighted by how rare they are in the archive.

    Attributes:
        vectors: Of length 1, or 0 where the encoder cannot read the record.
        vector_weights: The weight of the vectors in the record's similarities. The terms have the rest.
        tfidf: Of length 1.
        codes: 1 for each code.
        parts: The part that each record belongs to.
        own: For each record, the archive's record that it is, and that is no neighbour of it; or -1.
    """

    vectors: np.ndarray
    vector_weights: np.ndarray
    tfidf: csr_array
    codes: csr_array
    parts: np.ndarray
    own: np.ndarray


def _row_products(left: csr_array, right: csr_array) -> np.ndarray:
    return left.multiply(right).sum(1)


def _chunks(matrix: csr_array) -> Iterator[csr_array]:
    return (matrix[start : start + CHUNK] for start in range(0, max(1, matrix.shape[0]), CHUNK))


def _stacked(chunks: Iterable[csr_array], most_values: int) -> csr_array:
    """Stack chunks of term weights as they come. `vstack` would hold them all, and then a copy."""
    index_type = np.int32 if most_values < 2**31 else np.int64
    values, columns = np.empty(most_values, np.float32), np.empty(most_values, index_type)
    ends = [np.zeros(1, index_type)]
    filled = 0
    for chunk in chunks:
        values[filled : filled + chunk.nnz] = chunk.data
        columns[filled : filled + chunk.nnz] = chunk.indices
        ends.append(chunk.indptr[1:].astype(index_type) + filled)
        filled += chunk.nnz
    starts = np.concatenate(ends)
    return csr_array((values[:filled], columns[:filled], starts), (len(starts) - 1, BUCKETS))


def _field_columns(counts: csr_array) -> list[range]:
    """Return each field's block of columns. The first block holds the codes."""
    return [range(start, start + BUCKETS) for start in range(BUCKETS, counts.shape[1], BUCKETS)]


def places_among_equals(ascending: np.ndarray) -> np.ndarray:
    """Number the equal values of a sorted array from 0: [4, 4, 4, 7] gives [0, 1, 2, 0]."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def _best_of_each(first: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the `count` highest `values` for each number in `first`."""
    order = np.lexsort((-values, first))
    return order[places_among_equals(first[order]) < count]


class Archive:
    """The records that are searched.

    Args:
        records: Distinct records.
        encoded: Their vectors and term counts.
        unrelated_cosine: The encoder's cosine for unrelated texts, which counts as a similarity of 0.
        exact: Never search approximately.
        device: Where to search the vectors.
    """

    def __init__(
        self,
        records: Sequence[Record],
        encoded: Encoded,
        unrelated_cosine: float,
        exact: bool = False,
        device: str | None = None,
    ) -> None:
        self.unrelated_cosine = unrelated_cosine
        counts = encoded.counts
        self._size = len(records)
        self._code_frequencies = document_frequencies(counts, range(BUCKETS))
        by_field = (document_frequencies(counts, columns) for columns in _field_columns(counts))
        self._term_frequencies = reduce(np.maximum, by_field)
        self.profiles = replace(self.profile(records, encoded), own=np.arange(len(records)))
        self._records_with_term = self._invert_rare_terms()

        readable_rows = defaultdict(list)
        for row in np.flatnonzero(self.profiles.vector_weights).tolist():
            readable_rows[records[row].part].append(row)
        self.searches: dict[str, VectorSearch] = {}
        for part, rows in readable_rows.items():
            self.searches[part] = VectorSearch(encoded.vectors, exact, device, rows)
        self._has_parts = any(record.part for record in records)
        self._neighbourhoods = np.full(len(records), np.nan)

    def _rarity(self, terms: np.ndarray) -> np.ndarray:
        """Weigh terms by their inverse frequency. It is squared, so that boilerplate counts for very little."""
        return np.square(inverse_frequencies(self._term_frequencies[terms], self._size, np.float32))

    def _tfidf(self, counts: csr_array) -> csr_array:
        """Weigh each field's terms, and add the fields up, each at a fixed length."""
        total = csr_array((counts.shape[0], BUCKETS), dtype=np.float32)
        if not counts.shape[0]:
            return total
        for field, columns in enumerate(_field_columns(counts)):
            own = counts[:, columns.start : columns.stop]
            total += tfidf(own, self._rarity(own.indices)) * np.float32(LATER_FIELD_WEIGHT if field else 1)
        return csr_array(normalize(total))

    def _rare_terms(self, weights: csr_array) -> csr_array:
        rare = weights.copy()
        rare.data *= self._term_frequencies[rare.indices] <= RARE_TERM
        rare.eliminate_zeros()
        return rare

    def _invert_rare_terms(self) -> csr_array:
        """Make the matrix with a row for each rare term, and in it the term's weight in each record."""
        by_record = vstack([self._rare_terms(chunk) for chunk in _chunks(self.profiles.tfidf)], "csr")
        return by_record.T.tocsr()

    def profile(self, records: Sequence[Record], encoded: Encoded) -> Profiles:
        """Prepare records for comparing them with the archive's."""
        lengths = np.array([sum(map(len, record.fields)) for record in records], np.float32)
        weights = VECTOR_WEIGHT / np.sqrt(1 + lengths / WEIGHT_CHARACTERS) * encoded.vectors.any(1)
        terms = _stacked(map(self._tfidf, _chunks(encoded.counts)), encoded.counts.nnz)
        parts = np.array([record.part for record in records], object)
        codes = encoded.counts[:, :BUCKETS]
        return Profiles(encoded.vectors, weights, terms, codes, parts, own=np.full(len(records), -1))

    def _similarities(self, queries: Profiles, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        own = self.profiles
        cosine = np.einsum("pd,pd->p", queries.vectors[first], own.vectors[second]).clip(max=1)
        lexical = _row_products(queries.tfidf[first], own.tfidf[second])
        first_weights, second_weights = queries.vector_weights[first], own.vector_weights[second]
        weight = (first_weights + second_weights) / 2 * (first_weights * second_weights > 0)
        above_unrelated = (cosine - self.unrelated_cosine) / (1 - self.unrelated_cosine)
        return {"cosine": cosine, "lexical": lexical, "similarity": weight * above_unrelated + (1 - weight) * lexical}

    def _code_signals(self, queries: Profiles, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        ours, theirs = queries.codes[first], self.profiles.codes[second]
        shared = ours.multiply(theirs).tocsr()
        fewer = np.minimum(np.diff(ours.indptr), np.diff(theirs.indptr))
        conflict = (fewer - np.diff(shared.indptr)) / fewer.clip(min=1)
        shared.data *= (self._code_frequencies[shared.indices] <= RARE_CODE) & may_identify(shared.indices)
        return {"conflict": conflict.astype(np.float32), "shared_code": shared.sum(1) > 0}

    def signals(self, queries: Profiles, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        """Measure pairs of a query and a record of the archive.

        Returns:
            For each pair, the `cosine` of its vectors, the `lexical` cosine, their blend as `similarity`, the
            `conflict`, which is the fraction of codes that differ on the side with fewer, and whether there is a
            `shared_code` that hardly any other record has.
        """
        blocks = []
        for start in range(0, max(1, len(first)), PAIR_BLOCK):
            block = first[start : start + PAIR_BLOCK], second[start : start + PAIR_BLOCK]
            blocks.append(self._similarities(queries, *block) | self._code_signals(queries, *block))
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def _by_vectors(self, queries: Profiles, rows: np.ndarray, count: int) -> list[np.ndarray]:
        rows_by_part = defaultdict(list)
        for row in rows[queries.vector_weights[rows] > 0]:
            rows_by_part[queries.parts[row]].append(row)
        found = []
        for part, own_rows in rows_by_part.items():
            if part in self.searches:
                _, indices = self.searches[part].search(queries.vectors[own_rows], count)
                pairs = np.stack([np.repeat(own_rows, indices.shape[1]), indices.ravel()])
                found.append(pairs[:, indices.ravel() >= 0])
        return found

    def _by_terms(self, queries: Profiles, rows: np.ndarray, count: int) -> np.ndarray:
        overlaps = (self._rare_terms(queries.tfidf[rows]) @ self._records_with_term).tocoo()
        first, second, values = rows[overlaps.row], overlaps.col, overlaps.data
        if self._has_parts or queries.parts[rows].any():
            same_part = queries.parts[first] == self.profiles.parts[second]
            first, second, values = first[same_part], second[same_part], values[same_part]
        best = _best_of_each(first, values, count)
        return np.stack([first[best], second[best]])

    def _nearest(self, queries: Profiles, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the `count` most similar records for each of the queries `rows`, as pairs with their similarities."""
        wanted = count + int((queries.own[rows] >= 0).any())  # such a query finds itself
        found = [*self._by_vectors(queries, rows, wanted), self._by_terms(queries, rows, wanted)]
        first, second = unique_pairs(*np.hstack(found))
        is_other = queries.own[first] != second
        first, second = first[is_other], second[is_other]
        similarity = self._similarities(queries, first, second)["similarity"]
        best = _best_of_each(first, similarity, count)
        return first[best], second[best], similarity[best]

    def nearest(self, queries: Profiles, rows: np.ndarray, count: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Retrieve `count` candidates for each of the queries `rows`, in ascending order.

        Returns:
            The candidates as the columns `first` and `second`, and each query's neighbourhood.
        """
        pairs, neighbourhoods = [np.empty((2, 0), int)], [np.empty(0)]
        for start in range(0, len(rows), QUERY_BLOCK):
            block = rows[start : start + QUERY_BLOCK]
            first, second, similarity = self._nearest(queries, block, max(count, NEIGHBOURHOOD))
            near = _best_of_each(first, similarity, NEIGHBOURHOOD)
            sums = np.bincount(np.searchsorted(block, first[near]), similarity[near], minlength=len(block))
            neighbourhoods.append(sums / NEIGHBOURHOOD)
            pairs.append(np.stack([first, second])[:, _best_of_each(first, similarity, count)])
        if queries is self.profiles:
            self._neighbourhoods[rows] = np.concatenate(neighbourhoods)
        return pd.DataFrame(np.hstack(pairs).T, columns=["first", "second"]), np.concatenate(neighbourhoods)

    def neighbourhoods(self, rows: np.ndarray) -> np.ndarray:
        """Return the mean similarity of some of the archive's records to their nearest others."""
        unknown = np.unique(rows[np.isnan(self._neighbourhoods[rows])])
        if len(unknown):
            self.nearest(self.profiles, unknown, NEIGHBOURHOOD)
        return self._neighbourhoods[rows]


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Make one number of each pair of rows. NumPy sorts and searches those far faster than it does pairs."""
    return first.astype(np.int64) * MOST_RECORDS + second


def unique_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort pairs of rows, and drop repeated ones."""
    keys = np.unique(pair_keys(first, second))
    return keys // MOST_RECORDS, keys % MOST_RECORDS
