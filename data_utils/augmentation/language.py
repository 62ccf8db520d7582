"""Tell English and Chinese from all other languages, one text at a time."""

import regex

from .taggers import lemmas

LANGUAGES = ("auto", "en", "zh", "other")

_WINDOW = 400  # characters that are examined
_HAN = regex.compile(r"\p{Han}")
_KANA_OR_HANGUL = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_ADDRESS = regex.compile(r"(?:https?://|www\.|[@#])[!-~]+|-[lr][rsc]b-")
_WORD = regex.compile(r"(?:(?!\p{Han})[\p{L}\p{M}])+")
_CLITIC = regex.compile(r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b")
# The inflection lexicon holds only open word classes. The first group is rare in any other language.
_DISTINCTIVE = regex.compile(
    r"the|and|with|this|that|it|its|you|your|they|their|them|she|his|from|but|not|what|which|who|would|should|could"
    r"|are|were|been|have|does|about|than|these|those|there|because|without|into|very"
)
_SHARED = regex.compile(r"a|an|i|he|we|me|my|him|her|us|our|of|to|in|on|at|by|for|as|or|if|so|no|nor|how|why|when")


def _is_english_word(word: str) -> bool:
    if _DISTINCTIVE.fullmatch(word) or _SHARED.fullmatch(word):
        return True
    return len(word) > 1 and word.isascii() and bool(lemmas(word))


def detect_language(text: str) -> str:
    """Return "en", "zh" or "other", judged from the start of the text."""
    start = _ADDRESS.sub(" ", text.lstrip()[:_WINDOW].lower())
    words = _WORD.findall(_CLITIC.sub("", start))
    han_characters = len(_HAN.findall(start))
    if han_characters and han_characters >= len(words):
        if 8 * len(_KANA_OR_HANGUL.findall(start)) > han_characters:
            return "other"
        return "zh"
    needed = 0.7
    if any(map(_DISTINCTIVE.fullmatch, words)):
        needed = 0.5  # names are in no lexicon, so a distinctive word lowers the bar
    if words and sum(map(_is_english_word, words)) >= needed * len(words):
        return "en"
    return "other"


def resolve_language(text: str, language: str) -> str:
    """Return `language`, or the text's own language in place of "auto"."""
    if language not in LANGUAGES:
        raise ValueError(f"Unknown augmentation language {language!r}. Choose from: {', '.join(LANGUAGES)}.")
    return detect_language(text) if language == "auto" else language
