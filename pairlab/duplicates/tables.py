"""Lay out what mining has found as tables: the input with its groups, the pairs, and the pairs to review."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args, get_type_hints

import numpy as np
import pandas as pd

from pairlab.duplicates.deciding import REASONS
from pairlab.duplicates.finding import Found
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.listing import NEAR_MISS, list_pairs
from pairlab.duplicates.records import Record
from pairlab.duplicates.sheets import EARLIER, REVIEW_COLUMNS
from pairlab.duplicates.verdicts import LONGEST_TEXT, Review
from pairlab.inference.answers import DIGITS


class PairRow(NamedTuple):
    """A row of the pairs file."""

    row_1: int
    row_2: int
    text_1: str
    text_2: str
    cosine: float | None
    score: float | None
    duplicate: bool
    decided_by: str
    id_1: str
    id_2: str
    rank: int
    reason: str


class GroupCells(NamedTuple):
    """What a row gets when a table is compared with itself. The defaults are for a row without duplicates."""

    group: int | None = None
    group_size: int | None = None
    group_confidence: float | None = None
    representative: bool = True


class MatchCells(NamedTuple):
    """What a row gets when a table is compared with an archive. The defaults are for a row without a match."""

    group: int | None = None
    match_row: int | None = None
    match_text: str | None = None
    match_id: str | None = None
    match_score: float | None = None


def _columns(record: type) -> dict[str, type]:
    """Name a record's fields with their types, leaving out that a cell may be None."""
    return {name: next(iter(get_args(kind)), kind) for name, kind in get_type_hints(record).items()}


PAIR_COLUMNS = _columns(PairRow)


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(value, DIGITS)


def _reason(decided_by: str, duplicate: bool, shared_code: bool) -> str:
    if not duplicate:
        return REASONS[decided_by].rejected
    if shared_code and decided_by == "score":
        return "alike, and they share a rare code"
    return REASONS[decided_by].accepted


def pair_rows(found: Found, pairs: pd.DataFrame) -> Iterator[PairRow]:
    """Yield the row for each pair from `list_pairs`."""
    for pair in pairs.itertuples():
        first, second = found.queries.all[pair.row_1], found.archive.all[pair.row_2]
        yield PairRow(
            row_1=first.number,
            row_2=second.number,
            text_1=first.text[:LONGEST_TEXT],
            text_2=second.text[:LONGEST_TEXT],
            cosine=_rounded(pair.cosine),
            score=_rounded(pair.score),
            duplicate=pair.duplicate,
            decided_by=pair.decided_by,
            id_1=first.id,
            id_2=second.id,
            rank=pair.rank,
            reason=_reason(pair.decided_by, pair.duplicate, pair.shared_code),
        )


def pair_frame(found: Found, top_k: int | None) -> pd.DataFrame:
    """Return the content of the pairs file as a DataFrame."""
    frame = pd.DataFrame(list(pair_rows(found, list_pairs(found, top_k))), columns=list(PAIR_COLUMNS))
    frame["score"] = frame["score"].astype(float)
    frame["duplicate"] = frame["duplicate"].astype(bool)
    return frame


def added_columns(found: Found) -> dict[str, type]:
    """Return the columns that the input's rows get."""
    return _columns(GroupCells if found.is_within else MatchCells)


def _group_cells(found: Found) -> list[GroupCells]:
    cells = [GroupCells()] * len(found.queries.all)
    for number, group in enumerate(found.groups, 1):
        for row in group.rows:
            cells[row] = GroupCells(number, len(group.rows), round(group.confidence, 3), row == group.representative)
    return cells


def _match_cells(found: Found) -> list[MatchCells]:
    cells = [MatchCells()] * len(found.queries.all)
    best = list_pairs(found, top_k=1)
    numbers: dict[int, int] = {}
    for pair in best[best["duplicate"]].itertuples():
        match = found.archive.all[pair.row_2]
        number = numbers.setdefault(pair.row_2, len(numbers) + 1)
        cells[pair.row_1] = MatchCells(number, match.number, match.text[:LONGEST_TEXT], match.id, _rounded(pair.score))
    return cells


def group_values(found: Found) -> Sequence[GroupCells | MatchCells]:
    """Return each input row's cells in the `added_columns`."""
    return _group_cells(found) if found.is_within else _match_cells(found)


def review_columns(review: Review) -> dict[str, type]:
    """Return the columns of the next review sheet: after a first round, also those that a person has added."""
    carried = [name for cells in review.carried.values() for name in cells]
    return {**REVIEW_COLUMNS, **dict.fromkeys(sorted(carried, key=lambda name: name == EARLIER), str)}


def _most_doubtful(found: Found, count: int, review: Review) -> list[Link]:
    """Choose the rows whose verdicts would teach most: the pairs nearest to the threshold, with no record twice."""
    pairs = found.pairs[~found.pairs["decided_by"].isin(["exact", "verdict"])]
    doubt = pairs["margin"].abs()
    if found.decider.band is None:  # what a veto has decided is as doubtful as its score
        doubt = np.minimum(doubt, (pairs["score"] - found.decider.settings.min_score).abs() + NEAR_MISS)
    nearest = pairs.loc[doubt.nsmallest(20 * count).index]  # more than enough, although many repeat a record
    firsts, seconds = nearest["first"].to_numpy(), nearest["second"].to_numpy()
    asked: list[Link] = []
    shown: set[Record] = set()
    for first, second in zip(found.queries.first_rows[firsts], found.matched_rows(firsts, seconds), strict=True):
        records = found.queries.all[first], found.archive.all[second]
        is_carried = (first, second) in review.carried or (found.is_within and (second, first) in review.carried)
        if len(asked) < count and shown.isdisjoint(records) and not is_carried:
            shown.update(records)
            asked.append((first, second))
    return asked


def review_rows(found: Found, count: int, review: Review) -> list[list[str | None]]:
    """List `count` pairs to ask about, and then the earlier verdicts and notes, so that one sheet holds all."""
    columns = review_columns(review)
    rows = []
    for pair in [*_most_doubtful(found, count, review), *review.carried]:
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


def summarise(found: Found, values: Sequence[GroupCells | MatchCells], archive_name: str | None) -> str:
    """Say how many duplicates were found, what decided them, and which limits cut the results."""
    sizes = Counter(cells.group for cells in values if cells.group is not None)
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
            parts = [f"{count:,} by {name}" for name, count in counts.most_common()]
            lines.append(f"{title}: {', '.join(parts)}.")
    if found.decider.judge and found.decider.band:
        lines.append(f"The model judged cosines from {found.decider.band.low:.3f} to {found.decider.band.high:.3f}.")
    lines += found.decider.notes
    lines += [f"Cap: {cap}" for cap in found.decider.caps] or ["No cap cut the results."]
    return "\n".join(lines)
