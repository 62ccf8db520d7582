"""The part-of-speech and inflection libraries, each loaded on first use. All carry their data in their wheels."""

from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

_LONGEST_WORD = 24  # HanTa's analysis of an unknown word is quadratic in its length.


def tag_english(words: list[str]) -> list[str]:
    """Return one CLAWS5 tag per word: VVZ "goes", VVD "went", VM0 "must", AJ0 "good", NN1 "film" and so on."""
    return list(_hanta().tag_sent([word[-_LONGEST_WORD:] for word in words], taglevel=0, casesensitive=False))


def tag_chinese(text: str) -> list[tuple[str, str]]:
    """Split a text into dictionary words with their jieba tags."""
    import rjieba

    # The HMM glues a subject to its predicate as one new word (菜太少), which hides the predicate.
    return rjieba.tag(text, False)


def word_class(word: str, language: str) -> str:
    """Return the first letter of a lone word's likeliest tag, in `en` or `zh`: n for nouns, v for verbs and so on."""
    if language == "en":
        tag = tag_english([word])[0]
    else:
        _, tag = tag_chinese(word)[0]
    return tag[0].lower()


def cut_chinese(text: str) -> list[str]:
    """Split a text into words, keeping unknown words such as names whole."""
    import rjieba

    return rjieba.cut(text)


@lru_cache(maxsize=1 << 16)
def lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """Return the lemmas of a lower-case English word by part of speech; nothing for a word outside the lexicon."""
    import lemminflect

    return dict(lemminflect.getAllLemmas(word))


@lru_cache(maxsize=1 << 14)
def verb_forms(lemma: str, tag: str) -> tuple[str, ...]:
    """Return the spellings of an English verb for a Penn Treebank tag (VBZ, VBD, VBN, VBG), the commonest first."""
    import lemminflect

    return tuple(lemminflect.getInflection(lemma, tag))


@cache
def _hanta() -> Any:
    from HanTa.HanoverTagger import HanoverTagger

    # Given a bare name, HanTa would unpickle a file of that name from the working directory first.
    return HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))
