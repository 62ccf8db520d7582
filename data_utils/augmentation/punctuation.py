"""The rules that only edit punctuation, and so serve every language: SI, PR and AEDA."""

import random
from itertools import accumulate

import regex

from .edits import Edit, apply_edits, choose_option
from .taggers import cut_chinese

_MARKS = ".,!?;:"
_FULL_WIDTH = str.maketrans(_MARKS, "。，！？；：")
_FINAL_SWAPS = {".": "!", "!": ".", "。": "!", "！": "."}

_CJK = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
# Spans that no punctuation may enter or be edited in. Each starts at the edge of a run, which keeps the scan linear.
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
    """SI: put a comma between clauses, repeat a punctuation mark, or swap or supply the final one."""
    full_width = _uses_full_width(text, language)
    protected = _protected_offsets(text)
    marks = _editable_marks(text, full_width, protected)
    kinds = (
        _comma_edits(text, language, full_width),
        _repeat_edits(marks),
        _final_edits(text, marks, full_width, rng),
    )
    allowed = []
    for edits in kinds:
        allowed.append([edit for edit in edits if not protected[edit[0]]])
    chosen = choose_option(allowed, rng)
    if chosen is None:
        return text
    return apply_edits(text, [chosen])


def insert_pause(text: str, rng: random.Random, language: str) -> str:
    """PR: draw one punctuation mark and insert it, once or doubled, at one or two places between words."""
    gaps = _gaps(text, language)
    if not gaps:
        return _append_mark(text, rng, language)
    marks = rng.choice(_MARKS) * rng.randint(1, 2)
    marks = _style(marks, _uses_full_width(text, language), spaced=bool(_SPACED_MARK.search(text)))
    count = min(len(gaps), rng.randint(1, 2))
    return _insert(text, dict.fromkeys(rng.sample(gaps, count), marks))


def aeda(text: str, rng: random.Random, language: str) -> str:
    """AEDA: insert 1 to 0.3n + 1 random punctuation marks, each as a token of its own, into a text of n words."""
    gaps = _gaps(text, language)
    if not gaps:
        return _append_mark(text, rng, language)
    tokens = cut_chinese(text) if language == "zh" else text.split()
    words = sum(any(map(str.isalnum, token)) for token in tokens)
    count = min(len(gaps), rng.randint(1, int(0.3 * words + 1)))
    full_width = _uses_full_width(text, language)
    insertions = {}
    for gap in rng.sample(gaps, count):
        insertions[gap] = _style(rng.choice(_MARKS), full_width, spaced=True)
    return _insert(text, insertions)


def _editable_marks(text: str, full_width: bool, protected: list[bool]) -> list[Edit]:
    """Find the punctuation marks that SI may edit, each as an edit that puts it in the text's width."""
    marks = []
    for match in [*_LONE_MARK.finditer(text), *_MARK_RUN_END.finditer(text)]:
        start, end = match.span()
        if start > 0 and not protected[start] and not protected[end]:
            marks.append((start, end, _style(match[0], full_width, spaced=False)))
    return marks


def _comma_edits(text: str, language: str, full_width: bool) -> list[Edit]:
    edits = []
    if language in _CLAUSE_STARTS:
        comma = _style(",", full_width, spaced=bool(_SPACED_MARK.search(text)))
        for match in _CLAUSE_STARTS[language].finditer(text):
            edits.append((match.start(), match.end(), comma))
    if language == "zh":
        for match in _HAN_SPACE.finditer(text):
            edits.append((match.start(), match.end(), "，"))
    return edits


def _repeat_edits(marks: list[Edit]) -> list[Edit]:
    """Double each mark. A full stop becomes an ellipsis."""
    return [(start, end, "..." if mark == "." else mark * 2) for start, end, mark in marks]


def _final_edits(text: str, marks: list[Edit], full_width: bool, rng: random.Random) -> list[Edit]:
    """Swap a final full stop and exclamation mark, or supply one where the text ends in a word."""
    text_end = len(text.rstrip())
    edits = []
    for start, end, mark in marks:
        if end == text_end and mark in _FINAL_SWAPS and text[start - 1] not in "!?！？":
            edits.append((start, end, _style(_FINAL_SWAPS[mark], full_width, spaced=False)))
    if text[text_end - 1].isalnum():
        edits.append((text_end, text_end, _draw_final_mark(text, rng, full_width)))
    return edits


def _append_mark(text: str, rng: random.Random, language: str) -> str:
    """Put punctuation at the end of a text that has no gap between words."""
    mark = _draw_final_mark(text, rng, _uses_full_width(text, language))
    return _insert(text, {len(text.rstrip()): mark})


def _draw_final_mark(text: str, rng: random.Random, full_width: bool) -> str:
    """Draw a mark to end a text with. It is never a question mark, which would make the text a question."""
    mark = _style(rng.choice(".!"), full_width, spaced=False)
    if _ENDS_IN_ADDRESS.match(text.rstrip()):
        return f" {mark}"
    return mark


def _word_boundaries(text: str, language: str) -> list[int]:
    if language == "zh":
        ends = list(accumulate(map(len, cut_chinese(text))))[:-1]
        return [end for end in ends if text[end - 1].isalnum() and _CJK.match(text, end)]
    boundaries = []
    for match in _WORD_END.finditer(text):
        if not _CLITIC.match(text, match.start()):
            boundaries.append(match.start())
    for match in _CJK_WORD_END.finditer(text):
        boundaries.append(match.start())
    return boundaries


def _gaps(text: str, language: str) -> list[int]:
    """Return the offsets between two words at which punctuation breaks nothing."""
    protected = _protected_offsets(text)
    gaps = []
    for offset in _word_boundaries(text, language):
        if not protected[offset] and not protected[offset - 1] and not _BOUND.match(text, offset):
            gaps.append(offset)
    return gaps


def _protected_offsets(text: str) -> list[bool]:
    """Flag each offset that lies strictly inside a number, an address or an abbreviation."""
    protected = [False] * (len(text) + 1)
    for match in _PROTECTED.finditer(text):
        for offset in range(match.start() + 1, match.end()):
            protected[offset] = True
    return protected


def _uses_full_width(text: str, language: str) -> bool:
    return language == "zh" or (language == "other" and bool(_CJK.search(text)))


def _style(marks: str, full_width: bool, spaced: bool) -> str:
    """Write punctuation in full width, or else with a space before it if the text is `spaced`."""
    if full_width:
        return marks.translate(_FULL_WIDTH)
    if spaced:
        return f" {marks}"
    return marks


def _insert(text: str, insertions: dict[int, str]) -> str:
    """Insert strings at offsets. Unlike `apply_edits`, this takes linear time for any number of them."""
    pieces = []
    start = 0
    for offset in sorted(insertions):
        pieces += [text[start:offset], insertions[offset]]
        start = offset
    return "".join(pieces) + text[start:]
