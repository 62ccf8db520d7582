"""Stop words and parts of speech, for the languages that have them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from .augmentation.taggers import word_class
from .corpus import main_language
from .rows import Row

logger = logging.getLogger(__name__)

ISO_CODES = {
    **{"afr": "af", "arb": "ar", "arq": "ar", "ary": "ar", "eng": "en"},
    **{"esp": "es", "hau": "ha", "hin": "hi", "ind": "id", "mar": "mr"},
}
COMMON_SHARE, FEWEST_TEXTS = 0.05, 200


def by_language(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """By two-letter code where there is one. Rows that name no language are English, Chinese or `other`."""
    groups = defaultdict(list)
    for row in rows:
        groups[ISO_CODES.get(name := row.get("language", ""), name)].append(row)
    return {name or main_language(group): group for name, group in groups.items()}


def stop_words(rows: Sequence[Row], split: Callable[[str], Sequence[str]]) -> list[str]:
    """Each language's list from Stopwords ISO; without one, the words of more than 5% of its texts."""
    import stopwordsiso

    found: set[str] = set()
    for language, group in by_language(rows).items():
        texts = {text for row in group for text in row["texts"]}
        if stopwordsiso.has_lang(language):
            found.update(words[0] for entry in stopwordsiso.stopwords(language) if len(words := split(entry)) == 1)
        elif len(texts) >= FEWEST_TEXTS:
            counts = Counter(word for text in texts for word in set(split(text)))
            found.update(word for word, count in counts.items() if count > COMMON_SHARE * len(texts))
        else:
            logger.warning("These texts have no stop-word list and are too few to make one. Try --language.")
    return sorted(found)


def word_classes(words: Sequence[str], rows: Sequence[Row], split: Callable[[str], Sequence[str]]) -> list[int]:
    """A number for the likeliest part of speech of each word of the English and Chinese `rows`; otherwise 0."""
    groups = by_language(rows)
    spoken = {
        word: name for name in ("zh", "en") for row in groups.get(name, ()) for word in split(" ".join(row["texts"]))
    }
    only = next(iter(groups)) if set(groups) in ({"en"}, {"zh"}) else None  # then the whole corpus is in it
    tags = [word_class(word, name) if (name := only or spoken.get(word)) else "" for word in words]
    numbers = {tag: number for number, tag in enumerate(sorted({"", *tags}))}
    return [numbers[tag] for tag in tags]
