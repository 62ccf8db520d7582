"""The vectors and marks of an index's records in memory, which tell which few records a row must be compared with."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from pairlab.duplicates.archive import RARE_TERM
from pairlab.duplicates.marks import CODES, HEAD, Marks, digest
from pairlab.duplicates.profiles import Profiles, Rarity
from pairlab.duplicates.signals import places_among_equals
from pairlab.duplicates.terms import BUCKETS

SPARE_SLOTS = 1000  # beyond twice the records
SHORT_RUN = 20_000  # postings. Sorting new ones into more would delay a query.
SLOTS = 2**32
TERMS = 2**31  # so that a term and a slot fit one number
FOUND_BY = ("number", "key", "id", "content")
COSINES_AT_ONCE = 20_000_000
# The overlap of rare terms is only estimated here, so more records are taken by it than the search will want.
TERM_MARGIN = 3


class _DigestCounts(Counter[str]):
    """Gives the count of a text of one `kind`, from the `counts` of digests."""

    def __init__(self, counts: Counter[int], kind: str) -> None:
        self._counts, self._kind = counts, kind

    def __missing__(self, text: str) -> int:
        return self._counts[digest(self._kind, text)]


def _joined(arrays: Iterable[bytes], dtype: np.dtype | str) -> np.ndarray:
    return np.frombuffer(b"".join(arrays), dtype)


class _Postings:
    """Finds the slots that have a term. Of a digest that stands for a term, only the lowest 31 bits count.

    A posting is one number, made of a term and a slot. They are kept in a few sorted runs.
    """

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def add(self, terms: np.ndarray, slots: np.ndarray) -> None:
        run = np.bitwise_and(terms, TERMS - 1, dtype=np.int64)
        run *= SLOTS
        run += slots
        if self._runs and len(self._runs[-1]) < SHORT_RUN:
            run = np.concatenate([self._runs.pop(), run])
        run.sort()
        self._runs.append(run)

    def find(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the place in `terms` and the slot of each posting that they have."""
        lowest = np.bitwise_and(terms, TERMS - 1, dtype=np.int64) * SLOTS
        places, postings = [np.empty(0, int)], [np.empty(0, np.int64)]
        for run in self._runs:
            starts, ends = np.searchsorted(run, [lowest, lowest + (SLOTS - 1)])
            owners = np.repeat(np.arange(len(terms)), ends - starts)
            places.append(owners)
            postings.append(run[starts[owners] + places_among_equals(owners)])
        return np.concatenate(places), np.concatenate(postings) % SLOTS


class Catalogue:
    """Each record has a slot, and a change takes new slots. Of exact copies only the earliest is counted and searched.

    Args:
        size: The number of records at first. There are slots for as many again.
        width: That of the vectors.
        fields: The number of fields.

    Attributes:
        rarity: That of the records as they are now. It changes in place.
    """

    def __init__(self, size: int, width: int, fields: int) -> None:
        slots = 2 * size + SPARE_SLOTS  # zeros take no memory until they are written
        self._marks: list[Marks] = []
        self._vectors = np.zeros((slots, width), np.float32)
        self._heads = {name: np.zeros(slots, np.int64) for name in HEAD.names or ()}
        self._lengths = np.zeros(slots, np.int32)  # in terms
        self._is_stored = np.zeros(slots, bool)
        self._is_searched = np.zeros(slots, bool)
        self._is_readable = np.zeros(slots, bool)
        self._postings = _Postings()
        self._head_postings = {name: _Postings() for name in FOUND_BY}
        self._counts: Counter[int] = Counter()
        values: list[Counter[str]] = [_DigestCounts(self._counts, str(place)) for place in range(fields)]
        self.rarity = Rarity(np.zeros(BUCKETS, np.int32), _DigestCounts(self._counts, CODES), values, 0)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._is_stored))

    @property
    def free_slots(self) -> int:
        return len(self._vectors) - len(self._marks)

    def _slots_with(self, name: str, values: Sequence[int] | np.ndarray) -> np.ndarray:
        """Find the stored records that have one of some values in their head."""
        wanted = np.unique(np.asarray(values, np.int64))
        places, slots = self._head_postings[name].find(wanted)
        return slots[(self._heads[name][slots] == wanted[places]) & self._is_stored[slots]]

    def _append(self, records: Iterable[tuple[Marks, bytes]]) -> np.ndarray:
        start = len(self._marks)
        for marks, vector in records:
            self._vectors[len(self._marks)] = np.frombuffer(vector, "<f4")
            self._marks.append(marks)
        new, slots = self._marks[start:], slice(start, len(self._marks))
        heads = _joined((marks.head for marks in new), HEAD)
        for name, column in self._heads.items():
            column[slots] = heads[name]
        self._lengths[slots] = [len(marks.terms) // 4 for marks in new]
        self._is_stored[slots] = True
        self._is_readable[slots] = self._vectors[slots].any(1)
        added = np.arange(start, len(self._marks), dtype=np.int32)
        self._postings.add(_joined((marks.terms for marks in new), "<i4"), np.repeat(added, self._lengths[slots]))
        for name, postings in self._head_postings.items():
            postings.add(heads[name], added)
        return added

    def _set_searched(self, slots: np.ndarray, is_searched: bool) -> None:
        """Begin or cease to search some records, and to count their terms, codes and values."""
        self._is_searched[slots] = is_searched
        own = [self._marks[slot] for slot in slots.tolist()]
        step = 1 if is_searched else -1
        np.add.at(self.rarity.terms, _joined((marks.terms for marks in own), "<i4"), np.int32(step))
        for counted in _joined((marks.counted for marks in own), "<i8").tolist():
            self._counts[counted] += step
        self.rarity.size += step * len(own)

    def change(self, gone: Collection[int], records: Iterable[tuple[Marks, bytes]]) -> None:
        """Drop the records whose numbers are `gone`, and take in the marks and vectors of others."""
        dropped = self._slots_with("number", list(gone))
        self._is_stored[dropped] = False
        keys = self._heads["key"][np.concatenate([dropped, self._append(records)])]
        copies = self._slots_with("key", keys[keys != 0])
        copies = copies[np.lexsort((self._heads["number"][copies], self._heads["revision"][copies]))]
        _, earliest = np.unique(self._heads["key"][copies], return_index=True)
        affected = np.concatenate([dropped, copies])
        self._set_searched(affected[self._is_searched[affected]], False)
        self._set_searched(copies[earliest], True)

    def numbers_with(self, name: str, texts: Iterable[Sequence[str]]) -> list[int]:
        """List the records whose `key`, `id` or `content` is the digest of one of these."""
        return self._heads["number"][self._slots_with(name, [digest(*own) for own in texts])].tolist()

    def with_copies(self, numbers: Collection[int]) -> set[int]:
        """Add their exact copies to some records."""
        keys = self._heads["key"][self._slots_with("number", list(numbers))]
        return {*numbers, *self._heads["number"][self._slots_with("key", keys[keys != 0])].tolist()}

    def _best(self, slots: np.ndarray, values: np.ndarray, count: int) -> list[int]:
        """Return the numbers with the highest values. A tie goes to the lower number, whichever slots they have."""
        if len(values) > count:
            is_high = values >= np.partition(values, -count)[-count]
            slots, values = slots[is_high], values[is_high]
        numbers = self._heads["number"][slots]
        return numbers[np.lexsort((numbers, -values))[:count]].tolist()

    def _cosines(self, vectors: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the cosines of each vector with those of all slots."""
        used = len(self._marks)
        step = max(1, COSINES_AT_ONCE // max(1, used))
        for start in range(0, len(vectors), step):
            yield from vectors[start : start + step] @ self._vectors[:used].T

    def _overlaps(self, queries: Profiles, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the slots that share a rare term with a query, and a measure of how much they share."""
        own = slice(*queries.terms.indptr[row : row + 2])
        is_rare = self.rarity.terms[queries.terms.indices[own]] <= RARE_TERM
        terms, weights = queries.terms.indices[own][is_rare], queries.terms.data[own][is_rare]
        places, postings = self._postings.find(terms)
        slots, owners = np.unique(postings, return_inverse=True)
        shared = np.bincount(owners, (weights * self.rarity.weights(terms))[places], len(slots))
        return slots, shared / np.sqrt(self._lengths[slots])

    def _stored_before(self, revision: int, number: int) -> np.ndarray:
        revisions, numbers = (self._heads[name][: len(self._marks)] for name in ("revision", "number"))
        return (revisions < revision) | ((revisions == revision) & (numbers < number))

    def nearest(self, queries: Profiles, counts: Sequence[int], before: dict[int, tuple[int, int]]) -> set[int]:
        """Return the numbers of the records that are nearest to any query, by vectors or by rare terms.

        Args:
            queries: Profiles with this catalogue's `rarity`.
            counts: How many each query wants.
            before: For some queries, the revision and the number before which a record must have been stored.
        """
        used = len(self._marks)
        found = set()
        for row, cosines in enumerate(self._cosines(queries.vectors[:])):
            is_open = self._is_searched[:used] & (self._heads["part"][:used] == digest(queries.parts[row]))
            if row in before:
                is_open &= self._stored_before(*before[row])
            if queries.vector_weights[row] > 0:
                slots = np.flatnonzero(is_open & self._is_readable[:used])
                found.update(self._best(slots, cosines[slots], counts[row]))
            slots, overlaps = self._overlaps(queries, row)
            found.update(self._best(slots[is_open[slots]], overlaps[is_open[slots]], TERM_MARGIN * counts[row]))
        return found
