"""Rank the unlabelled rows for `label_next`: groups of unfamiliar rows, doubtful rows, and random ones between."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from sklearn.cluster import AgglomerativeClustering

VARIED_ROWS = 300  # at the top of the ranking; the others are ranked by doubt alone
CANDIDATES = 5000  # the most doubtful rows, from which those are chosen
CLUSTERED_ROWS = 3000
GROUP_DISTANCE = 0.65  # the mean cosine distance within a group of unfamiliar rows
FEWEST_IN_GROUP = 3
UNFAMILIAR_DOUBT = 0.5  # multiplies the doubt of a row that may fit no class, and then cannot be labelled


def doubt(probabilities: np.ndarray, tags: bool) -> np.ndarray:
    """Measure from 0 to 1 how close each row's two likeliest classes are, or how close a tag is to even odds."""
    if tags:
        return 1 - np.abs(2 * probabilities - 1).min(1)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


def labelling_order(doubts: np.ndarray, vectors: np.ndarray) -> Sequence[int]:
    """Order the rows for labelling: doubtful ones first, each as unlike those before it as can be.

    Args:
        doubts: The `doubt` of each row.
        vectors: The centred embedding of each row, of length 1.
    """
    by_doubt = np.argsort(-doubts, kind="stable")
    candidates = by_doubt[:CANDIDATES]
    candidate_vectors = vectors[candidates]
    likeness = np.zeros(len(candidates))  # to the nearest row that is chosen already
    chosen: list[int] = []
    for _ in range(min(VARIED_ROWS, len(candidates))):
        worth = doubts[candidates] * (1 - likeness**2)
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        likeness = np.maximum(likeness, candidate_vectors @ candidate_vectors[chosen[-1]]).clip(max=1)
    return list(dict.fromkeys([*candidates[chosen].tolist(), *by_doubt.tolist()]))


def typical_row(vectors: np.ndarray, members: np.ndarray) -> int:
    """Choose the one of some rows that is nearest to their mean."""
    return int(members[(vectors[members] @ vectors[members].mean(0)).argmax()])


def group_leaders(vectors: np.ndarray, rows: np.ndarray) -> list[int]:
    """Cluster some rows, and list the most typical of each group, the largest group first."""
    if len(rows) < FEWEST_IN_GROUP:
        return []
    rows = np.random.default_rng(0).permutation(rows)[:CLUSTERED_ROWS]
    clustering = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=GROUP_DISTANCE
    )
    groups = clustering.fit_predict(1 - vectors[rows] @ vectors[rows].T)
    sizes = np.bincount(groups)
    large = [group for group in np.argsort(-sizes, kind="stable") if sizes[group] >= FEWEST_IN_GROUP]
    return [typical_row(vectors, rows[groups == group]) for group in large]


def in_turns(first: Sequence[int], second: Sequence[int]) -> list[int]:
    """Take rows from two lists in turn, each row once."""
    turns = (row for pair in zip_longest(first, second) for row in pair)
    return list(dict.fromkeys(row for row in turns if row is not None))


def ranks(count: int, telling: Sequence[int], drawn: Sequence[int], last: Sequence[int]) -> np.ndarray:
    """Give each of `count` rows its rank from 1, or 0 if it is in none of the lists.

    Args:
        count: The number of rows.
        telling: The rows whose labels would teach most, the best first.
        drawn: The audit rows, in their order. They take every second rank.
        last: The rows that the user has passed over, and which go to the end.
    """
    is_drawn = set(drawn)
    order = list(dict.fromkeys([*in_turns([row for row in telling if row not in is_drawn], drawn), *last]))
    found = np.zeros(count, int)
    found[order] = np.arange(1, len(order) + 1)
    return found
