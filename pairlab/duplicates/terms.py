"""Find the words and character trigrams of many texts at once, as hashed columns of a sparse matrix."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

BUCKET_BITS = 22
BUCKETS = 2**BUCKET_BITS
GRAM_CHARACTERS = 200  # of each text. Beyond them only words count.
CHUNK = 5_000  # texts
SPACE, LINE_END = map(ord, " \n")


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """Spread each bit of the numbers over all 64."""
    for _ in range(2):
        numbers = numbers * np.uint64(0x9E3779B97F4A7C15)
        numbers ^= numbers >> np.uint64(29)
    return numbers


def _terms_of_chunk(texts: Sequence[str]) -> csr_array:
    joined = "".join(f" {text} \n" for text in texts)
    codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    lengths = np.array([len(text) + 3 for text in texts], int)
    rows = np.repeat(np.arange(len(texts)), lengths)
    places = np.arange(len(codes))
    in_text = places - (lengths.cumsum() - lengths)[rows]

    starts = np.flatnonzero(in_text < np.minimum(lengths - 3, GRAM_CHARACTERS)[rows])
    grams = _mixed(codes[starts] << np.uint64(42) | codes[starts + 1] << np.uint64(21) | codes[starts + 2])

    is_letter = (codes != SPACE) & (codes != LINE_END)
    in_word = places - np.maximum.accumulate(np.where(is_letter, 0, places))
    letters = _mixed(codes << np.uint64(21) | in_word.astype(np.uint64)) * is_letter
    word_starts = np.flatnonzero(in_word * is_letter == 1)
    words = np.add.reduceat(letters, word_starts) if len(word_starts) else letters[:0]

    columns = (np.concatenate([grams, words]) >> np.uint64(64 - BUCKET_BITS)).astype(np.int32)
    owners = np.concatenate([rows[starts], rows[word_starts]]).astype(np.int32)
    return csr_array((np.ones(len(columns), bool), (owners, columns)), (len(texts), BUCKETS))


def find_terms(texts: Sequence[str]) -> csr_array:
    """Mark the terms that each text of `plain_words` has."""
    chunks = [_terms_of_chunk(texts[start : start + CHUNK]) for start in range(0, max(1, len(texts)), CHUNK)]
    return vstack(chunks, "csr")


def to_unit_length(terms: csr_array) -> np.ndarray:
    """Scale each row in place. Returns their squared lengths before."""
    squares = csr_array((np.square(terms.data), terms.indices, terms.indptr), terms.shape)
    mass = squares.sum(1)
    terms.data /= np.repeat(np.sqrt(mass), np.diff(terms.indptr))
    return mass
