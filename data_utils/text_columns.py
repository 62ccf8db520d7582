"""The one rule for which columns hold the text, in every command.

The columns that the user names come first, then those that a saved model or another table of the command has read.
Otherwise a pair is found by its names, and a single text is every column of prose, joined with the titles first.
"""

import logging
from collections.abc import Collection, Iterable, Sequence
from statistics import median

import regex

from .columns import HEADER_HINT, Columns, find_columns, holds_marks, quoted, require_column
from .errors import DataError
from .formats.cells import Typed
from .formats.headers import (
    ID_NAMES,
    LABEL_NAMES,
    OUTPUT_NAMES,
    PAIR_NAMES,
    RARER_TEXT_NAMES,
    TEXT_NAMES,
    TRIPLET_NAMES,
    name_key,
)
from .formats.tables import Table, peek

logger = logging.getLogger(__name__)

TITLE_NAMES = ("title", "subject", "summary", "标题")
USUAL_NAMES = tuple(dict.fromkeys((*TITLE_NAMES, *TEXT_NAMES, *RARER_TEXT_NAMES, "abstract")))
# These hold labels, ids or pairlab's own answers, however wordy they are.
NEVER_PROSE = (*LABEL_NAMES, *ID_NAMES, *OUTPUT_NAMES, "prediction")
SAMPLE_ROWS = 2000
FEWEST_WORDS = 4  # in the median cell of a column of prose
SAMPLE_CHARACTERS = 200  # of each cell

# In a script without spaces, two characters count as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]{{2}}|(?<!\S)\p{{P}}*[\p{{L}}\p{{M}}'’-]{{2,}}\p{{P}}*(?!\S)")


def join_texts(fields: Iterable[str]) -> str:
    """Make one text of a row's text columns: a line for each that is not blank."""
    return "\n".join(filter(str.strip, fields))


def row_texts(fields: Sequence[str], count: int | None) -> tuple[str, ...]:
    """Make the `count` texts of a row from the cells of its text columns."""
    if count == 1 and len(fields) > 1:
        return (join_texts(fields),)
    return tuple(fields)


def _filled_cells(table: Table) -> dict[str, list[str]]:
    """Sample the cells of each column that are not blank."""
    rows = [cells for _, cells in peek(table, SAMPLE_ROWS)]
    return {name: [row[index] for row in rows if row[index].strip()] for index, name in enumerate(table.columns)}


def _is_prose(cells: Sequence[str]) -> bool:
    """True if cells are phrases that mostly differ, unlike numbers, dates, names and categories."""
    if not cells or 4 * len(set(cells)) <= len(cells):
        return False
    words = [0 if isinstance(cell, Typed) else len(_WORD.findall(cell[:SAMPLE_CHARACTERS])) for cell in cells]
    return median(words) >= FEWEST_WORDS


def _prose_columns(table: Table, skip: Collection[str | None], sparse: bool = False) -> list[str]:
    """List the columns of prose. Those that are mostly empty, as notes are, count only with `sparse`."""
    columns = _filled_cells(table)
    fullest = max(map(len, columns.values()))
    found = []
    for name, cells in columns.items():
        if not name or name in skip or name_key(name).removeprefix("pairlab") in NEVER_PROSE:
            continue
        if (sparse or 2 * len(cells) > fullest) and _is_prose(cells):
            found.append(name)
    return found


def _usual_columns(table: Table, skip: Collection[str | None]) -> list[str]:
    """List the columns with a usual name for text. Beside others, one of marks or numbers does not count."""
    found = [name for name in find_columns(table, USUAL_NAMES) if name not in skip]
    columns = _filled_cells(table)
    wordy = []
    for name in found:
        cells = columns[name]
        if not cells or (not holds_marks(cells) and any(map(str.isalpha, "".join(cells)))):
            wordy.append(name)
    return wordy or found


def triplet_columns(table: Table) -> list[str]:
    """Return the anchor, positive and (if there is one) negative column, or nothing if the table has no such names."""
    for names in TRIPLET_NAMES:
        if len(find_columns(table, names[:2])) == 2:
            return find_columns(table, names)
    return []


def _named_pairs(table: Table) -> list[list[str]]:
    """List the pairs of columns with usual names, such as sentence1 and sentence2."""
    pairs = [found for names in PAIR_NAMES if len(found := find_columns(table, names)) == 2]
    triplet = triplet_columns(table)
    return pairs or ([triplet[:2]] if triplet else [])


def texts_per_row(table: Table, given: Sequence[str] | None) -> int:
    """Tell pairs from single texts, where the model does not say which it reads."""
    if given:
        return 2 if len(given) == 2 else 1
    return 2 if _named_pairs(table) else 1


def _detect(table: Table, count: int, skip: Collection[str | None], every: bool) -> list[str]:
    """Find the text columns by the table alone. The result is empty if that is not clear."""
    pairs = _named_pairs(table)
    if count == 2 and pairs:
        return pairs[0] if len(pairs) == 1 else []
    main = find_columns(table, TEXT_NAMES) or find_columns(table, RARER_TEXT_NAMES)
    if count == 1 and not every and len(main) == 1:
        return main
    if count == 1 and (usual := _usual_columns(table, skip)):
        return usual + _prose_columns(table, [*skip, *usual])

    known = [name for name in table.columns if name in skip or name_key(name) in (*LABEL_NAMES, *ID_NAMES)]
    if not known and not table.header_is_certain:  # the first row may be data
        return []
    rest = [name for name in table.columns if name and name not in known]
    if len(rest) == count:
        return rest
    prose = _prose_columns(table, skip)
    if (count == 2 and len(prose) != 2) or pairs:
        return []
    return prose


def header_like(source: str, read: Sequence[str], unread: Sequence[str]) -> Table:
    """Stand in for a table of which only the names of its text columns are kept."""
    return Table(source, [*read, *unread], iter(()), text_columns=read)


def _refuse_other_columns(table: Table, own: Sequence[str], like: Table) -> None:
    """Refuse columns that are only a part of those read from `like`, or that it has too and were left out there."""
    shared = find_columns(like, own)
    if len(shared) == len(own) or not set(shared) <= set(like.text_columns):
        raise DataError(
            f"The text of {like.source} is read from {quoted(like.text_columns)}, but {table.source} has only "
            f"{quoted(own)}. Add what it lacks, or read those with --text_columns {' '.join(own)}."
        )


def choose_text_columns(
    table: Table,
    given: Sequence[str] | None,
    count: int,
    like: Table | None = None,
    skip: Collection[str | None] = (),
    every: bool = True,
) -> Sequence[str]:
    """Choose the text columns of a table, and note them in it.

    Args:
        table: The table.
        given: The columns that the user has named.
        count: 2 for a pair, which has two columns, or 1 for a single text, which may have any number.
        like: Another table of the same command, or a model's training table. Its text columns are preferred.
        skip: The columns of labels and ids.
        every: Read every column of prose. If False, a column such as `body` is read without its `title`.
    """
    if given and count == 2 and len(given) != 2:
        raise DataError(f"--text_columns takes 2 names here, one for each text of a pair, and got {len(given)}.")
    preferred = like.text_columns if like else ()
    if given:
        found = [require_column(table, name, "--text_columns") for name in given]
    elif not preferred or len(found := find_columns(table, preferred)) < len(preferred):
        found = _detect(table, count, skip, every)
        if not found:
            raise DataError(
                f"Cannot tell which columns of {table.source} hold the text. Name them with "
                f"--text_columns {'A B' if count == 2 else 'NAME'}, from: {quoted(table.columns)}. {HEADER_HINT}"
            )
        if like and preferred:
            _refuse_other_columns(table, found, like)
    table.text_columns = found
    return found


def unread_columns(table: Table, columns: Columns) -> list[str]:
    """List the columns that may hold text, and are not read."""
    read = (*(columns.texts or ()), columns.label, columns.id)
    usual = _usual_columns(table, read)
    return usual + _prose_columns(table, (*read, *usual), sparse=True)


def log_columns(table: Table, columns: Columns, chosen_by_user: bool) -> None:
    """Name the columns that are read. Warn of prose that is left out, unless the user has chosen so."""
    message = f"{table.source}: reading the text from {quoted(columns.texts or ())}"
    if columns.label is not None:
        message += f", the label from {columns.label!r}"
    if columns.id is not None:
        message += f", the id from {columns.id!r}"
    if not chosen_by_user and (others := unread_columns(table, columns)):
        logger.warning(f"{message}. It also has {quoted(others)}; choose with --text_columns.")
    else:
        logger.info(f"{message}.")
