"""Tell English and Chinese from all other languages, one text at a time."""

import regex

from .taggers import lemmas

LANGUAGES = ("auto", "en", "zh", "other")

_WINDOW = 400
_HAN = regex.compile(r"\p{Han}")
_KANA_OR_HANGUL = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_ADDRESS = regex.compile(r"(?:https?://|www\.|[@#])[!-~]+|-[lr][rsc]b-")
_WORD = regex.compile(r"(?:(?!\p{Han})[\p{L}\p{M}])+")
_CLITIC = regex.compile(r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b")
# The inflection lexicon holds only open word classes. The first group is rare in any other language.
_TELLING = regex.compile(
    r"the|and|with|this|that|it|its|you|your|they|their|them|she|his|from|but|not|what|which|who|would|should|could"
    r"|are|were|been|have|does|about|than|these|those|there|because|without|into|very"
)
_SHARED = regex.compile(r"a|an|i|he|we|me|my|him|her|us|our|of|to|in|on|at|by|for|as|or|if|so|no|nor|how|why|when")


def detect_language(text: str) -> str:
    """Return "en", "zh" or "other", judged from the start of the text."""
    head = _ADDRESS.sub(" ", text.lstrip()[:_WINDOW].lower())
    words = _WORD.findall(_CLITIC.sub("", head))
    han = len(_HAN.findall(head))
    if han and han >= len(words):
        return "other" if len(_KANA_OR_HANGUL.findall(head)) * 8 > han else "zh"
    telling = sum(bool(_TELLING.fullmatch(word)) for word in words)
    known = sum(
        bool(_TELLING.fullmatch(word) or _SHARED.fullmatch(word) or (len(word) > 1 and word.isascii() and lemmas(word)))
        for word in words
    )
    needed = 0.5 if telling else 0.7  # Names are in no lexicon, so a telling word lowers the bar.
    return "en" if words and known >= needed * len(words) else "other"


def resolve_language(text: str, language: str) -> str:
    """Return `language`, or the text's own language in place of "auto"."""
    if language not in LANGUAGES:
        raise ValueError(f"Unknown augmentation language {language!r}. Choose from: {', '.join(LANGUAGES)}.")
    return detect_language(text) if language == "auto" else language
