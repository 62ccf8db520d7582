"""Measure the candidate pairs of a job beside their rivals, and fit the matcher to them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from data_utils.languages import common_language
from pairlab.duplicates.archive import Archive, pair_keys
from pairlab.duplicates.fields import find_fields
from pairlab.duplicates.fitting import fit_matcher
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.profiles import Profiles
from pairlab.duplicates.records import Record
from pairlab.duplicates.sibling_signals import narrower_choices
from pairlab.duplicates.signals import best_two, compare, lead

# Who competes for a record of the archive: the records of the `table` itself, the other `queries`, or `nobody`. The
# last is for an index, whose answer to a row must not depend on the rows that are asked with it.
Rivalry = Literal["table", "queries", "nobody"]


def unfitted_matcher(names: Sequence[str], records: Sequence[Record]) -> Matcher:
    """Find the fields and the language of some records, whose columns have these `names`."""
    texts = [record.text for record in records]
    length = float(median(map(len, texts))) if texts else 0.0
    return Matcher(find_fields(names, records), common_language(texts) == "en", len(records), length)


class Candidates:
    """The pairs that may be duplicates, in ascending order.

    Attributes:
        first: The query of each pair.
        second: Its record of the archive.
        signals: Those of each pair.
    """

    def __init__(
        self,
        queries: Profiles,
        archive: Archive,
        first: np.ndarray,
        second: np.ndarray,
        rivalry: Rivalry,
        compare_numbers: bool,
    ) -> None:
        self.queries, self.archive, self.first, self.second = queries, archive, first, second
        self._compare_numbers = compare_numbers
        self._rivalry = rivalry
        signals = self._compare(first, second)
        self._sides = {"table": [np.concatenate([first, second])], "queries": [first, second], "nobody": [first]}[
            rivalry
        ]
        self._best = []
        for rows in self._sides:
            size = max(len(queries.own), len(archive.profiles.own)) if rivalry != "nobody" else len(queries.own)
            self._best.append(best_two(rows, np.resize(signals["likeness"], len(rows)), size))
        self.signals = self._with_leads(signals, first, second)

    def _compare(self, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        archive = self.archive
        ours, theirs = self.queries, archive.profiles
        signals = compare(ours, theirs, first, second, archive.unrelated_cosine, self._compare_numbers)
        titles, pairs = (ours.columns[0], theirs.columns[0]), np.stack([first, second])
        signals["one word"][narrower_choices(*titles, pairs, signals["contained"], self._candidates_of)] = 1
        return signals

    @cached_property
    def _graph(self) -> csr_array:
        """Each query's candidates, as its row. Within one table, a pair is in the rows of both its records."""
        shape = len(self.queries.own), len(self.archive.profiles.own)
        graph = csr_array((np.ones(len(self.first), bool), (self.first, self.second)), shape)
        return graph + graph.T if self._rivalry == "table" else graph

    def _candidates_of(self, query: int) -> Iterator[int]:
        start, end = self._graph.indptr[query : query + 2]
        yield from self._graph.indices[start:end].tolist()

    def _with_leads(
        self, signals: dict[str, np.ndarray], first: np.ndarray, second: np.ndarray
    ) -> dict[str, np.ndarray]:
        ours = lead(self._best[0][first], signals["likeness"])
        theirs = ours if self._rivalry == "nobody" else lead(self._best[-1][second], signals["likeness"])
        is_same = signals.pop("repunctuated") > 0  # a rival can only be one more copy
        ours[is_same] = theirs[is_same] = 1
        leads = {"smaller lead": np.minimum(ours, theirs), "larger lead": np.maximum(ours, theirs)}
        return signals | leads | {"contradiction": np.zeros(len(first), np.float32)}

    def places(self, links: Sequence[Link]) -> np.ndarray:
        """Find some of these pairs."""
        if not links:
            return np.zeros(0, int)
        return np.searchsorted(pair_keys(self.first, self.second), pair_keys(*np.array(links).T))

    def measure(self, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        """Return the signals of any other pairs."""
        return self._with_leads(self._compare(first, second), first, second)

    def fit(self, start: Matcher) -> Matcher:
        """Fit a matcher to these pairs, without labels."""
        return fit_matcher(start, self.signals, self._sides)
