"""Telling which columns hold the texts, the label and the id."""

from collections.abc import Sequence
from dataclasses import dataclass

from .errors import DataError
from .formats.headers import ID_NAMES, LABEL_NAMES, PAIR_NAMES, RARER_TEXT_NAMES, TEXT_NAMES, name_key
from .formats.tables import Table

HEADER_HINT = "If it has no header, add one or give --column_names."


@dataclass(frozen=True)
class Columns:
    """Column names. What is None is found from the header."""

    texts: Sequence[str] | None = None
    label: str | None = None
    id: str | None = None


def _listed(table: Table) -> str:
    return ", ".join(repr(name[:30]) for name in table.columns[:20])


def _find(table: Table, name: str) -> str | None:
    found = [column for column in table.columns if column == name]
    found = found or [column for column in table.columns if name_key(column) == name_key(name)]
    if len(found) > 1:
        raise DataError(f"{table.source} has {len(found)} columns named {name!r}. Rename all but one.")
    return found[0] if found else None


def _named(table: Table, name: str, flag: str) -> str:
    column = _find(table, name)
    if column is None:
        raise DataError(f"{table.source} has no column {name!r}. Set {flag} from its columns: {_listed(table)}.")
    return column


def _usual(table: Table, names: Sequence[str]) -> list[str]:
    return [column for name in names if (column := _find(table, name))]


def _label_column(table: Table, given: Columns, required: bool) -> str | None:
    if given.label:
        return _named(table, given.label, "--label_column") if required else _find(table, given.label)
    found = [name for name in _usual(table, LABEL_NAMES) if name not in (given.texts or ())]
    if len(found) > 1 and name_key(found[0]) != "label":
        raise DataError(f"{table.source} has several label columns: {', '.join(found)}. Choose with --label_column.")
    if required and not found:
        raise DataError(f"{table.source} has no label column. Set --label_column from: {_listed(table)}. {HEADER_HINT}")
    return found[0] if found else None


def _text_columns(table: Table, count: int | None, label: str | None, identifier: str | None) -> Sequence[str]:
    pairs = [found for names in PAIR_NAMES if len(found := _usual(table, names)) == 2]
    singles = [[name] for name in _usual(table, TEXT_NAMES) or _usual(table, RARER_TEXT_NAMES)]
    candidates = {2: pairs, 1: singles, None: pairs or singles}[count]
    rest = [name for name in table.columns if name and name not in (label, identifier)]
    has_header = table.header_is_certain or label or identifier  # a known name shows that it is a header
    if not candidates and len(rest) == (count or 1) and has_header:
        candidates = [rest]
    if len(candidates) != 1:
        raise DataError(
            f"Cannot tell which columns of {table.source} hold the text. Name them with "
            f"--text_columns {'A B' if count == 2 else 'NAME'}, from: {_listed(table)}. {HEADER_HINT}"
        )
    return candidates[0]


def resolve_columns(table: Table, given: Columns, count: int | None, need_label: bool) -> Columns:
    """Complete `given` for a table with `count` texts a row. With None, any number will do and labels are optional."""
    if given.texts and count and len(given.texts) != count:
        raise DataError(f"--text_columns takes {count} name(s) here, and got {len(given.texts)}.")
    if count or given.label:
        label = _label_column(table, given, need_label)
    else:
        label = next(iter(_usual(table, LABEL_NAMES)), None)
    identifier = _named(table, given.id, "--id_column") if given.id else next(iter(_usual(table, ID_NAMES)), None)
    if given.texts:
        return Columns([_named(table, name, "--text_columns") for name in given.texts], label, identifier)
    return Columns(_text_columns(table, count, label, identifier), label, identifier)


def text_columns(table: Table, given: Columns, count: int | None) -> Sequence[str]:
    """For a table whose other columns are only carried along, so that their names may be anything."""
    if given.texts:
        if len(given.texts) not in ([count] if count else [1, 2]):
            raise DataError(
                f"This model reads {count or '1 or 2'} text(s) a row, and --text_columns names {len(given.texts)}."
            )
        return [_named(table, name, "--text_columns") for name in given.texts]
    label, identifier = (
        next((name for name in table.columns if name_key(name) in names), None) for names in (LABEL_NAMES, ID_NAMES)
    )
    return _text_columns(table, count, label, identifier)
