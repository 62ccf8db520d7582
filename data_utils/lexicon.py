"""Look up stop words and parts of speech, for the languages that have them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from .augmentation.taggers import word_class
from .languages import common_language
from .rows import Row

logger = logging.getLogger(__name__)

# From SemEval's language codes to ISO 639-1.
ISO_CODES = {
    "afr": "af",
    "arb": "ar",
    "arq": "ar",
    "ary": "ar",
    "eng": "en",
    "esp": "es",
    "hau": "ha",
    "hin": "hi",
    "ind": "id",
    "mar": "mr",
}
COMMON_SHARE = 0.05  # the document frequency above which a word is a stop word, in a language without a list
FEWEST_TEXTS = 200  # to estimate that frequency


def by_language(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Group rows by language, with two-letter codes where known. Rows without one count as `en`, `zh` or `other`."""
    groups = defaultdict(list)
    for row in rows:
        language = row.get("language", "")
        groups[ISO_CODES.get(language, language)].append(row)
    named = {}
    for language, group in groups.items():
        named[language or common_language([row["texts"][0] for row in group])] = group
    return named


def _frequent_words(rows: Sequence[Row], tokenize: Callable[[str], Sequence[str]]) -> list[str]:
    texts: set[str] = set()
    for row in rows:
        texts.update(row["texts"])
    if len(texts) < FEWEST_TEXTS:
        logger.warning("These texts have no stop-word list and are too few to make one. Try --language.")
        return []
    document_frequency: Counter[str] = Counter()
    for text in texts:
        document_frequency.update(set(tokenize(text)))
    return [word for word, count in document_frequency.items() if count > COMMON_SHARE * len(texts)]


def stop_words(rows: Sequence[Row], split: Callable[[str], Sequence[str]]) -> list[str]:
    """Return the stop words of the rows' languages: from Stopwords ISO, or else the words of over 5% of the texts.

    Args:
        rows: The rows.
        split: Tokenizes a text into words.
    """
    import stopwordsiso

    found: set[str] = set()
    for language, group in by_language(rows).items():
        if not stopwordsiso.has_lang(language):
            found.update(_frequent_words(group, split))
            continue
        for entry in stopwordsiso.stopwords(language):
            words = split(entry)
            if len(words) == 1:
                found.add(words[0])
    return sorted(found)


def word_classes(words: Sequence[str], rows: Sequence[Row], split: Callable[[str], Sequence[str]]) -> list[int]:
    """Number each word by its likeliest part of speech. Words that are not English or Chinese get 0.

    Args:
        words: The vocabulary.
        rows: The rows, which show the language of each word.
        split: Tokenizes a text into words.
    """
    groups = by_language(rows)
    word_languages: dict[str, str] = {}
    for language in ("zh", "en"):
        if set(groups) == {language}:  # then the whole corpus is in that language
            word_languages = dict.fromkeys(words, language)
        for row in groups.get(language, ()):
            word_languages.update(dict.fromkeys(split(" ".join(row["texts"])), language))
    tags = []
    for word in words:
        tags.append(word_class(word, word_languages[word]) if word in word_languages else "")
    numbers = {tag: number for number, tag in enumerate(sorted({"", *tags}))}
    return [numbers[tag] for tag in tags]
