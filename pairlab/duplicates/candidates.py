"""Choose the pairs to decide: near neighbours and exact copies, but never a row with its own record in an index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from pairlab.duplicates.archive import Archive
from pairlab.duplicates.profiles import Profiles
from pairlab.duplicates.records import DistinctRecords

WIDER = 4  # times as many neighbours, each time that a row may match too few of them
MANY_TEXTS = 30_000
PLAUSIBLE = 0.5  # the similarity of prose below which the matcher accepts next to nothing


@dataclass
class Exclusions:
    """The rows of an archive that some queries must not match.

    Attributes:
        own: For a query's row, the archive's rows that are that record. Such a query is not merged with its copies.
        order: When each of the archive's rows was stored. If given, such a query matches only rows before its own, so
            that of two duplicates that are added together, one is left unmarked.
    """

    own: dict[int, set[int]] = field(default_factory=dict)
    order: Sequence[tuple[int, int]] | None = None

    def allowed(self, row: int, others: Iterable[int], most: int = 1) -> list[int]:
        """Return the first few of the archive's rows `others` that the query's `row` may match."""
        own = self.own.get(row, set())
        allowed = (other for other in others if other not in own)
        if own and (order := self.order):
            stored_at = max(order[other] for other in own)
            allowed = (other for other in allowed if order[other] < stored_at)
        return list(islice(allowed, most))


def _allowed(links: np.ndarray, queries: DistinctRecords, keys: DistinctRecords, exclusions: Exclusions) -> np.ndarray:
    """Keep the links in which the query may match at least one copy of the record."""
    if not exclusions.own:
        return links
    allowed = np.zeros(len(links), bool)
    for place, (first, second) in enumerate(links.tolist()):
        allowed[place] = bool(exclusions.allowed(queries.rows[first][0], keys.rows[second]))
    return links[allowed]


def candidate_links(
    queries: DistinctRecords,
    profiles: Profiles,
    keys: DistinctRecords,
    archive: Archive,
    exclusions: Exclusions,
    count: int,
    fewest: int,
    only_plausible: bool,
) -> np.ndarray:
    """Retrieve `count` neighbours of each query, and more where the `exclusions` leave less than the `fewest`.

    With `only_plausible`, a large table of prose keeps few neighbours that the matcher could never accept. Records of
    several fields keep them all: from those, the matcher learns how often fields agree by chance.

    Returns:
        The links, as the numbers of a distinct query and of a distinct key.
    """
    rows = np.arange(len(queries))
    if queries is keys:
        is_prose = [column.field.kind for column in profiles.columns] == ["prose"]
        is_thinned = only_plausible and is_prose and len(rows) > MANY_TEXTS
        return archive.nearest(profiles, rows, count, PLAUSIBLE if is_thinned else -np.inf)

    copies = np.array([keys.index_of_key.get(record.key, -1) for record in queries.records], int)
    is_stored = np.array([row in exclusions.own for row in queries.first_rows.tolist()], bool)
    profiles = replace(profiles, own=np.where(is_stored, copies, -1))
    candidates = archive.nearest(profiles, rows, count)
    exact = np.column_stack([rows, copies])[copies >= 0]  # an approximate search could miss even these
    found = [_allowed(links, queries, keys, exclusions) for links in (exact, candidates)]
    rows = rows[is_stored]
    while count < len(keys):
        retrieved = np.bincount(candidates[:, 0], minlength=len(queries))[rows]
        kept = np.bincount(found[-1][:, 0], minlength=len(queries))[rows]
        rows = rows[(kept < fewest) & (retrieved >= count)]
        if not len(rows):
            break
        count *= WIDER
        candidates = archive.nearest(profiles, rows, count)
        found.append(_allowed(candidates, queries, keys, exclusions))
    return np.vstack(found)
