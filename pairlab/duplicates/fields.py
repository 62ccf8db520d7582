"""Tell from its values what kind of field a column is, and read and compare the values that are not text."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from statistics import mean, median
from typing import Literal, NamedTuple

import numpy as np
import regex
from dateutil import parser
from price_parser import Price
from rapidfuzz.distance import OSA

from data_utils.rows import sample
from modeling.words import split_words
from pairlab.duplicates.cleaning import plain_words, readable
from pairlab.duplicates.columns import NUMBERED, is_named_like
from pairlab.duplicates.records import Record, has_value

Kind = Literal["prose", "name", "identifier", "amount", "date"]
TEXT_KINDS = ("prose", "name")

SAMPLED_CELLS = 300
SAMPLED_CHARACTERS = 200  # of each
MOST_CELLS = 0.8  # of a column have the form of its kind
FEWEST_WORDS = 2  # in the median cell of prose
FUNCTION_WORDS = 0.12  # of the words of prose, at least
FUNCTION_WORDS_OF_HEADINGS = 0.25  # where Most Words Begin with a Capital, as in names
SHORTEST_TITLE = 10  # characters, in the median cell
SHORTEST_ENDING = 7  # characters, by which a phone number is the same with and without its country code
# What people and programs write into a cell that has no value.

_YEAR = regex.compile(r"\W*((?:1[6-9]|20)\d\d)(?:\.0|[a-z])?\W*")
_DATE = regex.compile(r"(?:1[6-9]|20)\d\d\D{1,2}\d\d?(?!\d)|\d\d?([./-])\w{1,3}\1\d\d|\p{L}{3}.* (?:1[6-9]|20)\d\d\b")
_COMPACT_DATE = regex.compile(r"^\s*((?:19|20)\d\d)([01]\d)([0-3]\d)(?:\.0)?\s*$")
_YEAR_FIRST = regex.compile(r"\W*\d{4}")
_AMOUNT = regex.compile(r"(?:\p{L}{0,3}\p{Sc}?|\p{L}{3}) ?-?\d[\d., ']*(?: ?(?:\p{Sc}|%|\p{L}{1,3}))?")
_WHOLE_NUMBER = regex.compile(r"(\d+)(?:\.0)?")
_IDENTIFIER = regex.compile(
    r"[\d\s()+./-]{5,}(?:(?:x|ext).*)?|[!-~]*[\d@][!-~]*|[A-Z\d]{2,4} \d[A-Z\d]{2}|https?://\S+"
)


class Field(NamedTuple):
    """What is compared: the columns at some `places` of the records, usually one."""

    name: str
    kind: Kind
    places: Sequence[int]


@lru_cache(2**16)
def read_date(cell: str) -> tuple[str, ...]:
    """Return a date as 2024-03-05, as far as it is given: with the day first, and with the month first. Or nothing."""
    if year := _YEAR.fullmatch(cell):
        return year[1], year[1]
    cell = _COMPACT_DATE.sub(r"\1-\2-\3", cell)
    cell = regex.sub("[年月]", "-", cell).replace("日", " ").strip(" -")
    if len(cell) > 40 or not _DATE.search(cell):
        return ()
    readings = []
    with suppress(ValueError, OverflowError):
        for day_first in (not _YEAR_FIRST.match(cell), False):
            # A day that is not given is taken from the default, and so differs between these two.
            one, other = (
                parser.parse(cell, dayfirst=day_first, ignoretz=True, default=parser.isoparse(f"2000-01-0{day}"))
                for day in (1, 2)
            )
            readings.append(one.date().isoformat()[: 10 if one == other else 7])
        return tuple(readings)
    return ()


@lru_cache(2**16)
def read_amount(cell: str) -> float:
    """Return an amount such as 1299.5 or 1.299,50 €, or NaN. An amount of 0 often stands for none."""
    try:
        amount = float(cell)
    except ValueError:
        amount = (Price.fromstring(cell).amount_float or 0) * (-1 if regex.match(r"\D*-\D?\d", cell) else 1)
    return amount if amount and np.isfinite(amount) else np.nan


def read_identifier(cell: str) -> str:
    """Keep the letters and digits, without the zeros in front that a spreadsheet drops."""
    if whole := _WHOLE_NUMBER.fullmatch(cell.strip()):
        cell = whole[1]
    return plain_words(cell).replace(" ", "").lstrip("0")


@cache
def _function_words() -> dict[str, list[str]]:
    """Map short stop words to their languages."""
    import stopwordsiso
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    languages: dict[str, list[str]] = {word: ["en"] for word in ENGLISH_STOP_WORDS}
    for language in stopwordsiso.langs() - {"en"}:
        for word in stopwordsiso.stopwords(language):
            if 1 < len(word) <= 4 or (len(word) == 1 and not word.isascii()):
                languages.setdefault(word, []).append(language)
    return languages


def _is_prose(cells: Sequence[str]) -> bool:
    """True for phrases with many function words of one language, or with a capital only at their start."""
    phrases = [
        [word for word in split_words(cell) if word.isalpha() and (len(word) > 1 or not word.isascii())]
        for cell in cells
    ]
    if median(map(len, phrases)) < FEWEST_WORDS:
        return False
    cased = [cell for cell in cells if not cell.isupper()]  # a cell in capitals does not show how it is written
    later_words = [word for cell in cased for word in cell.split()[1:] if word.isalpha() and len(word) > 3]
    in_capitals = mean(word[0].isupper() for word in later_words) if later_words else 0
    words = [word for phrase in phrases for word in phrase]
    found = Counter(word for word in words if word in _function_words())
    languages: Counter[str] = Counter()
    for word, count in found.most_common()[1:]:  # without the commonest, which in a list of names is "and"
        languages.update(dict.fromkeys(_function_words()[word], count))
    function_words = max(languages.values(), default=0) / len(words)
    if in_capitals > 2 / 3:
        return function_words >= FUNCTION_WORDS_OF_HEADINGS
    are_sentences = bool(later_words) and in_capitals < 1 / 3 and mean(cell[0].isupper() for cell in cased) > 0.5
    return function_words >= FUNCTION_WORDS or are_sentences


def kind_of(column: Sequence[str]) -> Kind:
    """Tell the kind of a column from a sample of its different values, whatever their order."""
    values = sample(sorted(set(filter(has_value, column))), SAMPLED_CELLS, seed=0)
    cells = [cell for value in values if (cell := readable(value[:SAMPLED_CHARACTERS]).strip())]
    if not cells:
        return "name"

    def most(is_so: Callable[[str], object]) -> bool:
        return mean(bool(is_so(cell)) for cell in cells) >= MOST_CELLS

    if most(read_date):
        return "date"
    if most(_WHOLE_NUMBER.fullmatch):  # postcodes and phone numbers have one length, and counts do not
        lengths = Counter(len(cell.removesuffix(".0")) for cell in cells)
        length, count = lengths.most_common(1)[0]
        return "identifier" if length > 5 or (length > 3 and count >= MOST_CELLS * len(cells)) else "amount"
    if most(lambda cell: _AMOUNT.fullmatch(cell) and not regex.match(r"\p{L}+-?\d|\d+ \d+ \d|\d+\.\d+\.\d+$", cell)):
        return "amount"
    if most(_IDENTIFIER.fullmatch):
        return "identifier"
    return "prose" if _is_prose(cells) else "name"


def find_fields(names: Sequence[str], records: Sequence[Record]) -> list[Field]:
    """Make the records' columns into fields: first the title, which is the first text, and then the details.

    Where that text is short, as a given name or a brand is, the next ones join the title, and are details as well.
    """
    columns = [[record.fields[place] for record in records] for place in range(len(names))]
    fields = [Field(name, kind_of(columns[place]), (place,)) for place, name in enumerate(names)]
    title: list[Field] = []
    length = 0.0
    for field, column in zip(fields, columns, strict=True):
        if field.kind in TEXT_KINDS and length < SHORTEST_TITLE and not (title and title[0].kind == "prose"):
            title.append(field)
            length += median([len(cell) for cell in column if cell] or [0])
    for place, field in enumerate(fields):
        if field.kind == "amount" and is_named_like(field.name, NUMBERED):
            fields[place] = field._replace(kind="name")
    if len(title) == 1:
        return [title[0], *(field for field in fields if field is not title[0])]
    title = title or fields
    kind: Kind = "prose" if title[-1].kind == "prose" else "name"
    return [Field(" + ".join(field.name for field in title), kind, [field.places[0] for field in title]), *fields]


def date_agreement(ours: tuple[str, ...], theirs: tuple[str, ...]) -> float:
    """Return 1 for one date, also if one side leaves out the day; 0.25 for one year; and NaN without two dates."""
    if not ours or not theirs:
        return np.nan
    if any(one.startswith(other) or other.startswith(one) for one, other in zip(ours, theirs, strict=True)):
        return 1.0
    return 0.25 * (ours[0][:4] == theirs[0][:4])


def identifier_agreement(ours: str, theirs: str) -> float:
    """Return 1 for one identifier, 0.5 for one slip of the hand, and NaN without two identifiers."""
    if not ours or not theirs:
        return np.nan
    short, long = sorted((ours, theirs), key=len)
    if short == long or (len(short) >= SHORTEST_ENDING and long.endswith(short)):
        return 1.0
    if len(short) >= SHORTEST_ENDING - 2 and short in long:
        return 0.75
    return {1: 0.5, 2: 0.25}.get(OSA.distance(short, long), 0.0) * (len(short) > 3)


def amount_agreement(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return 1 for equal amounts; else at most 0.75, and 0 where one is three times the other; and NaN without both."""
    ratio = np.minimum(ours / theirs, theirs / ours)
    return np.where(ratio == 1, 1, (0.75 * (3 * ratio - 1) / 2).clip(min=0))
