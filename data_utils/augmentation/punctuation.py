"""The rules that only edit marks, and so serve every language: SI, PR and AEDA."""

import random
from itertools import accumulate

import regex

from .taggers import cut_chinese

Edit = tuple[int, int, str]  # Start, end and replacement.

_MARKS = ".,!?;:"
_FULL_WIDTH = str.maketrans(_MARKS, "。，！？；：")
_SWAPS = {".": "!", "!": ".", "。": "!", "！": "."}

_CJK = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
# Spans that no mark may enter or be edited in. Each starts at the edge of a run, which keeps the scan linear.
_PROTECTED = regex.compile(
    r"(?:https?://|www\.)[^\s，。！？；：]+"
    r"|(?<![\w.+-])[\w.+-]++@[a-z\d.-]*[a-z\d]"
    r"|&#?[a-z\d]{1,8};"
    r"|\b(?:mrs?|ms|dr|prof|st|vs|jr|sr|etc|(?:[a-z]\.){1,4}[a-z])\."
    r"|(?:[$€£¥￥] ?)?\d++(?:[.,:：/ -]\d++)*+(?: ?%|[多个]{0,2}\p{Han})?"
    r"|[一二两三四五六七八九十半几俩]{1,4}[多个半]{0,3}(?:小时|分钟)"
    r"|(?<![a-z\d])[a-z\d]++(?:[._:/][a-z\d]++)++",
    regex.IGNORECASE,
)
_CLITIC = regex.compile(r"\s+(?:n['’]t|['’](?:s|re|ve|ll|d|m)?)(?!\w)", regex.IGNORECASE)
_WORD_END = regex.compile(r"(?<=\w)\s+(?=\w)")
# A mark after a negation would cut it off from its word ("not. good"), and one before a particle would strand that.
_BOUND = regex.compile(
    r"(?<=\b(?:not|no|never|cannot)|n['’]t|[不没沒别无]|[没沒]有|不[是太会能够])|[了的得着过吗呢吧啊们]", regex.I
)
_ENDS_IN_ADDRESS = regex.compile(r"(?:://|www\.|@)[!-~]{1,2000}$", regex.REVERSE)
_CJK_WORD_END = regex.compile(r"(?<=\p{Hiragana})(?=\p{Katakana})")
_LONE_MARK = regex.compile(r"(?<![.,!?;。，！？；])(?:[.,!?;](?=\s|$|\p{Han})|[。，！？；](?![.,!?;。，！？；]))")
_MARK_RUN_END = regex.compile(r"[!?！？](?=\s|$)")
_SPACED_MARK = regex.compile(r"\s[.,!?;:](?:\s|$)")
_CLAUSE_STARTS = {
    "en": regex.compile(
        r"(?<=\w)(?<!\b(?:and|but|or|not|just|only|even|all|nothing|anything|everything|help|mostly|partly|simply))"
        r"(?= (?:because|although|whereas|unless|even (?:though|if)"
        r"|(?:but|while|though|yet) (?:i|you|he|she|it|we|they|there|the|this))\b)",
        regex.IGNORECASE,
    ),
    "zh": regex.compile(r"(?<=\p{Han}{2})(?<![是就也都不之只正还])(?=(?:但是|所以|而且|因为|否则)\p{Han}{2})"),
}
_HAN_SPACE = regex.compile(r"(?<=\p{Han}) +(?=\p{Han})")


def insert_symbol(text: str, rng: random.Random, language: str) -> str:
    """SI: put a comma between clauses, repeat a mark, or swap or supply the final full stop or exclamation mark."""
    wide, inside, end = _is_wide(text, language), _protected(text), len(text.rstrip())
    commas: list[Edit] = []
    repeats: list[Edit] = []
    finals: list[Edit] = []
    if language in _CLAUSE_STARTS:
        comma = _style(",", wide, bool(_SPACED_MARK.search(text)))
        commas = [(match.start(), match.end(), comma) for match in _CLAUSE_STARTS[language].finditer(text)]
    if language == "zh":
        commas += [(match.start(), match.end(), "，") for match in _HAN_SPACE.finditer(text)]
    for match in (*_LONE_MARK.finditer(text), *_MARK_RUN_END.finditer(text)):
        if match.start() and not inside[match.end()] and not inside[match.start()]:
            mark = match[0].translate(_FULL_WIDTH) if wide else match[0]
            repeats.append((match.start(), match.end(), mark * (3 if mark == "." else 2)))
            if match.end() == end and mark in _SWAPS and text[match.start() - 1] not in "!?！？":
                finals.append((match.start(), match.end(), _style(_SWAPS[mark], wide, spaced=False)))
    if text[end - 1].isalnum():
        finals.append((end, end, _closing(text, rng.choice(".!"), wide)))
    kinds = [kept for kind in (commas, repeats, finals) if (kept := [edit for edit in kind if not inside[edit[0]]])]
    if not kinds:
        return text
    start, stop, replacement = rng.choice(rng.choice(kinds))
    return text[:start] + replacement + text[stop:]


def insert_pause(text: str, rng: random.Random, language: str) -> str:
    """PR: draw one mark and insert it, once or doubled, at one or two places between words."""
    gaps = _gaps(text, language)
    if not gaps:
        return _append(text, rng, language)
    marks = _style(rng.choice(_MARKS) * rng.randint(1, 2), _is_wide(text, language), bool(_SPACED_MARK.search(text)))
    return _insert(text, dict.fromkeys(rng.sample(gaps, min(len(gaps), rng.randint(1, 2))), marks))


def aeda(text: str, rng: random.Random, language: str) -> str:
    """AEDA: insert 1 to 0.3n + 1 random marks, each as a token of its own, into a text of n words."""
    words = cut_chinese(text) if language == "zh" else text.split()
    most = int(0.3 * sum(any(map(str.isalnum, word)) for word in words) + 1)
    gaps = _gaps(text, language)
    if not gaps:
        return _append(text, rng, language)
    places = rng.sample(gaps, min(len(gaps), rng.randint(1, most)))
    wide = _is_wide(text, language)
    return _insert(text, {place: _style(rng.choice(_MARKS), wide, spaced=True) for place in places})


def _append(text: str, rng: random.Random, language: str) -> str:
    """Mark the end of a text that has no gap, never with a question mark, which would make it a question."""
    return _insert(text, {len(text.rstrip()): _closing(text, rng.choice(".!"), _is_wide(text, language))})


def _closing(text: str, mark: str, wide: bool) -> str:
    return " " * bool(_ENDS_IN_ADDRESS.match(text.rstrip())) + _style(mark, wide, spaced=False)


def _gaps(text: str, language: str) -> list[int]:
    """Return the offsets between two words at which a mark breaks nothing."""
    if language == "zh":
        ends = list(accumulate(map(len, cut_chinese(text))))[:-1]
        gaps = [end for end in ends if text[end - 1].isalnum() and _CJK.match(text, end)]
    else:
        gaps = [match.start() for match in _WORD_END.finditer(text) if not _CLITIC.match(text, match.start())]
        gaps += [match.start() for match in _CJK_WORD_END.finditer(text)]
    inside = _protected(text)
    return [gap for gap in gaps if not inside[gap] and not inside[gap - 1] and not _BOUND.match(text, gap)]


def _protected(text: str) -> list[bool]:
    """Flag each offset that lies strictly inside a number, an address or an abbreviation."""
    inside = [False] * (len(text) + 1)
    for match in _PROTECTED.finditer(text):
        inside[match.start() + 1 : match.end()] = [True] * (len(match[0]) - 1)
    return inside


def _is_wide(text: str, language: str) -> bool:
    return language == "zh" or (language == "other" and bool(_CJK.search(text)))


def _style(marks: str, wide: bool, spaced: bool) -> str:
    return marks.translate(_FULL_WIDTH) if wide else " " * spaced + marks


def _insert(text: str, insertions: dict[int, str]) -> str:
    pieces, start = [], 0
    for place in sorted(insertions):
        pieces += [text[start:place], insertions[place]]
        start = place
    return "".join(pieces) + text[start:]
