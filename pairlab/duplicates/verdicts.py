"""Find the records that a person's verdicts are about, and check that the verdicts can all hold."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from data_utils.errors import DataError
from data_utils.rows import copy_key
from pairlab.duplicates.kept import KeptVerdict, Learnt, Name, NameFinder, implied, locate, sheet_name
from pairlab.duplicates.records import IdKind, Record
from pairlab.duplicates.sheets import EARLIER, Line, Mention, Sheet, standing_lines

LONGEST_TEXT = 32_000  # that fits a sheet's cell


class Verdict(NamedTuple):
    """Whether the rows `first` and `second` are the `same`."""

    first: int
    second: int
    same: bool


@dataclass
class Review:
    """All that has been typed into the review sheets.

    Attributes:
        verdicts: Those that hold, also from an index.
        new: Those of them that stand in a sheet.
        new_sources: The sheet of each of those.
        implied: Each "no" that follows from them.
        kept: The index's verdicts that hold, also on records that are not here.
        replaced: The index's verdicts that a sheet repeats, changes or erases.
        overruled: Those of them that are changed or erased, and come from a sheet beside another output.
        carried: For each pair of rows, the cells that the next sheet repeats: its verdict and its notes.
        sources: The sheets that the verdicts are from.
    """

    verdicts: list[Verdict] = field(default_factory=list)
    new: list[Verdict] = field(default_factory=list)
    new_sources: list[str] = field(default_factory=list)
    implied: list[Verdict] = field(default_factory=list)
    kept: list[KeptVerdict] = field(default_factory=list)
    replaced: list[KeptVerdict] = field(default_factory=list)
    overruled: list[KeptVerdict] = field(default_factory=list)
    carried: dict[tuple[int, int], dict[str, str]] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)


def _text_key(text: str) -> str:
    """Fold what a spreadsheet may change in a text that it saves again."""
    return copy_key(text[:LONGEST_TEXT]).lstrip("' ")


class RowFinder:
    """Finds the rows that sheets name, after the rows may have been sorted, renumbered or edited."""

    def __init__(self, records: Sequence[Record], id_kind: IdKind) -> None:
        self.records = records
        self.id_kind = id_kind
        self.trusts_ids = id_kind in ("named", "found")
        self._or_name_ids = ", or name the ids with --id_column if they last" if id_kind == "counter" else ""
        self.names = NameFinder(records, id_kind)
        self._found: dict[Mention, int] = {}
        self._taken: set[int] = set()

    def _rows_by(self, key: Callable[[Record], str]) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, record in enumerate(self.records):
            if record.title:
                rows.setdefault(key(record), []).append(row)
        return rows

    @cached_property
    def _rows_by_id(self) -> dict[str, list[int]]:
        return self._rows_by(lambda record: record.id)

    @cached_property
    def _rows_by_text(self) -> dict[str, list[int]]:
        return self._rows_by(lambda record: _text_key(record.text))

    def key(self, mention: Mention) -> str:
        """Return what stays the same for a record from one sheet to the next."""
        text = _text_key(mention.text)
        if self.trusts_ids and mention.id not in self._rows_by_id and text in self._rows_by_text:
            return self.records[self._rows_by_text[text][0]].id  # a spreadsheet has respelt the id, as 007 to 7
        if self.trusts_ids and mention.id:
            return mention.id
        return text or mention.id

    def _by_id_alone(self, mention: Mention, with_id: list[int], is_ours: bool) -> int:
        if not with_id:
            raise LookupError(f"no row with a text has the id {mention.id!r}. Correct it")
        if len(with_id) > 1:
            raise LookupError(f"{len(with_id)} rows have the id {mention.id!r}. Give its text in text_1 or text_2")
        if is_ours and (self.id_kind == "counter" or not self.records[with_id[0]].has_id):
            raise LookupError(f"row {mention.id} has no text, and rows may have moved. Put it back{self._or_name_ids}")
        return with_id[0]

    def _locate(self, mention: Mention, is_ours: bool) -> int:
        with_id = self._rows_by_id.get(mention.id) or self._rows_by_id.get(mention.id.removeprefix("'"), [])
        if not mention.text:
            return self._by_id_alone(mention, with_id, is_ours)
        text = _text_key(mention.text)
        rows = [row for row in with_id if _text_key(self.records[row].text) == text]
        if rows and self.trusts_ids:
            return rows[0]
        with_text = self._rows_by_text.get(text, [])
        if self.trusts_ids and with_id:
            if not with_text:  # the record has been edited
                return self._by_id_alone(mention, with_id, is_ours)
            other = self.records[with_text[0]].id
            raise LookupError(f"the text given for {mention.id!r} is that of {other!r}. Correct the id or the text")
        if not with_text:
            raise LookupError(
                f"no row has the text given for {mention.id!r} now. Put its present text there{self._or_name_ids}"
            )
        if not rows and len({self.records[row].part for row in with_text}) > 1:
            raise LookupError(f"rows of several parts have the text given for {mention.id!r}. Correct the id")
        # Rows that were two in the sheet stay two, although their texts are the same.
        candidates = [*rows, *with_text]
        return next((row for row in candidates if row not in self._taken), candidates[0])

    def find(self, mention: Mention, line: Line) -> int:
        """Return the row of one of a line's records, or refuse the line."""
        if mention not in self._found:
            try:
                self._found[mention] = self._locate(mention, line.is_ours)
            except LookupError as problem:
                raise DataError(
                    f"{line.where}: {problem}, or empty its verdict. If the sheet is for other rows, move it away."
                ) from None
            self._taken.add(self._found[mention])
        return self._found[mention]


def _drop_overruled(
    standing: dict[tuple[int, int], Line], learnt: Learnt, queries: RowFinder, archive: RowFinder
) -> None:
    """Drop the lines whose verdict an index has had, and has since been told otherwise."""
    for verdict in learnt.overruled:
        rows = locate(verdict, queries.names, archive.names)
        if rows in standing and (standing[rows].same, sheet_name(standing[rows].source)) == (
            verdict.same,
            verdict.source,
        ):
            del standing[rows]


def _add_kept(
    review: Review, learnt: Learnt, finders: tuple[RowFinder, RowFinder], erased: set[tuple[int, int]], read: set[str]
) -> None:
    """Add an index's verdicts, but not on the pairs for which a sheet that is `read` has another or has `erased` it."""
    in_sheets = {(first, second): same for first, second, same in review.new}
    for verdict in learnt.verdicts:
        rows = locate(verdict, finders[0].names, finders[1].names)
        if rows in in_sheets or rows in erased:
            review.replaced.append(verdict)
            if in_sheets.get(rows) != verdict.same and verdict.source not in {"", *read}:
                review.overruled.append(verdict._replace(signals={}))
            continue
        review.kept.append(verdict)
        if rows:
            review.verdicts.append(Verdict(*rows, verdict.same))
    if review.kept:
        review.sources.append("the index")


def _add_implied(review: Review, queries: RowFinder, archive: RowFinder) -> None:
    """Keep a row from matching the duplicates of a record that it is not. Within one table, grouping sees to that."""
    named = [
        KeptVerdict(Name.of(queries.records[first]), Name.of(archive.records[second]), same, {}, "")
        for first, second, same in review.new
    ]
    judged = {(first, second) for first, second, _ in review.verdicts}
    rows = {locate(verdict, queries.names, archive.names) for verdict in implied([*named, *review.kept])}
    review.implied = sorted(Verdict(*pair, False) for pair in rows - judged if pair)


def _refuse_second_matches(review: Review, queries: RowFinder, archive: RowFinder) -> None:
    pairs = [(first, second) for first, second, same in review.verdicts if same]
    for side, finder in enumerate((queries, archive)):
        for row, count in Counter(pair[side] for pair in pairs).most_common(1):
            if count > 1:
                named = [
                    f"{queries.records[a].id} and {archive.records[b].id}" for a, b in pairs if (a, b)[side] == row
                ]
                raise DataError(
                    f"{count} verdicts say yes to {finder.records[row].id}, which --one_to_one matches only once: "
                    f"{'; '.join(named)}, in {' and '.join(review.sources)}. Erase all but one, or drop the flag."
                )


def read_review(
    sheets: Sequence[Sheet],
    queries: RowFinder,
    archive: RowFinder,
    learnt: Learnt | None = None,
    one_to_one: bool = False,
) -> Review:
    """Gather the verdicts and notes of all sheets, and the verdicts that an index has `learnt`.

    A line's first record is in `queries`, and its second in `archive`.
    """

    def key(line: Line) -> Hashable:
        first, second = queries.key(line.pair[0]), archive.key(line.pair[1])
        return frozenset({first, second}) if queries is archive else (first, second)

    def rows(line: Line) -> tuple[int, int]:
        first, second = queries.find(line.pair[0], line), archive.find(line.pair[1], line)
        return (second, first) if queries is archive and second < first else (first, second)

    standing: dict[tuple[int, int], Line] = {}
    for line in standing_lines(sheets, key):
        other = standing.setdefault(rows(line), line)
        if other.same != line.same:
            raise DataError(f"{other.where} and {line.where} say both yes and no to one pair. Change one of them.")
    learnt = learnt or Learnt()
    _drop_overruled(standing, learnt, queries, archive)
    new = [Verdict(*pair, bool(line.same)) for pair, line in standing.items()]
    review = Review(list(new), new, [line.source for line in standing.values()])
    used = {line.where for line in standing.values()}
    review.sources = [sheet.source for sheet in sheets if any(line.where in used for line in sheet.lines)]

    erased = set()
    for sheet in sheets:
        for line in sheet.lines:
            with suppress(DataError):  # a note on a row that is gone stays in its own sheet
                if notes := _notes(line):
                    _add_notes(review.carried.setdefault(rows(line), {}), notes)
                if line.same is None and line.earlier is not None:
                    erased.add(rows(line))
    _add_kept(review, learnt, (queries, archive), erased, {sheet_name(sheet.source) for sheet in sheets})
    if queries is archive:
        _refuse_conflicts(review.verdicts, queries.records, " and ".join(review.sources))
    else:
        _add_implied(review, queries, archive)
    if one_to_one:
        _refuse_second_matches(review, queries, archive)

    for first, second, same in review.verdicts:
        answer = "yes" if same else "no"
        review.carried.setdefault((first, second), {}).update({"verdict": answer, EARLIER: f"was {answer}"})
    return review


def _notes(line: Line) -> dict[str, str]:
    """Return what is typed in a line apart from yes or no. That includes a verdict such as "unsure"."""
    return {name: cell for name, cell in line.typed.items() if name != "verdict" or line.same is None}


def _add_notes(carried: dict[str, str], notes: dict[str, str]) -> None:
    """Add a later sheet's notes. One that does not repeat the earlier note is put after it."""
    for name, note in notes.items():
        before = carried.get(name, "")
        if name == "verdict" or before in note:
            carried[name] = note
        elif note not in before:
            carried[name] = f"{before} | {note}"


def _refuse_conflicts(verdicts: Sequence[Verdict], queries: Sequence[Record], source: str) -> None:
    """Refuse a "no" between two rows that a chain of "yes" joins, and name that chain."""
    joined = [one for one in verdicts if one.same]
    places = ([one.first for one in joined], [one.second for one in joined])
    links = coo_array(([1] * len(joined), places), (len(queries), len(queries))).tocsr()
    _, component = connected_components(links, directed=False)
    conflicts = []
    for first, second, same in verdicts:
        if same or component[first] != component[second]:
            continue
        _, previous = breadth_first_order(links, second, directed=False)
        chain = [first]
        while chain[-1] != second:
            chain.append(previous[chain[-1]])
        ids = [queries[row].id for row in chain]
        conflicts.append(f"no to {ids[0]} and {ids[-1]}, but yes along {' - '.join(ids)}")
    if conflicts:
        raise DataError(f"Verdicts in {source} conflict: {'; '.join(conflicts[:10])}. Change one of each.")
