"""Sparse TF-IDF of hashed terms, in memory that is linear in the texts.

counts = stack_counts(terms_of_each_text, counts_of_each_text, width=2**17)
rarity = inverse_frequencies(document_frequencies(counts), texts=counts.shape[0])
weights = tfidf(counts, rarity[counts.indices])
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

COUNTED_AT_ONCE = 2**24  # terms


def stack_counts(terms: Sequence[np.ndarray], counts: Sequence[np.ndarray], width: int) -> csr_array:
    """Make a row for each text, from its terms in ascending order and their counts."""
    starts = np.cumsum([0, *map(len, terms)])
    index_type = np.int32 if starts[-1] < 2**31 else np.int64
    columns = np.concatenate([np.empty(0, index_type), *terms], dtype=index_type)
    values = np.concatenate([np.empty(0), *counts], dtype=np.float32)
    return csr_array((values, columns, starts.astype(index_type)), (len(terms), width))


def document_frequencies(counts: csr_array, columns: range | None = None) -> np.ndarray:
    """Count the texts that have each term, or each of a block of `columns`. The matrix is not copied."""
    columns = columns or range(counts.shape[1])
    frequencies = np.zeros(len(columns), np.int32)
    for start in range(0, counts.nnz, COUNTED_AT_ONCE):
        terms = counts.indices[start : start + COUNTED_AT_ONCE] - columns.start
        np.add.at(frequencies, terms[(terms >= 0) & (terms < len(columns))], np.int32(1))
    return frequencies


def inverse_frequencies(frequencies: np.ndarray, texts: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Compute each term's rarity: 1 + log((1 + texts) / (1 + frequency))."""
    return np.log((1 + texts) / (1 + frequencies), dtype=dtype) + 1


def tfidf(counts: csr_array, rarity: np.ndarray) -> csr_array:
    """Weigh each term by (1 + log count) x rarity, in rows of length 1. `rarity` is aligned with `counts.indices`."""
    weights = counts.copy()
    weights.data = (np.log(counts.data) + 1) * rarity
    weights.eliminate_zeros()
    return csr_array(normalize(weights))
