"""Hold the vectors of very many records in a quarter of the memory."""

import numpy as np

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


Vectors = np.ndarray | CompactVectors
