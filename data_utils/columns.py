"""Find the columns that hold the texts, the label and the id."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from .errors import DataError
from .formats.headers import ID_NAMES, LABEL_NAMES, PAIR_NAMES, RARER_TEXT_NAMES, TEXT_NAMES, TRIPLET_NAMES, name_key
from .formats.tables import Table

logger = logging.getLogger(__name__)

HEADER_HINT = "If it has no header, add one or give --column_names."
TITLE_NAMES = ("title", "subject", "summary", "标题")
INDICATOR_ROWS = 100_000  # that are read to find the columns of marks
INDICATOR_VALUES = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Columns:
    """The names of the columns to read. Those that are None are found from the header."""

    texts: Sequence[str] | None = None
    label: str | None = None
    id: str | None = None


def _quoted(names: Sequence[str]) -> str:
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
        raise DataError(
            f"{table.source} has no column {name!r}. Set {flag} from its columns: {_quoted(table.columns)}."
        )
    return column


def _find_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return those of `names` that the table has, in its own spelling."""
    found = []
    for name in names:
        if column := _find_column(table, name):
            found.append(column)
    return found


def _first_column(table: Table, names: Sequence[str]) -> str | None:
    found = _find_columns(table, names)
    return found[0] if found else None


def id_column(table: Table, named: str | None) -> str | None:
    """Return the column of ids: the one `named`, or else one with a usual name, if there is any."""
    return require_column(table, named, "--id_column") if named else _leftmost_column(table, ID_NAMES)


def label_columns(table: Table) -> list[str]:
    """Return the columns that have a usual name for a label."""
    return _find_columns(table, LABEL_NAMES)


def indicator_key(cell: str) -> str:
    """Normalize a cell for looking it up in `INDICATOR_VALUES`."""
    return cell.strip().casefold().removesuffix(".0")


def indicator_columns(table: Table) -> list[str]:
    """Return the columns whose first rows hold only marks, such as 0 and 1."""
    try:
        first_rows = list(islice(table.records, INDICATOR_ROWS))
    except DataError:  # probably it has no header, which the caller's message covers
        return []
    table.records = chain(first_rows, table.records)
    found = []
    for index, name in enumerate(table.columns):
        values = {indicator_key(cells[index]) for _, cells in first_rows} - {""}
        if values and values <= INDICATOR_VALUES.keys() and name_key(name) not in ID_NAMES:
            found.append(name)
    return found


def _label_column(table: Table, given: Columns, required: bool) -> str | None:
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
            f"{table.source} seems to have a column for each tag: {_quoted(tags)}. For single texts, pass "
            "--problem_type multi_label_classification. Or train on one of them with --label_column."
        )
    raise DataError(
        f"{table.source} has no label column. Set --label_column from: {_quoted(table.columns)}. {HEADER_HINT}"
    )


def triplet_columns(table: Table) -> list[str]:
    """Return the anchor, positive and (if there is one) negative column, or nothing if the table has no such names."""
    for names in TRIPLET_NAMES:
        if len(_find_columns(table, names[:2])) == 2:
            return _find_columns(table, names)
    return []


def _candidates_by_name(table: Table, count: int | None) -> list[list[str]]:
    """List the choices of `count` text columns that have usual names."""
    pairs = []
    for names in PAIR_NAMES:
        found = _find_columns(table, names)
        if len(found) == 2:
            pairs.append(found)
    singles = _find_columns(table, TEXT_NAMES) or _find_columns(table, RARER_TEXT_NAMES)
    if pairs and count != 1:
        return pairs
    if singles and count != 2:
        return [[name] for name in singles]
    if count != 1 and (triplet := triplet_columns(table)):
        return [triplet[:count]]
    return []


def _detect_text_columns(table: Table, count: int | None, label: str | None, identifier: str | None) -> list[str]:
    candidates = _candidates_by_name(table, count)
    rest = [name for name in table.columns if name and name not in (label, identifier)]
    has_header = table.header_is_certain or label or identifier  # a known name shows that it is a header
    if not candidates and len(rest) == (count or 1) and has_header:
        return rest
    if len(candidates) != 1:
        raise DataError(
            f"Cannot tell which columns of {table.source} hold the text. Name them with "
            f"--text_columns {'A B' if count == 2 else 'NAME'}, from: {_quoted(table.columns)}. {HEADER_HINT}"
        )
    return candidates[0]


def _choose_text_columns(
    table: Table, given: Columns, count: int | None, label: str | None, identifier: str | None, like: Table | None
) -> list[str]:
    """Choose the columns that the user named, else those that were read from `like`, else by the header."""
    if given.texts:
        return [require_column(table, name, "--text_columns") for name in given.texts]
    if like is None or not like.text_columns:
        return _detect_text_columns(table, count, label, identifier)
    same = _find_columns(table, like.text_columns)
    if len(same) == len(like.text_columns):
        return same
    own = _detect_text_columns(table, count, label, identifier)
    if len(_find_columns(like, own)) == len(own):
        raise DataError(
            f"The text of {like.source} is read from {_quoted(like.text_columns)}, but {table.source} has only "
            f"{_quoted(own)}. Name what both have with --text_columns {' '.join(own)}."
        )
    return own


def resolve_columns(
    table: Table, given: Columns, count: int | None, need_label: bool, like: Table | None = None
) -> Columns:
    """Find the columns that `given` leaves open, and note the text columns in `table`.

    Args:
        table: The table.
        given: The columns that the user has named.
        count: The number of texts in a row. With None, any number will do and the label is optional.
        need_label: Refuse a table without a label column.
        like: Another table of the same command, whose text columns are preferred.
    """
    if given.texts and count and len(given.texts) != count:
        raise DataError(f"--text_columns takes {count} name(s) here, and got {len(given.texts)}.")
    label = _label_column(table, given, need_label) if count or given.label else _first_column(table, LABEL_NAMES)
    identifier = require_column(table, given.id, "--id_column") if given.id else _first_column(table, ID_NAMES)
    table.text_columns = _choose_text_columns(table, given, count, label, identifier, like)
    return Columns(table.text_columns, label, identifier)


def _leftmost_column(table: Table, names: Sequence[str]) -> str | None:
    for column in table.columns:
        if name_key(column) in names:
            return column
    return None


def text_columns(table: Table, given: Columns, count: int | None, like: Table | None = None) -> Sequence[str]:
    """Find the text columns of a table whose other columns are only carried along, and so may have any names.

    The arguments are those of `resolve_columns`.
    """
    allowed = [count] if count else [1, 2]
    if given.texts and len(given.texts) not in allowed:
        raise DataError(
            f"This model reads {count or '1 or 2'} text(s) a row, and --text_columns names {len(given.texts)}."
        )
    label = _leftmost_column(table, LABEL_NAMES)
    identifier = _leftmost_column(table, ID_NAMES)
    table.text_columns = _choose_text_columns(table, given, count, label, identifier, like)[:2]
    return table.text_columns


def record_columns(table: Table, given: Sequence[str] | None, like: Table | None = None) -> Sequence[str]:
    """Find the columns that together make a record: those `given`, or all with a usual name for text, titles first.

    Args:
        table: The table, in which they are noted.
        given: The columns that the user has named.
        like: Another table of the same command. If this one has its text columns, they are taken.
    """
    found = _find_columns(table, (*TITLE_NAMES, *TEXT_NAMES, *RARER_TEXT_NAMES))
    if given:
        table.text_columns = [require_column(table, name, "--text_columns") for name in given]
    elif like and len(same := _find_columns(table, like.text_columns)) == len(like.text_columns):
        table.text_columns = same
    elif len(set(found)) > 1 and not like:
        table.text_columns = list(dict.fromkeys(found))
    else:
        text_columns(table, Columns(None), 1, like)
    return table.text_columns


def log_columns(table: Table, columns: Columns, chosen_by_user: bool) -> None:
    """Name the columns that are read. Warn if the text was found by its name, and other columns may hold it too."""
    texts = columns.texts or ()
    message = f"{table.source}: reading the text from {_quoted(texts)}"
    if columns.label is not None:
        message += f", the label from {columns.label!r}"
    if columns.id is not None:
        message += f", the id from {columns.id!r}"
    others = []
    for name in table.columns:
        if name not in (*texts, columns.label) and name_key(name) in TEXT_NAMES + RARER_TEXT_NAMES:
            others.append(name)
    if others and not chosen_by_user:
        logger.warning(f"{message}. It also has {_quoted(others)}; choose with --text_columns.")
    else:
        logger.info(f"{message}.")
