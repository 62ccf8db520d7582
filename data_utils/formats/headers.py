"""The usual names of columns, and finding the header below a title."""

import unicodedata
from collections.abc import Sequence

_STEMS = ("sentence", "text", "question", "sent", "s", "q", "string", "title", "句子", "文本")
PAIR_NAMES = (
    *((f"{stem}{first}", f"{stem}{second}") for stem in _STEMS for first, second in ("12", "ab")),
    ("1string", "2string"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
    ("text", "textpair"),
)
TEXT_NAMES = ("text", "sentence", "review", "comment", "content", "message", "body", "文本", "评论", "内容")
RARER_TEXT_NAMES = ("question", "description", "title", "subject", "summary", "句子", "问题", "评价", "评论内容")
LABEL_NAMES = (
    *("label", "labels", "goldlabel", "isduplicate", "isparaphrase", "duplicate", "paraphrase", "quality"),
    *("class", "category", "sentiment", "target", "score", "similarity", "relatedness", "标签", "类别"),
)
ID_NAMES = ("id", "pairid", "idx", "index", "guid", "uid")
KNOWN_NAMES = {*(name for pair in PAIR_NAMES for name in pair), *TEXT_NAMES, *LABEL_NAMES, *ID_NAMES}
LOOKED_AT = 30  # rows


def name_key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name[:200]).casefold()))


def known_names(cells: Sequence[str]) -> int:
    return sum(name_key(cell) in KNOWN_NAMES for cell in cells)


def header_place(rows: Sequence[Sequence[str]]) -> int:
    """Which of a table's first rows is its header. Only rows with fewer filled cells can stand above it."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for place, row in enumerate(rows):
        if filled[place] > max(filled[:place], default=0) and 2 * filled[place] >= max(filled) and known_names(row):
            later = (other for other, count in zip(rows[place:], filled[place:], strict=True) if count > filled[place])
            if all(known_names(other) <= known_names(row) for other in later):
                return place
    if max(filled, default=0) == 1:  # one column: a title shows only by a usual name just below it
        return next((place for place, row in enumerate(rows[:4]) if name_key("".join(row)) in TEXT_NAMES), 0)
    # With no usual name, a title is a lone cell. The header of a data frame's index and one column is not.
    lone = (count == 1 and not (len(row) == 2 and row[1].strip()) for count, row in zip(filled, rows, strict=True))
    place = next((place for place, is_title in enumerate(lone) if not is_title), 0)
    return place if 2 * sum(count > 1 for count in filled[place:]) > len(filled[place:]) > 1 else 0
