"""From links between texts to groups, so that a chain of links does not join texts that are unlike."""

from collections.abc import Iterable, Mapping

import numpy as np

MOST_COMPARED = 16  # texts of each group


def group_texts(
    links: Iterable[tuple[int, int]], verdicts: Mapping[tuple[int, int], bool], vectors: np.ndarray, threshold: float
) -> list[list[int]]:
    """Follow `links`, the strongest first, and join two groups if over half of the pairs between them are duplicates.

    A pair that has no verdict, keyed by its places in rising order, is a duplicate if its cosine reaches `threshold`.
    """
    group_of: dict[int, list[int]] = {}
    refused = set()
    for one, other in links:
        groups = [group_of.setdefault(place, [place]) for place in (one, other)]
        small, large = sorted(groups, key=len)
        attempt = frozenset((group[0], len(group)) for group in groups)
        if small is large or attempt in refused:
            continue
        first, second = (group[:: -(-len(group) // MOST_COMPARED)] for group in (small, large))
        votes = [
            verdicts.get((min(a, b), max(a, b)), cosine >= threshold)
            for a, cosines in zip(first, (vectors[first] @ vectors[second].T).tolist(), strict=True)
            for b, cosine in zip(second, cosines, strict=True)
        ]
        if 2 * sum(votes) > len(votes):
            large.extend(small)
            group_of.update(dict.fromkeys(small, large))
        else:
            refused.add(attempt)
    return [group for place, group in group_of.items() if place == group[0] and len(group) > 1]
