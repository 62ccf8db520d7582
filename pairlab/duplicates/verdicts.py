"""Read a person's verdicts on pairs, and check that they can all hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from data_utils.columns import require_column
from data_utils.errors import DataError
from data_utils.formats.cells import content_of
from data_utils.formats.tables import read_table
from data_utils.labels import label_key
from modeling.words import split_words
from pairlab.duplicates.records import Record

YES = {"yes", "y", "1", "duplicate", "same", "是", "对"}
NO = {"no", "n", "0", "not duplicate", "different", "否", "不是"}
UNDECIDED = {"", "?", "unsure", "maybe", "skip"}
COMPARED_WORDS = 8  # to tell that a row number still means the same row


class Verdict(NamedTuple):
    """Whether the rows `first` and `second` are the `same`."""

    first: int
    second: int
    same: bool


def _find_row(rows: dict[str, int], records: Sequence[Record], identifier: str, text: str, where: str) -> int:
    """Find a record by its id. If that is only a row number, the sheet's text must still be that row's."""
    row = rows.get(identifier, rows.get(identifier.removeprefix("'"), rows.get(identifier.removesuffix(".0"))))
    if row is None or not records[row].title:
        raise DataError(f"{where}: no row with a text has the id {identifier!r}. Correct it, or empty its verdict.")
    is_row_number = records[row].id == str(row + 1)
    if is_row_number and text and split_words(text)[:COMPARED_WORDS] != split_words(records[row].text)[:COMPARED_WORDS]:
        raise DataError(
            f"{where}: row {identifier} has another text now. Give your rows a column of ids, so that verdicts "
            "outlast changes to the file."
        )
    return row


def read_verdicts(file: Any, queries: Sequence[Record], archive: Sequence[Record]) -> list[Verdict]:
    """Read the columns `id_1`, `id_2` and `verdict`. The first id is one of `queries`, the second of `archive`."""
    table = read_table(file)
    for name in ("id_1", "id_2", "verdict"):
        require_column(table, name, "--verdicts_file")
    sides = [(records, {record.id: row for row, record in enumerate(records)}) for records in (queries, archive)]
    verdicts = []
    for line, cells in table.records:
        own = {
            name.strip().casefold(): content_of(cell).strip() for name, cell in zip(table.columns, cells, strict=True)
        }
        where, answer = f"{table.source}, line {line}", label_key(own["verdict"])
        if answer in UNDECIDED:
            continue
        if answer not in YES | NO:
            raise DataError(f"{where}: the verdict {own['verdict']!r} is neither yes nor no.")
        first, second = (
            _find_row(rows, records, own[f"id_{side}"], own.get(f"text_{side}", ""), where)
            for side, (records, rows) in enumerate(sides, 1)
        )
        verdicts.append(Verdict(first, second, answer in YES))
    verdicts = list(dict.fromkeys(verdicts))
    _refuse_conflicts(verdicts, queries, archive, table.source)
    return verdicts


def _refuse_conflicts(
    verdicts: Sequence[Verdict], queries: Sequence[Record], archive: Sequence[Record], source: str
) -> None:
    """Refuse a "no" between two rows that a chain of "yes" joins, and name that chain."""
    if queries is not archive:  # matches form no chains
        given = set(verdicts)
        opposed = [one for one in verdicts if one._replace(same=not one.same) in given]
        if opposed:
            pair = f"{queries[opposed[0].first].id} and {archive[opposed[0].second].id}"
            raise DataError(f"{source} says both yes and no to {pair}. Change one of these verdicts.")
        return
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
        raise DataError(f"{source} has verdicts that conflict: {'; '.join(conflicts[:10])}. Change one of each.")


def has_verdicts(path: Path) -> bool:
    """True if someone has written into the column `verdict` of a review sheet."""
    table = read_table(path)
    column = table.columns.index("verdict")
    return any(cells[column].strip() for _, cells in table.records)
