"""Find the records of an archive that are most like some queries, by vectors and by rare terms."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from pairlab.duplicates.profiles import Profiles
from pairlab.duplicates.retrieval import VectorSearch
from pairlab.duplicates.signals import places_among_equals, similarities

RARE_TERM = 100  # the most records that have a term by which they are retrieved
CHUNK = 20_000  # records
QUERY_BLOCK = 2000
RIVALS = 2  # neighbours that a record keeps however unlike it they are
MOST_RECORDS = 2**32


def _best_of_each(first: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the `count` highest `values` for each number in `first`."""
    order = np.lexsort((-values, first))
    return order[places_among_equals(first[order]) < count]


def _among_best(first: np.ndarray, overlaps: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` highest overlaps, with their ties, for each number in the ascending `first`.

    Most are not among them, and sorting one number for each is many times as fast as `_best_of_each`.
    """
    keys = 2.0 * first - overlaps  # an overlap is from 0 to 1
    starts = np.searchsorted(first, np.arange(first.max(initial=-1) + 1))
    return keys <= np.sort(keys).take(starts + count - 1, mode="clip")[first]


class Archive:
    """The records that are searched.

    Args:
        profiles: Those of distinct records.
        unrelated_cosine: The encoder's cosine for unrelated texts, which counts as a similarity of 0.
        exact: Never search approximately.
        device: Where to search the vectors.
    """

    def __init__(
        self, profiles: Profiles, unrelated_cosine: float, exact: bool = False, device: str | None = None
    ) -> None:
        self.unrelated_cosine = unrelated_cosine
        self.profiles = profiles
        size = len(profiles.own)
        profiles.own = np.arange(size)
        chunks = [self._rare_terms(profiles.terms[start : start + CHUNK]) for start in range(0, max(1, size), CHUNK)]
        rare = vstack(chunks, "csr")
        # Only the terms that occur get a row, since an index makes a small archive for each query.
        places, terms = pd.factorize(rare.indices)
        self._terms = pd.Index(terms)
        self._records_with_term = csr_array(
            (rare.data, places.astype(np.int32), rare.indptr), (size, len(terms))
        ).T.tocsr()

        readable_rows = defaultdict(list)
        for row in np.flatnonzero(profiles.vector_weights).tolist():
            readable_rows[profiles.parts[row]].append(row)
        self.searches: dict[str, VectorSearch] = {}
        for part, rows in readable_rows.items():
            self.searches[part] = VectorSearch(profiles.vectors, exact, device, rows)
        self._has_parts = bool(profiles.parts.any())

    def _rare_terms(self, weights: csr_array) -> csr_array:
        rare = weights.copy()
        rare.data *= self.profiles.rarity.terms[rare.indices] <= RARE_TERM
        rare.eliminate_zeros()
        return rare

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
        rare = self._rare_terms(queries.terms[rows]).tocoo()
        places = self._terms.get_indexer(rare.col)
        occurs = places >= 0
        owners, places = rare.row[occurs], places[occurs].astype(np.int32)  # wider indices would copy the archive's
        shared = csr_array((rare.data[occurs], (owners, places)), (len(rows), len(self._terms)))
        overlaps = (shared @ self._records_with_term).tocoo()
        first, second, values = overlaps.row, overlaps.col, overlaps.data
        if self._has_parts or queries.parts[rows].any():
            same_part = queries.parts[rows[first]] == self.profiles.parts[second]
            first, second, values = first[same_part], second[same_part], values[same_part]
        high = np.flatnonzero(_among_best(first, values, count))
        high = high[np.argsort(second[high], kind="stable")]  # a tie goes to the earlier record
        best = high[_best_of_each(first[high], values[high], count)]
        return np.stack([rows[first[best]], second[best]])

    def _nearest(self, queries: Profiles, rows: np.ndarray, count: int, least: float) -> np.ndarray:
        wanted = count + int((queries.own[rows] >= 0).any())  # such a query finds itself
        found = [*self._by_vectors(queries, rows, wanted), self._by_terms(queries, rows, wanted)]
        first, second = unique_pairs(*np.hstack(found))
        is_other = queries.own[first] != second
        first, second = first[is_other], second[is_other]
        similarity = similarities(queries, self.profiles, first, second, self.unrelated_cosine)["similarity"]
        best = _best_of_each(first, similarity, count)
        best = best[(similarity[best] >= least) | (places_among_equals(first[best]) < RIVALS)]
        return np.column_stack([first[best], second[best]])

    def nearest(self, queries: Profiles, rows: np.ndarray, count: int, least: float = -np.inf) -> np.ndarray:
        """Retrieve `count` candidates for each of the queries `rows`, as links of a query and a record: (links, 2).

        Beyond a query's nearest `RIVALS`, they have at `least` this similarity.
        """
        links = [np.empty((0, 2), int)]
        for start in range(0, len(rows), QUERY_BLOCK):
            links.append(self._nearest(queries, rows[start : start + QUERY_BLOCK], count, least))
        return np.vstack(links)


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Make one number of each pair of rows. NumPy sorts and searches those far faster than it does pairs."""
    return first.astype(np.int64) * MOST_RECORDS + second


def unique_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort pairs of rows, and drop repeated ones."""
    keys = np.unique(pair_keys(first, second))
    return keys // MOST_RECORDS, keys % MOST_RECORDS
