"""What saves time and memory in a large file leaves its groups as they are."""

import numpy as np
import pytest

import pairlab
from pairlab.duplicates import candidates, comparing, encoding, mining, profiles, retrieval
from pairlab.duplicates.archive import _among_best
from pairlab.duplicates.compact import CompactVectors
from pairlab.duplicates.grouping import pairs_within, small_components
from pairlab.inference.members import unit
from tests.helpers import sample_rows

TEXTS = [row[side] for row in sample_rows("pairs_test.csv") for side in ("sentence1", "sentence2")]
WITH_COPIES = [*TEXTS, *(f"{text} Thanks" for text in TEXTS[:20:2])]


def test_compact_vectors_keep_their_cosines_and_an_unreadable_one_stays_zero():
    vectors = unit(np.random.default_rng(0).normal(size=(200, 384))).astype("f")
    vectors[7] = 0
    compact = CompactVectors(*vectors.shape)
    compact[:50], compact[50:] = vectors[:50], vectors[50:]
    assert np.abs(compact[:] @ compact[:].T - vectors @ vectors.T).mean() < 0.001
    assert compact[np.array([[3, 9]])] == pytest.approx(vectors[None, [3, 9]], abs=0.002)
    assert np.flatnonzero(~compact.any(1)).tolist() == [7]


def test_the_best_overlaps_of_each_query_are_kept_with_their_ties():
    first, overlaps = np.array([0, 0, 0, 0, 2, 3, 3, 3]), np.array([0.1, 0.9, 0.5, 0.5, 0.2, 1.0, 0.3, 0.4])
    assert np.flatnonzero(~_among_best(first, overlaps, 2)).tolist() == [0, 6]


def test_the_pairs_of_small_components_are_measured_ahead():
    chain = [(record, record + 1) for record in range(20, 40)]
    components = small_components(np.array([(5, 9), (1, 2), (3, 9), *chain]))
    assert pairs_within(components).T.tolist() == [[3, 5], [3, 9], [5, 9]]


@pytest.mark.parametrize("exact_search", [True, False])
def test_blocks_and_compact_vectors_change_no_group(flags, monkeypatch, exact_search):
    expected = pairlab.mine(WITH_COPIES, **flags)["canonical_id"]
    assert expected.nunique() < len(WITH_COPIES)
    monkeypatch.setattr(mining, "MOST_FULL_VECTORS", 0)
    monkeypatch.setattr(encoding, "ENCODED_AT_ONCE", 25)
    monkeypatch.setattr(profiles, "WEIGHED_RECORDS", 7)
    monkeypatch.setattr(retrieval, "MOST_EXACT", 0)
    assert list(pairlab.mine(WITH_COPIES, exact_search=exact_search, **flags)["canonical_id"]) == list(expected)


def test_only_prose_loses_hopeless_neighbours_and_not_where_the_user_asks_for_them(flags, monkeypatch):
    measured = []
    compare = comparing.compare

    def counting(ours, theirs, first, *rest):
        measured.append(len(first))
        return compare(ours, theirs, first, *rest)

    def mine(rows, **more):
        """Return the groups, and the number of candidates."""
        measured.clear()
        return list(pairlab.mine(rows, **flags | more)["canonical_id"]), measured[0]

    monkeypatch.setattr(comparing, "compare", counting)
    groups, count = mine(WITH_COPIES)
    records = {"title": WITH_COPIES, "body": WITH_COPIES}
    of_records = mine(records, text_columns=list(records))
    monkeypatch.setattr(candidates, "MANY_TEXTS", 0)
    thinned_groups, thinned_count = mine(WITH_COPIES)
    assert thinned_groups == groups
    assert thinned_count < count
    assert mine(WITH_COPIES, top_k=5)[1] == count
    assert mine(WITH_COPIES, threshold=0.99)[1] == count
    assert mine(records, text_columns=list(records)) == of_records
