"""Find the column into which a user has put labels, among the other columns of a sheet."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from data_utils.columns import holds_marks, quoted
from data_utils.errors import DataError
from data_utils.formats.headers import LABEL_NAMES, name_key
from data_utils.labels import label_key
from pairlab.labelling.rounds import cell_key

Candidates = Mapping[str, Sequence[str]]  # the cells of each column, in the rows that have a text

MOST_WORDS = 3  # in the name of a class that does not repeat


def _says_label(name: str) -> bool:
    return "label" in name_key(name) or "标签" in name


def _has_usual_name(name: str) -> bool:
    return _says_label(name) or name_key(name) in LABEL_NAMES


def _is_mostly_empty(cells: Sequence[str]) -> bool:
    return 2 * cells.count("") >= len(cells)


def _may_be_classes(cells: Sequence[str]) -> bool:
    """True if some value is repeated, as notes and ids are not, or if there are just a few short names."""
    counts = Counter(map(label_key, filter(None, cells)))
    are_names = all(len(key.split()) <= MOST_WORDS and any(map(str.isalpha, key)) for key in counts)
    return counts.total() > len(counts) or (are_names and len(counts) > 1 and _is_mostly_empty(cells))


def _clear_winner(columns: Candidates, candidates: Sequence[str]) -> list[str]:
    """Choose among partly filled columns if only one is named like labels, and it is the one that was just begun."""
    named = [name for name in candidates if _has_usual_name(name)]
    begun = [name for name in candidates if _is_mostly_empty(columns[name])]
    if len(named) == 1 and named[0] in begun and (len(begun) == 1 or _says_label(named[0])):
        return named
    return list(candidates)


def find_label_columns(columns: Candidates, source: str) -> list[str]:
    """Find the one column of labels, or the several columns of tags. A sheet may have none yet.

    Raises:
        DataError: If several columns qualify.
    """
    with_gaps = [name for name, cells in columns.items() if "" in cells and any(cells)]
    usual = [name for name in columns if name_key(name) in LABEL_NAMES]
    partly_filled = [name for name in with_gaps if _has_usual_name(name) or _may_be_classes(columns[name])]
    marks = [name for name, cells in columns.items() if holds_marks(cells)]
    if not usual and len(marks) > 1 and set(partly_filled) <= set(marks):
        return marks
    candidates = _clear_winner(columns, partly_filled) or usual or with_gaps
    if len(candidates) > 1:
        raise DataError(
            f"Cannot tell which column of {source} holds your labels. Fill in a few for each class, and name "
            f"their column with --label_column, from: {quoted(candidates)}."
        )
    return candidates


def columns_with_classes(columns: Candidates, classes: Iterable[str]) -> Candidates:
    """Keep the columns that may hold labels for these `classes`: by their heading, or since they name one of them."""
    keys = set(map(label_key, classes))
    return {
        name: cells
        for name, cells in columns.items()
        if _says_label(name)
        or (_has_usual_name(name) and not any(cells))
        or any(keys & (cell_key(cell) or frozenset()) for cell in set(cells))
    }


def _share(matches: Sequence[bool]) -> float:
    return sum(matches) / max(len(matches), 1)


def columns_of_earlier_labels(columns: Candidates, given: Sequence[str]) -> Candidates:
    """Keep the columns that may be the one whose labels an earlier round was `given`. None may, if it was deleted."""
    tags = frozenset().union(*(cell_key(label) or () for label in set(given)))
    if any(label_key(name) in tags and holds_marks(cells) for name, cells in columns.items()):
        return columns
    same_labels, same_rows = {}, {}
    for name, cells in columns.items():
        rows = list(zip(cells, given, strict=True))
        if _share([cell_key(cell) == cell_key(label) for cell, label in rows if label]) > 0.5:
            same_labels[name] = cells
        filled_where_given = _share([bool(cell) for cell, label in rows if label])
        filled_elsewhere = _share([bool(cell) for cell, label in rows if not label])
        if filled_where_given > 0.5 > filled_elsewhere:  # as after its classes have been renamed
            same_rows[name] = cells
    return same_labels or same_rows


def refuse_further_labels(columns: Candidates, name: str, labels: Sequence[str], source: str, renamed: bool) -> None:
    """Refuse a column beside `name` with known classes that differ from the `labels`: it would be ignored.

    A column without gaps is the user's own data, unless it may be a final_label that has been `renamed`.
    """
    classes = frozenset().union(*(cell_key(label) or () for label in set(labels)))
    for other, cells in columns.items():
        if other == name or holds_marks(cells) or not ("" in cells or (renamed and _says_label(other))):
            continue
        keys = [
            (cell_key(cell) or frozenset(), cell_key(label)) for cell, label in zip(cells, labels, strict=True) if cell
        ]
        if _share([key <= classes for key, _ in keys]) > 0.5 and any(key != ours for key, ours in keys):
            raise DataError(
                f"{source}: both {name!r} and {other!r} hold labels. Copy yours into {name!r} and delete the other, "
                "or choose one with --label_column."
            )
