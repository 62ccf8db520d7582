"""Lay out what mining has found as tables: the input with its groups, and the pairs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args, get_type_hints

import numpy as np
import pandas as pd

from pairlab.duplicates.deciding import REASONS
from pairlab.duplicates.finding import Found
from pairlab.duplicates.fitting import take
from pairlab.duplicates.listing import list_pairs
from pairlab.duplicates.verdicts import LONGEST_TEXT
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
    evidence: str | None


class GroupCells(NamedTuple):
    """What a row gets when a table is compared with itself. The defaults are for a row without duplicates."""

    group: int | None = None
    group_size: int | None = None
    group_confidence: float | None = None
    representative: bool = True
    canonical_id: str | None = None


class MatchCells(NamedTuple):
    """What a row gets when a table is compared with an archive. The defaults are for a row without a match."""

    group: int | None = None
    match_row: int | None = None
    match_text: str | None = None
    match_id: str | None = None
    match_score: float | None = None
    canonical_id: str | None = None


def _columns(record: type) -> dict[str, type]:
    """Name a record's fields with their types, leaving out that a cell may be None."""
    return {name: next(iter(get_args(kind)), kind) for name, kind in get_type_hints(record).items()}


PAIR_COLUMNS = _columns(PairRow)


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(value, DIGITS)


def _reason(decided_by: str, duplicate: bool, shared_code: bool, in_one_group: bool) -> str:
    if not duplicate:
        return REASONS[decided_by].rejected
    if not in_one_group:
        return "alike, but in no group together, since one is unlike the other's group"
    if shared_code and decided_by == "score":
        return "alike, and they share a rare code"
    return REASONS[decided_by].accepted


def evidence_of(found: Found, places: np.ndarray) -> Iterator[dict[str, float]]:
    """Yield what each field added to the log odds of the candidates at some `places`, where the matcher has decided.

    Exact copies within a table, whose place is -1, have no evidence.
    """
    decider = found.decider
    is_scored = (places >= 0) & (decider.band is None)
    added = decider.matcher.contributions(take(decider.candidates.signals, places[is_scored]), decider.lesson)
    start = added.pop("start")
    rows = zip(*added.values(), start, strict=True)
    for scored in is_scored.tolist():
        evidence = dict(zip([*added, "start"], map(float, next(rows)), strict=True)) if scored else {}
        yield {source: value for source, value in evidence.items() if value or source != "contradiction"}


def pair_rows(found: Found, pairs: pd.DataFrame) -> Iterator[PairRow]:
    """Yield the row for each pair from `list_pairs`."""
    places = pairs["candidate"].to_numpy()
    group_of = found.group_of_row
    shared_codes = found.decider.candidates.signals["shared code"]
    for pair, evidence in zip(pairs.itertuples(), evidence_of(found, places), strict=True):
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
            reason=_reason(
                pair.decided_by,
                pair.duplicate,
                pair.candidate >= 0 and shared_codes[pair.candidate] > 0.5,
                not found.is_within or group_of.get(pair.row_1, -1) == group_of.get(pair.row_2),
            ),
            evidence="; ".join(f"{source} {value:+z.1f}" for source, value in evidence.items()) or None,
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
    records = found.queries.all
    cells = [GroupCells(canonical_id=record.id) for record in records]
    for number, group in enumerate(found.groups, 1):
        shared = (number, len(group.rows), round(group.confidence, 3))
        for row in group.rows:
            cells[row] = GroupCells(*shared, row == group.representative, records[group.representative].id)
    return cells


def _match_cells(found: Found) -> list[MatchCells]:
    cells = [MatchCells(canonical_id=record.id) for record in found.queries.all]
    best = list_pairs(found, top_k=1)
    numbers: dict[int, int] = {}
    for pair in best[best["duplicate"]].itertuples():
        match = found.archive.all[pair.row_2]
        number = numbers.setdefault(pair.row_2, len(numbers) + 1)
        cells[pair.row_1] = MatchCells(
            number, match.number, match.text[:LONGEST_TEXT], match.id, _rounded(pair.score), canonical_id=match.id
        )
    return cells


def group_values(found: Found) -> Sequence[GroupCells | MatchCells]:
    """Return each input row's cells in the `added_columns`."""
    return _group_cells(found) if found.is_within else _match_cells(found)


def summarise(found: Found, values: Sequence[GroupCells | MatchCells], archive_name: str | None) -> str:
    """Say how many duplicates were found, what decided them, and which limits cut the results."""
    sizes = Counter(cells.group for cells in values if cells.group is not None)
    outcome = f"are in {len(sizes):,} groups" if found.is_within else f"have a duplicate in {archive_name}"
    largest = max(sizes.values(), default=0)
    if largest > 1:
        outcome += f"; the largest group has {largest:,}" if found.is_within else f"; up to {largest:,} have the same"
    lines = [f"{sizes.total():,} of {len(values):,} rows {outcome}."]

    if found.decider.band is None:
        fields = sorted(
            (field for field in found.decider.matcher.fields if len(field.places) == 1),
            key=lambda field: field.places[0],
        )
        lines.append(f"Compared: {', '.join(f'{name} ({kind})' for name, kind, _ in fields)}.")

    decided_by = found.pairs["decided_by"]
    accepted = Counter(decided_by[found.pairs["duplicate"]])
    if found.is_within:
        accepted["exact"] += sum(len(rows) - 1 for rows in found.queries.rows)
    rejected = Counter(decided_by[~found.pairs["duplicate"] & ~decided_by.isin(["score", "cosine"])])
    for title, counts in (("Pairs accepted", +accepted), ("Pairs overruled", rejected)):
        if counts:
            parts = [f"{count:,} by {name}" for name, count in counts.most_common()]
            lines.append(f"{title}: {', '.join(parts)}.")
    if found.decider.models.judge and found.decider.band:
        lines.append(f"The model judged cosines from {found.decider.band.low:.3f} to {found.decider.band.high:.3f}.")
    lines += found.decider.notes
    lines += [f"Cap: {cap}" for cap in found.decider.caps] or ["No cap cut the results."]
    return "\n".join(lines)
