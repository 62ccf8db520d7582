"""Find the numbers and codes in a text, however they are written, and compare those of two texts."""

import calendar
import unicodedata
from typing import NamedTuple

import regex
import roman
from scipy import constants
from text_to_num import alpha2digit

MOST_CHARACTERS = 300  # of a text
SHORTEST_CODE = 4  # characters
SHORTEST_DIGIT_CODE = 6

# Each unit's quantity, and its size. Storage is counted in thousands, as it is sold.
UNITS = {
    **{f"{prefix}b": ("B", 1000.0**power) for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}hz": ("Hz", 1000.0**power) for power, prefix in enumerate("kmg", 1)},
    **{"mg": ("g", 1e-3), "g": ("g", 1.0), "kg": ("g", 1e3), "w": ("W", 1.0), "kw": ("W", 1e3)},
    **{"ml": ("l", 1e-3), "cl": ("l", 1e-2), "l": ("l", 1.0), "litre": ("l", 1.0), "liter": ("l", 1.0)},
    **{"mm": ("m", 1e-3), "cm": ("m", 1e-2), "m": ("m", 1.0), "km": ("m", 1e3)},
    **{"oz": ("g", constants.ounce * 1e3), "lb": ("g", constants.pound * 1e3)},
    **{"inch": ("m", constants.inch), "ft": ("m", constants.foot)},
}
MONTHS = {
    name.lower(): month for names in (calendar.month_name, calendar.month_abbr) for month, name in enumerate(names)
}
del MONTHS[""]
ROMAN = {roman.toRoman(value).lower(): str(value) for value in range(1, 40)}
CHINESE_DIGITS = "一二三四五六七八九十"

# A dash is a minus where it begins a word, unless that ends a range.
_NUMBER = regex.compile(r"((?<![^\s(:=$€£])(?<!\d )[-−][$€£]?|\bminus )?(\d+(?:\.\d+)*)(?=[ -]?([a-z]+)|)")
_THOUSANDS = regex.compile(r"(?<=\b[1-9]\d{0,2}(?:[, ]\d{3})*)(?:,(?=\d{3}(?!\d))| (?=000))")
_DECIMAL_COMMA = regex.compile(r"(?<=\d),(?=\d\d?(?![\d,]))")
_POWER = regex.compile(r"(?<=\d)(?=[²³¹⁰⁴-⁹¼½¾⅐-⅞])")
_ROMAN = regex.compile(r"\b[ivx]{2,}\b")
# A letter counts things where it ends a phrase, or follows a word that counts: "Part A", but not "a part".
_COUNTING = "part|phase|type|vol|volume|chapter|stage|grade|class|level|group|plan|series|model|block|unit|war|teil"
_LETTER = regex.compile(rf"(?<=\b(?:{_COUNTING})\.? )[a-z]\b(?!['’-])|(?<=\w\w[.,]? )(?:[a-z]\W?$|[ivx][.:,] )")
_SIGNED_LETTER = regex.compile(r"\b(?:[a-z]|ab)(?:\+\+?|#|-)(?![\w-])")  # C++, F#, and blood of type A-
_MONTH = regex.compile(r"(?<=\d(?:st|nd|rd|th|\.)?[ -])(\L<months>)\b|\b(\L<months>)\.?,? \d", months=list(MONTHS))
_CHINESE_ORDINAL = regex.compile(rf"(?<=第)[{CHINESE_DIGITS}]+")
_CODE = regex.compile(r"[a-z\d]*\d[a-z\d]*")
_MEASURE = regex.compile(r"\d+(?:[a-z]{1,3}|inch|pack|piece|port|channel|user)s?|\d+x\d+")


class Number(NamedTuple):
    """A number in its shortest spelling, and what it is in the base unit if it has a unit."""

    value: str
    quantity: str = ""


class Numbers(NamedTuple):
    """The numbers of a text, and all of their spellings."""

    each: tuple[Number, ...] = ()
    spellings: frozenset[str] = frozenset()

    def missing_in(self, spellings: frozenset[str]) -> int:
        """Count the numbers that have none of these spellings."""
        return sum(value not in spellings and quantity not in spellings for value, quantity in self.each)


NO_NUMBERS = Numbers()


def _number(minus: str, digits: str, unit: str) -> Number:
    """Spell 3.0 as 3, 29.90 as 29.9 and 007 as 7. Version 1.10.2 stays."""
    if not digits.isascii():
        digits = "".join(str(unicodedata.digit(digit, digit)) for digit in digits)
    if digits.count(".") > 1:
        return Number(digits.removesuffix(".0").removesuffix(".0"))
    whole, _, fraction = digits.partition(".")
    if fraction != "10":  # which is mostly a version, and then not 3.1
        fraction = fraction.rstrip("0")
    sign = "-" if minus else ""
    value = f"{sign}{whole.lstrip('0') or 0}.{fraction}".rstrip(".")
    if known := UNITS.get(unit) or UNITS.get(unit.removesuffix("s")):
        quantity, size = known
        return Number(value, f"{sign}{float(digits) * size:.6g}{quantity}")
    return Number(value)


def _letter_number(letter: str) -> Number:
    return Number(ROMAN.get(letter, letter))


def _chinese_number(digits: str) -> Number:
    tens, ten, ones = digits.rpartition("十")
    count = {digit: value for value, digit in enumerate(CHINESE_DIGITS, 1)}
    return Number(str(count.get(tens, 1) * 10 * bool(ten) + count.get(ones, 0)))


def find_numbers(text: str) -> Numbers:
    """Find the numbers at the start of a `readable` text: digits, English words, Roman numerals, months and letters."""
    text = text[:MOST_CHARACTERS]
    found: list[Number] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _POWER.sub(" ", text))
        found += map(_chinese_number, _CHINESE_ORDINAL.findall(text))
    text = alpha2digit(text.lower(), "en", threshold=0)
    found += [Number(ROMAN[numeral]) for numeral in _ROMAN.findall(text) if numeral in ROMAN]
    found += [_letter_number(letter[0]) for letter in _LETTER.findall(text)]
    found += map(Number, _SIGNED_LETTER.findall(text))
    if _NUMBER.search(text):
        text = _DECIMAL_COMMA.sub(".", _THOUSANDS.sub("", text))
        found += [_number(*parts) for parts in _NUMBER.findall(text)]
        found += [Number(str(MONTHS[after or before])) for after, before in _MONTH.findall(text)]
    if not found:
        return NO_NUMBERS
    each = tuple(set(found))
    return Numbers(each, frozenset(spelling for number in each for spelling in number if spelling))


def find_codes(words: str) -> tuple[str, ...]:
    """Find the `plain_words` that may identify something, such as a model or an order. 500gb and 2024 do not."""
    codes = []
    for word in dict.fromkeys(_CODE.findall(words[:MOST_CHARACTERS])):
        if word.isdigit():
            is_code = len(word) >= SHORTEST_DIGIT_CODE
        else:
            is_code = len(word) >= SHORTEST_CODE and not _MEASURE.fullmatch(word)
        if is_code:
            codes.append(word)
    return tuple(codes)
