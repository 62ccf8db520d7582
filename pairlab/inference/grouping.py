"""Turn links between texts into groups, without letting a chain of links join texts that are unalike."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

MOST_COMPARED = 16  # texts of each group


def _sample(group: list[int]) -> list[int]:
    return group[:: math.ceil(len(group) / MOST_COMPARED)]


def _mostly_duplicates(
    first: list[int], second: list[int], verdicts: Mapping[tuple[int, int], bool], vectors: np.ndarray, threshold: float
) -> bool:
    """True if over half of the pairs between two groups are duplicates."""
    cosines = (vectors[first] @ vectors[second].T).tolist()
    duplicates = 0
    for row, a in enumerate(first):
        for column, b in enumerate(second):
            duplicates += verdicts.get((min(a, b), max(a, b)), cosines[row][column] >= threshold)
    return 2 * duplicates > len(first) * len(second)


def group_texts(
    links: Iterable[tuple[int, int]], verdicts: Mapping[tuple[int, int], bool], vectors: np.ndarray, threshold: float
) -> list[list[int]]:
    """Follow each link, and merge its two groups if over half of the pairs between them are duplicates.

    Args:
        links: The indices of duplicate pairs, the strongest first.
        verdicts: Whether a pair is a duplicate, keyed by its indices in ascending order.
        vectors: The embedding of each text, of length 1.
        threshold: A pair without a verdict is a duplicate from this cosine on.

    Returns:
        The indices in each group of two or more texts.
    """
    group_of: dict[int, list[int]] = {}
    refused = set()
    for link in links:
        small, large = sorted((group_of.setdefault(index, [index]) for index in link), key=len)
        # Groups only grow, so the first member and the size identify one.
        attempt = frozenset({(small[0], len(small)), (large[0], len(large))})
        if small is large or attempt in refused:
            continue
        if _mostly_duplicates(_sample(small), _sample(large), verdicts, vectors, threshold):
            large.extend(small)
            group_of.update(dict.fromkeys(small, large))
        else:
            refused.add(attempt)
    return [group for index, group in group_of.items() if index == group[0] and len(group) > 1]
