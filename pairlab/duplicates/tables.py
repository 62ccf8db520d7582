"""Lay out what mining has found as tables: the input with its groups, the pairs, and the pairs to review."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pairlab.duplicates.deciding import REASONS
from pairlab.duplicates.finding import Found
from pairlab.duplicates.records import Record
from pairlab.duplicates.verdicts import Verdict
from pairlab.inference.tables import DIGITS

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
REVIEW_COLUMNS = {"id_1": str, "id_2": str, "text_1": str, "text_2": str, "verdict": str}
NEAR_MISS = 0.1  # a rejected pair is listed if it is this close to the threshold
LONGEST_TEXT = 32_000  # that fits a sheet's cell
RANKED_RECORDS = 50_000  # at once
LISTED = ["first", "second", "cosine", "score", "duplicate", "decided_by", "shared_code", "margin"]


def _shown_pairs(found: Found) -> pd.DataFrame:
    """Return the pairs with the score to show: the pair model's, or the default one as verdicts have corrected it."""
    pairs, decider = found.pairs, found.decider
    score = pairs["model_score"]
    if decider.band is None:
        is_scored = pairs["decided_by"].isin(["score", "numbers"])
        score = (pairs["margin"] + decider.settings.min_score).clip(0, 1).where(is_scored, pairs["score"])
    return pairs.assign(score=score)[[*LISTED, "closeness"]]


def _ranked(found: Found) -> Iterator[pd.DataFrame]:
    """List each distinct record's pairs, with the likeliest duplicate first. Ranks count its own copies too.

    They come for a block of records at a time, since most are never shown.
    """
    sides = [_shown_pairs(found)]
    copies = np.zeros(len(found.queries), int)
    if found.is_within:
        sides.append(sides[0].rename(columns={"first": "second", "second": "first"}))
        copies += [len(rows) - 1 for rows in found.queries.rows] or 0
    for start in range(0, max(1, len(found.queries)), RANKED_RECORDS):
        in_block = [side[side["first"].between(start, start + RANKED_RECORDS - 1)] for side in sides]
        pairs = pd.concat(in_block, ignore_index=True)
        # An accepted pair goes before the others, and one that a person has rejected goes last.
        standing = np.where(pairs["duplicate"], -1 - pairs["margin"], pairs["decided_by"] == "verdict")
        pairs = pairs.iloc[np.lexsort((-pairs["closeness"], standing, pairs["first"]))]
        yield pairs.assign(rank=pairs.groupby("first").cumcount() + 1 + copies[pairs["first"]])


def _worth_listing(pairs: pd.DataFrame, top_k: int | None) -> pd.DataFrame:
    if top_k:
        return pairs[pairs["rank"] <= top_k]
    return pairs[(pairs["margin"] > -NEAR_MISS) | ~pairs["decided_by"].isin(["score", "cosine"])]


def _copy_pairs(found: Found, top_k: int | None) -> pd.DataFrame:
    """List the exact copies within a table: each beside the first of them, or with `top_k` each row's first few."""
    listed = []
    for rows in found.queries.rows if found.is_within else ():
        for row in rows if top_k else rows[:1]:
            others = [other for other in rows[: top_k + 1 if top_k else None] if other != row][:top_k]
            listed += [(row, other, rank) for rank, other in enumerate(others, 1)]
    pairs = pd.DataFrame(np.array(sorted(listed), int).reshape(-1, 3), columns=["row_1", "row_2", "rank"])
    score = 1.0 if found.decider.band is None else np.nan
    return pairs.assign(cosine=1.0, score=score, duplicate=True, decided_by="exact", shared_code=False, margin=2.0)


def list_pairs(found: Found, top_k: int | None) -> pd.DataFrame:
    """List pairs by their rows, from 0.

    With `top_k`, these are each row's likeliest duplicates, row by row. Without it, they are the duplicates, the surest
    first, and then the pairs that were nearly accepted.
    """
    pairs = pd.concat([_worth_listing(block, top_k) for block in _ranked(found)], ignore_index=True)
    first_rows = found.archive.first_rows
    pairs = pairs.assign(row_2=first_rows[pairs["second"]])
    if found.is_within and not top_k:
        pairs = pairs.assign(row_1=first_rows[pairs["first"]])
        pairs = pairs[pairs["row_1"] < pairs["row_2"]]
    else:
        pairs = pairs.assign(
            row_1=pd.Series([found.queries.rows[index] for index in pairs["first"]], pairs.index, object)
        )
        pairs = pairs.explode("row_1").astype({"row_1": int})
    pairs = pd.concat([_copy_pairs(found, top_k), pairs.astype({"decided_by": str})], ignore_index=True)
    if top_k:
        return pairs.sort_values(["row_1", "rank"])
    return pairs.sort_values(["margin", "score", "cosine"], ascending=False, kind="stable")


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
            *(pair.row_1 + 1, pair.row_2 + 1, first.text[:LONGEST_TEXT], second.text[:LONGEST_TEXT]),
            *(_rounded(pair.cosine), _rounded(pair.score), pair.duplicate, pair.decided_by),
            *(first.id, second.id, pair.rank, reason),
        ]


def pair_frame(found: Found, top_k: int | None) -> pd.DataFrame:
    """Return the content of the pairs file as a DataFrame."""
    frame = pd.DataFrame(list(pair_rows(found, list_pairs(found, top_k))), columns=list(PAIR_COLUMNS))
    return frame.astype({"score": float, "duplicate": bool})


def group_values(found: Found) -> list[list[Any]]:
    """Return the `GROUP_COLUMNS` of each input row, or against an archive its `MATCH_COLUMNS`."""
    width = len(GROUP_COLUMNS if found.is_within else MATCH_COLUMNS)
    values: list[list[Any]] = [[None] * width] * len(found.queries.all)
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
        values[pair.row_1] = [number, pair.row_2 + 1, match.text[:LONGEST_TEXT], match.id, _rounded(pair.score)]
    return values


def _review_row(first: Record, second: Record, verdict: str | None) -> list[Any]:
    return [first.id, second.id, first.text[:LONGEST_TEXT], second.text[:LONGEST_TEXT], verdict]


def review_rows(found: Found, count: int, verdicts: Sequence[Verdict]) -> list[list[Any]]:
    """Choose the pairs whose verdicts would teach most: the nearest to the threshold, with no record twice.

    The earlier `verdicts` follow them, so that one sheet holds all.
    """
    pairs = found.pairs[~found.pairs["decided_by"].isin(["exact", "verdict"])]
    doubt = pairs["margin"].abs()
    if found.decider.band is None:  # what a veto has decided is as doubtful as its score
        doubt = np.minimum(doubt, (pairs["score"] - found.decider.settings.min_score).abs() + NEAR_MISS)
    rows: list[list[Any]] = []
    shown: set[Record] = set()
    for first, second in pairs.loc[doubt.nsmallest(20 * count).index, ["first", "second"]].to_numpy():
        records = found.queries.records[first], found.archive.records[second]
        if len(rows) < count and shown.isdisjoint(records):
            shown.update(records)
            rows.append(_review_row(*records, None))
    for first, second, same in verdicts:
        rows.append(_review_row(found.queries.all[first], found.archive.all[second], "yes" if same else "no"))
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
    for title, counts in (("Accepted", +accepted), ("Alike, but rejected", rejected)):
        if counts:
            lines.append(f"{title}: {', '.join(f'{count:,} by {name}' for name, count in counts.most_common())}.")
    if found.decider.judge and found.decider.band:
        lines.append(f"The model judged cosines from {found.decider.band.low:.3f} to {found.decider.band.high:.3f}.")
    lines += found.decider.notes
    lines += [f"Cap: {cap}" for cap in found.decider.caps] or ["No cap cut the results."]
    return "\n".join(lines)
