"""Find columns by their names, and those that hold the label and the id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .errors import DataError
from .formats.headers import ID_NAMES, LABEL_NAMES, name_key
from .formats.tables import Table, peek

HEADER_HINT = "If it has no header, add one or give --column_names."
INDICATOR_ROWS = 100_000  # that are read to find the columns of marks
INDICATOR_VALUES = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Columns:
    """The names of the columns to read. Those that are None are found from the header."""

    texts: Sequence[str] | None = None
    label: str | None = None
    id: str | None = None


def quoted(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:20])


def _find_column(table: Table, name: str) -> str | None:
    """Find a column by its exact name, or else whatever its case and punctuation."""
    found = [column for column in table.columns if column == name]
    if not found:
        found = [column for column in table.columns if name_key(column) == name_key(name)]
    if len(found) > 1:
        raise DataError(f"{table.source} has {len(found)} columns named {name!r}. Rename all but one.")
    return found[0] if found else None


def require_column(table: Table, name: str, flag: str) -> str:
    column = _find_column(table, name)
    if column is None:
        raise DataError(f"{table.source} has no column {name!r}. Set {flag} from its columns: {quoted(table.columns)}.")
    return column


def find_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return those of `names` that the table has, in its own spelling."""
    found = []
    for name in names:
        if column := _find_column(table, name):
            found.append(column)
    return found


def first_column(table: Table, names: Sequence[str]) -> str | None:
    found = find_columns(table, names)
    return found[0] if found else None


def id_column(table: Table, named: str | None) -> str | None:
    """Return the column of ids: the one `named`, or else one with a usual name, if there is any."""
    if named:
        return require_column(table, named, "--id_column")
    return next((column for column in table.columns if name_key(column) in ID_NAMES), None)


def label_columns(table: Table) -> list[str]:
    """Return the columns that have a usual name for a label."""
    return find_columns(table, LABEL_NAMES)


def indicator_key(cell: str) -> str:
    """Normalize a cell for looking it up in `INDICATOR_VALUES`."""
    return cell.strip().casefold().removesuffix(".0")


def holds_marks(cells: Iterable[str]) -> bool:
    """True if the cells that are filled are all marks, such as 0 and 1."""
    keys = set(map(indicator_key, cells)) - {""}
    return bool(keys) and keys <= INDICATOR_VALUES.keys()


def indicator_columns(table: Table) -> list[str]:
    """Return the columns whose first rows hold only marks, such as 0 and 1."""
    try:
        first_rows = peek(table, INDICATOR_ROWS)
    except DataError:  # probably it has no header, which the caller's message covers
        return []
    found = []
    for index, name in enumerate(table.columns):
        if holds_marks(cells[index] for _, cells in first_rows) and name_key(name) not in ID_NAMES:
            found.append(name)
    return found


def label_column(table: Table, given: Columns, required: bool) -> str | None:
    """Return the column of labels: the one `given`, or else the one with a usual name."""
    if given.label and required:
        return require_column(table, given.label, "--label_column")
    if given.label:
        return _find_column(table, given.label)
    found = [name for name in label_columns(table) if name not in (given.texts or ())]
    if len(found) > 1 and name_key(found[0]) != "label":
        raise DataError(f"{table.source} has several label columns: {', '.join(found)}. Choose with --label_column.")
    if found:
        return found[0]
    if not required:
        return None
    tags = indicator_columns(table)
    if len(tags) > 1:
        raise DataError(
            f"{table.source} seems to have a column for each tag: {quoted(tags)}. For single texts, pass "
            "--problem_type multi_label_classification. Or train on one of them with --label_column."
        )
    raise DataError(
        f"{table.source} has no label column. Set --label_column from: {quoted(table.columns)}. {HEADER_HINT}"
    )
