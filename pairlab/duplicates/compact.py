"""Hold the vectors and the terms of very many records in less memory."""

import numpy as np
from scipy.sparse import csr_array

from pairlab.duplicates.terms import to_unit_length

HIGHEST_LEVEL = 127


class CompactVectors:
    """Vectors of length 1 or 0, in 8 bits a value. Rows are set and taken as in an array of float32.

    A cosine changes by less than 0.001 on average.
    """

    def __init__(self, size: int, width: int) -> None:
        self.shape = (size, width)
        self._levels = np.zeros(self.shape, np.int8)
        self._scales = np.zeros((size, 1), np.float32)

    def __len__(self) -> int:
        return len(self._levels)

    def __setitem__(self, rows: slice, vectors: np.ndarray) -> None:
        highest = np.abs(vectors).max(1, keepdims=True).clip(min=1e-12)
        levels = (vectors * (HIGHEST_LEVEL / highest)).round()
        self._levels[rows] = levels
        self._scales[rows] = 1 / np.linalg.norm(levels, axis=1, keepdims=True).clip(min=1)

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> np.ndarray:
        vectors = self._levels[rows].astype(np.float32)
        vectors *= self._scales[rows]
        return vectors

    def any(self, axis: int) -> np.ndarray:
        return np.asarray(self._levels.any(axis))


class CompactTerms:
    """Stands in for a sparse array of terms with rows of length 1, and weighs a row only when it is taken.

    Args:
        marks: The terms that each row has.
        weights: That of each term.
    """

    def __init__(self, marks: csr_array, weights: np.ndarray) -> None:
        self._terms = csr_array((marks.indices, marks.indices, marks.indptr), marks.shape)  # one array serves as both
        self._weights = weights

    def weighed(self, rows: np.ndarray | slice) -> tuple[csr_array, np.ndarray]:
        """Return some rows, and their squared lengths before they were scaled."""
        terms = self._terms[rows]
        terms.data = self._weights[terms.indices]
        return terms, to_unit_length(terms)

    def __getitem__(self, rows: np.ndarray | slice) -> csr_array:
        return self.weighed(rows)[0]


Vectors = np.ndarray | CompactVectors
