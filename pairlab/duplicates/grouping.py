"""Join records into groups by average linkage, so that a chain of links does not join records that are unalike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Link = tuple[int, int]
Margins = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of any pairs; a duplicate's is at least 0

MOST_COMPARED = 12  # records of each group


def spread_sample(group: Sequence[int]) -> Sequence[int]:
    """Take at most `MOST_COMPARED` members, evenly spaced."""
    return group[:: math.ceil(len(group) / MOST_COMPARED)]


def pairs_within(groups: Iterable[Sequence[int]]) -> np.ndarray:
    """List the pairs within each group, in its order: (2, pairs)."""
    links = (link for group in groups for link in combinations(group, 2))
    return np.fromiter(links, np.dtype((int, 2))).T


def small_components(links: np.ndarray) -> list[list[int]]:
    """List the sets of 3 to `MOST_COMPARED` records that `links` connect. Joining them compares most of their pairs."""
    records, places = np.unique(links, return_inverse=True)
    graph = coo_array((np.ones(len(links)), tuple(places.reshape(-1, 2).T)), (len(records), len(records)))
    members = defaultdict(list)
    for record, component in zip(records.tolist(), connected_components(graph, directed=False)[1], strict=True):
        members[component].append(record)
    return [own for own in members.values() if 2 < len(own) <= MOST_COMPARED]


class Groups:
    """Groups that only grow.

    Args:
        margins: Gives the margins of pairs of records.
        forbidden: Pairs that are never in one group.
    """

    def __init__(self, margins: Margins, forbidden: Iterable[Link] = ()) -> None:
        self._margins = margins
        self._group_of: dict[int, list[int]] = {}
        self._refused: set[frozenset[Link]] = set()
        self._opponents: dict[int, set[int]] = defaultdict(set)  # of each group, by its first member
        for first, second in forbidden:
            self._opponents[first].add(second)
            self._opponents[second].add(first)

    def _is_forbidden(self, small: list[int], large: list[int]) -> bool:
        return any(self._group_of.get(opponent) is large for opponent in self._opponents.get(small[0], ()))

    def _are_alike(self, small: list[int], large: list[int]) -> bool:
        if len(large) == 1:
            return True
        first, second = np.array(list(product(spread_sample(small), spread_sample(large)))).T
        return self._margins(first, second).mean() >= 0

    def join(self, link: Link, force: bool = False) -> bool:
        """Merge the groups of two duplicates if their members are duplicates on average, or else by `force`."""
        both = [self._group_of.setdefault(index, [index]) for index in link]
        small, large = sorted(both, key=len)
        attempt = frozenset({(small[0], len(small)), (large[0], len(large))})  # which identifies both as they are now
        if small is large or attempt in self._refused:
            return False
        if not force and (self._is_forbidden(small, large) or not self._are_alike(small, large)):
            self._refused.add(attempt)
            return False
        large.extend(small)
        self._group_of.update(dict.fromkeys(small, large))
        if small[0] in self._opponents:
            self._opponents[large[0]] |= self._opponents.pop(small[0])
        return True

    def all(self) -> list[list[int]]:
        """List the groups of two or more records."""
        return [group for index, group in self._group_of.items() if index == group[0] and len(group) > 1]
