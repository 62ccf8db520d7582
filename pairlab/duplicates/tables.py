"""Lay out what mining has found as tables: the input with its groups, the pairs, and the pairs to review."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pairlab.duplicates.deciding import REASONS
from pairlab.duplicates.finding import Found
from pairlab.duplicates.listing import NEAR_MISS, list_pairs
from pairlab.duplicates.records import Record
from pairlab.duplicates.sheets import EARLIER, REVIEW_COLUMNS
from pairlab.duplicates.verdicts import LONGEST_TEXT, Review
from pairlab.inference.answers import DIGITS

GROUP_COLUMNS = {"group": int, "group_size": int, "group_confidence": float, "representative": bool}
MATCH_COLUMNS = {"group": int, "match_row": int, "match_text": str, "match_id": str, "match_score": float}
PAIR_COLUMNS = {
    "row_1": int,
    "row_2": int,
    "text_1": str,
    "text_2": str,
    "cosine": float,
    "score": float,
    "duplicate": bool,
    "decided_by": str,
    "id_1": str,
    "id_2": str,
    "rank": int,
    "reason": str,
}


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(value, DIGITS)


def pair_rows(found: Found, pairs: pd.DataFrame) -> Iterator[list[Any]]:
    """Yield the `PAIR_COLUMNS` of each pair from `list_pairs`."""
    for pair in pairs.itertuples():
        first, second = found.queries.all[pair.row_1], found.archive.all[pair.row_2]
        reason = REASONS[pair.decided_by][not pair.duplicate]
        if pair.duplicate and pair.shared_code and pair.decided_by == "score":
            reason = "alike, and they share a rare code"
        yield [
            *(first.number, second.number, first.text[:LONGEST_TEXT], second.text[:LONGEST_TEXT]),
            *(_rounded(pair.cosine), _rounded(pair.score), pair.duplicate, pair.decided_by),
            *(first.id, second.id, pair.rank, reason),
        ]


def pair_frame(found: Found, top_k: int | None) -> pd.DataFrame:
    """Return the content of the pairs file as a DataFrame."""
    frame = pd.DataFrame(list(pair_rows(found, list_pairs(found, top_k))), columns=list(PAIR_COLUMNS))
    frame["score"] = frame["score"].astype(float)
    frame["duplicate"] = frame["duplicate"].astype(bool)
    return frame


def added_columns(found: Found) -> dict[str, type]:
    """Return the columns that the input's rows get."""
    return GROUP_COLUMNS if found.is_within else MATCH_COLUMNS


def group_values(found: Found) -> list[list[Any]]:
    """Return the `GROUP_COLUMNS` of each input row, or against an archive its `MATCH_COLUMNS`."""
    without_duplicate = [None, None, None, True] if found.is_within else [None] * len(MATCH_COLUMNS)
    values: list[list[Any]] = [without_duplicate] * len(found.queries.all)
    if found.is_within:
        for number, group in enumerate(found.groups, 1):
            for row in group.rows:
                values[row] = [number, len(group.rows), round(group.confidence, 3), row == group.representative]
        return values
    best = list_pairs(found, top_k=1)
    numbers: dict[int, int] = {}
    for pair in best[best["duplicate"]].itertuples():
        match = found.archive.all[pair.row_2]
        number = numbers.setdefault(pair.row_2, len(numbers) + 1)
        values[pair.row_1] = [number, match.number, match.text[:LONGEST_TEXT], match.id, _rounded(pair.score)]
    return values


def review_columns(review: Review) -> dict[str, type]:
    """Return the columns of the next review sheet: after a first round, also those that a person has added."""
    carried = [name for cells in review.carried.values() for name in cells]
    return {**REVIEW_COLUMNS, **dict.fromkeys(sorted(carried, key=lambda name: name == EARLIER), str)}


def review_rows(found: Found, count: int, review: Review) -> list[list[Any]]:
    """Choose the pairs whose verdicts would teach most: the nearest to the threshold, with no record twice.

    The earlier verdicts and notes follow them, so that one sheet holds all.
    """
    pairs = found.pairs[~found.pairs["decided_by"].isin(["exact", "verdict"])]
    doubt = pairs["margin"].abs()
    if found.decider.band is None:  # what a veto has decided is as doubtful as its score
        doubt = np.minimum(doubt, (pairs["score"] - found.decider.settings.min_score).abs() + NEAR_MISS)
    firsts, seconds = pairs.loc[doubt.nsmallest(20 * count).index, ["first", "second"]].to_numpy().T
    asked: list[tuple[int, int]] = []
    shown: set[Record] = set()
    for first, second in zip(found.queries.first_rows[firsts], found.matched_rows(firsts, seconds), strict=True):
        records = found.queries.all[first], found.archive.all[second]
        is_carried = (first, second) in review.carried or (found.is_within and (second, first) in review.carried)
        if len(asked) < count and shown.isdisjoint(records) and not is_carried:
            shown.update(records)
            asked.append((first, second))

    columns = review_columns(review)
    rows = []
    for pair in [*asked, *review.carried]:
        one, other = found.queries.all[pair[0]], found.archive.all[pair[1]]
        cells = {
            "id_1": one.id,
            "id_2": other.id,
            "text_1": one.text[:LONGEST_TEXT],
            "text_2": other.text[:LONGEST_TEXT],
        }
        cells |= review.carried.get(pair, {})
        rows.append([cells.get(name) for name in columns])
    return rows


def summarise(found: Found, values: Sequence[Sequence[Any]], archive_name: str | None) -> str:
    """Say how many duplicates were found, what decided them, and which limits cut the results."""
    sizes = Counter(row[0] for row in values if row[0] is not None)
    outcome = f"are in {len(sizes):,} groups" if found.is_within else f"have a duplicate in {archive_name}"
    largest = max(sizes.values(), default=0)
    lines = [f"{sizes.total():,} of {len(values):,} rows {outcome}; the largest group has {largest:,}."]

    decided_by = found.pairs["decided_by"]
    accepted = Counter(decided_by[found.pairs["duplicate"]])
    if found.is_within:
        accepted["exact"] += sum(len(rows) - 1 for rows in found.queries.rows)
    rejected = Counter(decided_by[~found.pairs["duplicate"] & ~decided_by.isin(["score", "cosine"])])
    for title, counts in (("Pairs accepted", +accepted), ("Pairs overruled", rejected)):
        if counts:
            lines.append(f"{title}: {', '.join(f'{count:,} by {name}' for name, count in counts.most_common())}.")
    if found.decider.judge and found.decider.band:
        lines.append(f"The model judged cosines from {found.decider.band.low:.3f} to {found.decider.band.high:.3f}.")
    lines += found.decider.notes
    lines += [f"Cap: {cap}" for cap in found.decider.caps] or ["No cap cut the results."]
    return "\n".join(lines)
