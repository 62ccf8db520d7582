"""Choose the pairs to list, and rank them.

This works on arrays: for a single query to an index, a DataFrame's overhead would be most of the time.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pairlab.duplicates.finding import Found
from pairlab.duplicates.signals import places_among_equals

Columns = dict[str, np.ndarray]

NEAR_SCORE = 0.3  # a rejected pair is listed if its score is this close to the threshold
NEAR_COSINE = 0.1  # or its cosine, where that decides
RANKED_RECORDS = 50_000  # at once


def _take(pairs: Columns, chosen: np.ndarray) -> Columns:
    return {name: values[chosen] for name, values in pairs.items()}


def _concatenate(parts: list[Columns]) -> Columns:
    """Join the columns that the first part has."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _shown_pairs(found: Found) -> Columns:
    """Return the pairs, each with its place among the candidates and a `closeness` that orders the rejected ones."""
    pairs = {name: column.to_numpy() for name, column in found.pairs.items()}
    signals = found.decider.candidates.signals
    closeness = (
        signals["cosine"] if found.decider.band else found.decider.matcher.closeness(signals, found.decider.lesson)
    )
    return pairs | {"candidate": np.arange(len(closeness)), "closeness": closeness}


def _ranked(found: Found) -> Iterator[Columns]:
    """List each distinct record's pairs, with the likeliest duplicate first. Ranks count its own copies too.

    They come for a block of records at a time, since most are never shown.
    """
    shown = _shown_pairs(found)
    sides = [shown]
    copies = np.zeros(len(found.queries), int)
    if found.is_within:
        sides.append(shown | {"first": shown["second"], "second": shown["first"]})
        copies = np.array([len(rows) - 1 for rows in found.queries.rows], int)
    for start in range(0, max(1, len(found.queries)), RANKED_RECORDS):
        end = start + RANKED_RECORDS
        pairs = _concatenate([_take(side, (start <= side["first"]) & (side["first"] < end)) for side in sides])
        # An accepted pair goes before the others, and one that a person has rejected goes last.
        standing = np.where(pairs["duplicate"], -1 - pairs["margin"], pairs["decided_by"] == "verdict")
        pairs = _take(pairs, np.lexsort((-pairs["closeness"], standing, pairs["first"])))
        first = pairs["first"]
        yield pairs | {"rank": 1 + copies[first] + places_among_equals(first)}


def _worth_listing(pairs: Columns, top_k: int | None, near: float) -> Columns:
    if top_k:
        return _take(pairs, pairs["rank"] <= top_k)
    is_overruled = (pairs["decided_by"] != "score") & (pairs["decided_by"] != "cosine")
    return _take(pairs, (pairs["margin"] > -near) | is_overruled)


def _for_each_row(pairs: Columns, rows: list[list[int]], column: str) -> Columns:
    """Repeat each pair for each of its `rows`, which go into a new column."""
    places = np.repeat(np.arange(len(rows)), np.array([len(own) for own in rows], int))
    return _take(pairs, places) | {column: np.array([row for own in rows for row in own], int)}


def _with_matched_copies(found: Found, pairs: Columns, top_k: int) -> Columns:
    """Give each exact copy of a second record a rank of its own, as far as `top_k` goes."""
    links = zip(pairs["first"].tolist(), pairs["second"].tolist(), strict=True)
    pairs = pairs | {"best rank": pairs["rank"] - places_among_equals(pairs["first"])}
    pairs = _for_each_row(pairs, [found.copies_to_match(query, key, top_k) for query, key in links], "row_2")
    pairs["rank"] = pairs.pop("best rank") + places_among_equals(pairs["first"])
    return _take(pairs, pairs["rank"] <= top_k)


def _with_rows(found: Found, pairs: Columns, top_k: int | None) -> Columns:
    """Name the records by their rows. Within a table and without `top_k` a pair stands once, and else for each copy."""
    if top_k:
        pairs = _with_matched_copies(found, pairs, top_k)
    else:
        pairs = pairs | {"row_2": found.matched_rows(pairs["first"], pairs["second"])}
    if found.is_within and not top_k:
        pairs["row_1"] = found.queries.first_rows[pairs["first"]]
        return _take(pairs, pairs["row_1"] < pairs["row_2"])
    return _for_each_row(pairs, [found.queries.rows[index] for index in pairs["first"].tolist()], "row_1")


def _ranked_copies(rows: list[int], top_k: int | None) -> list[tuple[int, int, int]]:
    """List a row, a copy and its rank: for all copies of the first row, or with `top_k` for a few of each row."""
    if not top_k:
        return [(rows[0], other, rank) for rank, other in enumerate(rows[1:], 1)]
    listed = []
    for row in rows:
        others = [other for other in rows[: top_k + 1] if other != row]
        for rank, other in enumerate(others[:top_k], 1):
            listed.append((row, other, rank))
    return listed


def _copy_pairs(found: Found, top_k: int | None) -> Columns:
    """List the exact copies within a table."""
    listed = []
    if found.is_within:
        for rows in found.queries.rows:
            listed += _ranked_copies(rows, top_k)
    row_1, row_2, rank = np.array(sorted(listed), int).reshape(-1, 3).T
    same_for_all = {
        "cosine": 1.0,
        "score": 1.0 if found.decider.band is None else np.nan,
        "duplicate": True,
        "decided_by": "exact",
        "candidate": -1,
        "margin": 2.0,
    }
    constants = {name: np.full(len(listed), value) for name, value in same_for_all.items()}
    return {"row_1": row_1, "row_2": row_2, "rank": rank, **constants}


def list_pairs(found: Found, top_k: int | None) -> pd.DataFrame:
    """List pairs by their rows, from 0.

    With `top_k`, these are each row's likeliest duplicates, row by row. Without it, they are the duplicates, the surest
    first, and then the pairs that were nearly accepted.
    """
    near = NEAR_COSINE if found.decider.band else min(NEAR_SCORE, found.decider.settings.min_score * 2 * NEAR_SCORE)
    blocks = [_with_rows(found, _worth_listing(block, top_k, near), top_k) for block in _ranked(found)]
    pairs = _concatenate([_copy_pairs(found, top_k), *blocks])
    if top_k:
        order = np.lexsort((pairs["rank"], pairs["row_1"]))
    else:
        order = np.lexsort((-pairs["cosine"], -pairs["score"], -pairs["margin"]))
    return pd.DataFrame(_take(pairs, order))
