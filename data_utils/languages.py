"""Tell whether some texts are English, Chinese or neither. Every choice of a default encoder follows this rule."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex

from .augmentation import detect_language
from .rows import sample

SAMPLED_TEXTS = 2000
MOST_FOREIGN = 0.02  # of English texts
FEWEST_CHINESE = 0.9  # a Chinese encoder also reads names and short English remarks
FEWEST_PLAIN_ENGLISH = 0.1
LATIN_LANGUAGES = ("af", "da", "de", "es", "fr", "ha", "id", "it", "nl", "no", "pt", "sv", "sw", "tl")

_WORD = regex.compile(r"\p{L}+")


@cache
def _foreign_stop_words() -> set[str]:
    import stopwordsiso

    return {word for word in stopwordsiso.stopwords(LATIN_LANGUAGES) if len(word) > 1} - stopwordsiso.stopwords("en")


def is_foreign(text: str) -> bool:
    """True if a text shows signs of a language other than English. Names, codes and jargon are none."""
    words = _WORD.findall(text[:400].lower())
    accented = sum(not word.isascii() for word in words)
    stop_words = sum(word in _foreign_stop_words() for word in words)
    return accented > 0.2 * len(words) or accented + stop_words >= max(2, 0.2 * len(words))


def common_language(texts: Sequence[str]) -> str:
    """Return `en` or `zh` if nearly all texts are in that language, and `other` for any other language or a mix."""
    sampled = sample(sorted({text for text in texts if text.strip()}), SAMPLED_TEXTS, seed=0)
    if not sampled:
        return "en"
    languages = [detect_language(text) for text in sampled]
    counts = Counter(languages)
    if counts["zh"] >= FEWEST_CHINESE * len(sampled):
        return "zh"
    foreign = sum(language != "en" and is_foreign(text) for language, text in zip(languages, sampled, strict=True))
    if foreign <= MOST_FOREIGN * len(sampled) and counts["en"] >= FEWEST_PLAIN_ENGLISH * len(sampled):
        return "en"
    return "other"
