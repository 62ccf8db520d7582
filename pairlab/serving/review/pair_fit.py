"""Keep what the page needs of one run of mining, and show two records with what their fields have added."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pairlab.duplicates import tables
from pairlab.duplicates.asking import pairs_to_ask
from pairlab.duplicates.deciding import REASONS
from pairlab.duplicates.finding import Found
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.listing import list_pairs
from pairlab.duplicates.page_marks import Piece, marked_fields
from pairlab.duplicates.records import Record
from pairlab.duplicates.verdicts import LONGEST_TEXT, Review
from pairlab.serving.review.work import PREVIEW, Field

ASKED = 100  # pairs in the queue. Each refit fills it again.


def key_of(pair: Link) -> str:
    return f"{pair[0]}-{pair[1]}"


def preview(record: Record) -> str:
    text = f"{record.id}: {' · '.join(filter(str.strip, record.fields))}"
    return " ".join(text[:PREVIEW].split())


def _in_turns(pieces: Sequence[Piece]) -> list[str]:
    """Join a text's pieces so that every second one is marked."""
    joined = [""]
    for marked, run in groupby(pieces, lambda piece: piece.marked):
        text = "".join(piece.text for piece in run)
        if marked:
            joined += [text, ""]
        else:
            joined[-1] += text
    return joined


class PairFit:
    """What mining has found. A pair is two rows, within one table the lower first.

    Attributes:
        found: All of it.
        asked: The keys of the pairs whose verdicts would teach most.
        grouped: For each row of a group or with a match, the key of its pair with the representative or the match.
            It maps to the group's heading and the row's record.
        outcome: How many rows have duplicates, in a sentence.
    """

    def __init__(self, found: Found, review: Review, archive_name: str | None) -> None:
        self.found = found
        self._indices = found.queries.index_of_row(), found.archive.index_of_row()
        self.asked = [key_of(self._ordered(pair)) for pair in pairs_to_ask(found, ASKED, review)]
        self.grouped = self._groups() if found.is_within else self._matches()
        self.outcome = tables.summarise(found, tables.group_values(found), archive_name).splitlines()[0]

    def _ordered(self, pair: Link) -> Link:
        return (min(pair), max(pair)) if self.found.is_within else pair

    def _groups(self) -> dict[str, tuple[str, Record]]:
        records, grouped = self.found.queries.all, {}
        for group in sorted(self.found.groups, key=lambda group: group.confidence):
            heading = preview(records[group.representative])
            for row in group.rows:
                if row != group.representative:
                    grouped[key_of(self._ordered((row, group.representative)))] = heading, records[row]
        return grouped

    def _matches(self) -> dict[str, tuple[str, Record]]:
        best = list_pairs(self.found, top_k=1)
        grouped = {}
        for pair in best[best["duplicate"]].sort_values("score", kind="stable").itertuples():
            first, second = self.records((pair.row_1, pair.row_2))
            grouped[key_of((pair.row_1, pair.row_2))] = preview(second), first
        return grouped

    def pair(self, key: str) -> Link | None:
        """Return the rows that a key names, if they can be compared."""
        try:
            first, second = map(int, key.split("-"))
        except ValueError:
            return None
        is_known = first in self._indices[0] and second in self._indices[1]
        return (first, second) if is_known and (first < second or not self.found.is_within) else None

    def records(self, pair: Link) -> tuple[Record, Record]:
        return self.found.queries.all[pair[0]], self.found.archive.all[pair[1]]

    def _explain(self, pair: Link) -> tuple[str, dict[str, float]]:
        """Say what has decided a pair, and what each field has added to its log odds."""
        first, second = self._ordered((self._indices[0][pair[0]], self._indices[1][pair[1]]))
        if self.found.is_within and first == second:
            return REASONS["exact"].accepted, {}
        pairs = self.found.pairs
        places = np.flatnonzero((pairs["first"].to_numpy() == first) & (pairs["second"].to_numpy() == second))
        if not len(places):
            return "not compared with each other, but with others of their group", {}
        decided = pairs.iloc[places[0]]
        reasons = REASONS[decided["decided_by"]]
        reason = reasons.accepted if decided["duplicate"] else reasons.rejected
        score = "" if np.isnan(decided["score"]) else f"score {decided['score']:.2f}: "
        return score + reason, next(tables.evidence_of(self.found, places))

    def compare(self, pair: Link, names: Sequence[str]) -> tuple[list[Field], list[str]]:
        """Return the fields of two records, and notes on what else has counted."""
        reason, evidence = self._explain(pair)
        first, second = self.records(pair)
        fields = []
        marked = marked_fields([first, second], self.found.decider.matcher.fields, LONGEST_TEXT)
        for name, pieces in zip(names, marked, strict=True):
            ours, theirs = map(_in_turns, pieces)
            fields.append(Field(name, ours, theirs, f"{evidence.pop(name):+.1f}" if name in evidence else ""))
        others = ", ".join(f"{source} {value:+.1f}" for source, value in evidence.items())
        return fields, [reason, others] if others else [reason]
