"""Splitting text of any script into words, and into hashed terms."""

import re
import unicodedata
import zlib
from collections.abc import Collection

import numpy as np
import regex

LONGEST_TEXT = 10_000  # characters
LONGEST_GRAM = 5
# A term's kind is its id modulo KINDS. 1 to 5 are character n-grams, and GAPPED is a trigram without its middle.
WORD, STOP_WORD, GAPPED, KINDS = 0, 6, 7, 8

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SPACED_PART = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1)[[{_UNSPACED}]&&\p{{L}}]\p{{M}}*|{_SPACED_PART}+")
_ASCII_WORD = re.compile("[a-z0-9]+")  # the same for plain text, and several times as fast
# Joiners and other invisible characters, and Arabic's optional vowel signs and stretching.
_OPTIONAL = regex.compile(r"[[\p{Cf}--\u200b]\u064b-\u0652\u0670\u0640]", regex.V1)


def split_words(text: str) -> list[str]:
    """Split text into case-folded words without punctuation. In a script without spaces, each character is a word."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    normalised = _OPTIONAL.sub("", unicodedata.normalize("NFKC", text))
    return _WORD.findall(normalised.casefold())


def word_hash(word: str) -> int:
    return zlib.crc32(word.encode())


def _mixed(hashes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    hashes = (hashes + codes) * np.uint64(0x9E3779B97F4A7C15)
    return hashes ^ (hashes >> np.uint64(29))


def _gram_hashes(text: str) -> dict[int, np.ndarray]:
    """Hash the character n-grams of `text`, with a space at either end. The keys are the kinds of n-gram."""
    if text:
        text = f" {text} "
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    grams = {1: _mixed(np.zeros_like(codes), codes)}
    for size in range(2, LONGEST_GRAM + 1):
        grams[size] = _mixed(grams[size - 1][:-1], codes[size - 1 :])
    grams[GAPPED] = _mixed(~grams[1][:-2], codes[2:])
    return grams


def term_ids(text: str, stop_words: Collection[str] = ()) -> np.ndarray:
    """Give an id to each word and each character n-gram of `text`. Checkpoints hold tables that these ids index."""
    text = text[:LONGEST_TEXT]
    words = split_words(text)
    word_ids = []
    for word in words:
        kind = STOP_WORD if word in stop_words else WORD
        word_ids.append(word_hash(word) * KINDS + kind)
    parts = [np.array(word_ids, np.uint64)]
    joined = " ".join(words or text.split())  # a text may be all symbols
    for kind, hashes in _gram_hashes(joined).items():
        parts.append((hashes >> np.uint64(5)) * np.uint64(KINDS) + np.uint64(kind))
    return np.concatenate(parts).astype(np.int64)
