"""Know the usual names of columns, and find the header below a title."""

import unicodedata
from collections.abc import Collection, Sequence
from itertools import chain

from ..errors import DataError

_PAIR_STEMS = ("sentence", "text", "question", "sent", "s", "q", "string", "title", "句子", "文本")


def _pair_names() -> tuple[tuple[str, str], ...]:
    names = []
    for stem in _PAIR_STEMS:
        names.append((f"{stem}1", f"{stem}2"))
        names.append((f"{stem}a", f"{stem}b"))
    names += [("1string", "2string"), ("premise", "hypothesis"), ("question", "sentence"), ("text", "textpair")]
    return tuple(names)


# All names are in the form that `name_key` gives.
PAIR_NAMES = _pair_names()
# Anchor, positive and hard negative. The last may be absent.
TRIPLET_NAMES = (("anchor", "positive", "negative"), ("query", "positive", "negative"), ("sent0", "sent1", "hardneg"))
TEXT_NAMES = ("text", "sentence", "review", "comment", "content", "message", "body", "文本", "评论", "内容")
RARER_TEXT_NAMES = ("question", "description", "title", "subject", "summary", "句子", "问题", "评价", "评论内容")
LABEL_NAMES = (
    "label",
    "labels",
    "goldlabel",
    "isduplicate",
    "isparaphrase",
    "duplicate",
    "paraphrase",
    "quality",
    "class",
    "category",
    "sentiment",
    "target",
    "score",
    "similarity",
    "relatedness",
    "标签",
    "类别",
)
ID_NAMES = ("id", "pairid", "idx", "index", "guid", "uid")
OUTPUT_NAMES = ("finallabel", "labelsource", "labelnext", "aswritten", "groupsize", "groupconfidence", "matchtext")
# The names that mark a row as the header. `positive` and `negative` do not, since they are common labels.
KNOWN_NAMES = {*chain.from_iterable(PAIR_NAMES), *TEXT_NAMES, *LABEL_NAMES, *ID_NAMES, *OUTPUT_NAMES, "anchor"}
HEADER_SEARCH_ROWS = 30


def name_key(name: str) -> str:
    """Normalize a column name, so that case, spaces and punctuation do not matter."""
    normalized = unicodedata.normalize("NFKC", name[:200]).casefold()
    return "".join(filter(str.isalnum, normalized))


def count_known_names(cells: Sequence[str]) -> int:
    """Count the cells that are usual column names."""
    return sum(name_key(cell) in KNOWN_NAMES for cell in cells)


def count_filled(cells: Sequence[str]) -> int:
    """Count the cells that are not blank."""
    return sum(1 for cell in cells if cell.strip())


def is_blank(cells: Sequence[str]) -> bool:
    """True if a row holds nothing but white space."""
    return not any(map(str.strip, cells))


def _header_by_names(rows: Sequence[Sequence[str]], filled: Sequence[int]) -> int | None:
    """Find the first row with usual names that is fuller than all above it, and that no fuller row outdoes."""
    for index, row in enumerate(rows):
        known = count_known_names(row)
        if not known or filled[index] <= max(filled[:index], default=0) or 2 * filled[index] < max(filled):
            continue
        fuller_rows = [rows[later] for later in range(index, len(rows)) if filled[later] > filled[index]]
        if all(count_known_names(other) <= known for other in fuller_rows):
            return index
    return None


def _header_below_lone_cells(rows: Sequence[Sequence[str]], filled: Sequence[int]) -> int:
    """Take rows with one filled cell for a title, if most of the rows below them have several."""
    for index, row in enumerate(rows):
        index_and_one_column = len(row) == 2 and row[1].strip()  # as a DataFrame writes its header
        if filled[index] == 1 and not index_and_one_column:
            continue
        rest = filled[index:]
        wide_rows = sum(count > 1 for count in rest)
        if len(rest) > 1 and 2 * wide_rows > len(rest):
            return index
        break
    return 0


def find_header_row(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the likeliest header among a table's first rows that are not blank."""
    filled = [count_filled(row) for row in rows]
    index = _header_by_names(rows, filled)
    if index is not None:
        return index
    if max(filled, default=0) != 1:
        return _header_below_lone_cells(rows, filled)
    for index, row in enumerate(rows[:4]):  # with one column, a title shows only by a usual name just below it
        if name_key("".join(row)) in TEXT_NAMES:
            return index
    return 0


def _could_be_name(cell: str) -> bool:
    return len(cell.split()) <= 3 and not any(map(str.isdigit, cell))


def _may_be_data(row: Sequence[str], above: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """True if `row`, which was taken for the header, may as well be the first row of data under the header `above`."""
    keys = [name_key(cell) for cell in row]
    if count_known_names(row) != 1 or keys == ["text"]:
        return False
    if len(above) != len(row) or not all(map(_could_be_name, above)):
        return False
    if 2 * count_filled(above) >= len(above) or count_known_names(above):
        return True
    column = next(index for index, key in enumerate(keys) if key in KNOWN_NAMES)
    return any(column < len(other) and name_key(other[column]) == keys[column] for other in below)


def confirm_header(rows: dict[int, list[str]], line: int, named: Collection[str], source: object) -> int:
    """Check that the likeliest header is the only possible one, and return the header's line.

    Args:
        rows: The first rows that are not blank, by line number.
        line: The line of the likeliest header.
        named: Columns that the user has named. A row that has them all is the header.
        source: The file, for messages.
    """
    if line not in rows:
        return line
    if named:
        wanted = set(map(name_key, named))
        for candidate in [line, *rows]:
            if candidate <= line and wanted <= set(map(name_key, rows[candidate])):
                return candidate
    above = rows.get(line - 1)
    below = [cells for number, cells in rows.items() if number > line]
    if above and _may_be_data(rows[line], above, below):
        first, second = (", ".join(filter(None, cells))[:60] for cells in (above, rows[line]))
        raise DataError(
            f"Cannot tell whether the header of {source} is line {line - 1} ({first}) or line {line} ({second}). "
            "Name its text column with --text_columns."
        )
    return line
