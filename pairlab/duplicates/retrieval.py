"""Find each text's nearest neighbours by cosine: exactly, or with FAISS where that would take long."""

import logging
import platform
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pairlab.duplicates.compact import Vectors

logger = logging.getLogger(__name__)
Neighbours = tuple[np.ndarray, np.ndarray]  # cosines and key indices, each of shape (queries, neighbours)

MOST_EXACT = 30_000**2  # comparisons, on a CPU
BLOCK_SIZE = 30_000_000  # cosines that the exact search holds at once
PROBES = (24, 48)  # the fewest and the most clusters that FAISS searches for each query
SCANNED_KEYS = 12_000  # for each query, as far as those allow
SHORTLIST = 3  # candidates from FAISS for each neighbour that is wanted
TRAINING_KEYS = 64  # for each cluster
ADDED_KEYS = 20_000  # at once
FEWEST_COMPRESSED = 1000  # keys, to learn their compression from
RERANKED_VALUES = 250_000  # of the candidates' vectors, held at once: few enough to stay in the cache


def _exact_search(queries: np.ndarray, keys: np.ndarray, count: int, device: str) -> Neighbours:
    device_keys = torch.from_numpy(keys).to(device)
    cosines = []
    indices = []
    for block in torch.from_numpy(queries).split(max(1, BLOCK_SIZE // len(keys))):
        nearest = (block.to(device) @ device_keys.T).topk(count)
        cosines.append(nearest.values)
        indices.append(nearest.indices)
    return torch.cat(cosines).cpu().numpy(), torch.cat(indices).cpu().numpy()


def _inverted_file(keys: Vectors, rows: np.ndarray) -> Any:
    """Build FAISS's inverted-file index of `keys[rows]`. Returns None if FAISS cannot be used."""
    # FAISS and torch each bring an OpenMP library, and on macOS the second one aborts the process.
    if platform.system() == "Darwin":
        return None
    try:
        import faiss
    except ImportError:
        logger.warning("Comparing every text with every other. For a faster search: pip install 'pairlab[faiss]'")
        return None
    clusters = max(1, min(round(2 * len(rows) ** 0.5), len(rows) // 39))  # FAISS wants 39 points for each
    width = keys.shape[1]
    # Four bits for every two dimensions are scanned ten times as fast as the vectors themselves.
    storage = f"PQ{width // 2}x4fs" if len(rows) >= FEWEST_COMPRESSED and width % 2 == 0 else "Flat"
    # The distance ranks as the cosine does, and suffers less from compression where all vectors point one way.
    index: Any = faiss.index_factory(width, f"IVF{clusters},{storage}", faiss.METRIC_L2)
    index.cp.max_points_per_centroid = TRAINING_KEYS
    index.nprobe = int(np.clip(SCANNED_KEYS * clusters // len(rows), *PROBES))
    index.train(keys[rows[:: max(1, len(rows) // (TRAINING_KEYS * clusters))]])
    for start in range(0, len(rows), ADDED_KEYS):
        block = rows[start : start + ADDED_KEYS]
        index.add_with_ids(keys[block], block)
    return index


def _approximate_search(queries: np.ndarray, keys: Vectors, count: int, index: Any) -> Neighbours:
    """Get a shortlist for each query from FAISS, and keep the best of it by their exact cosines."""
    _, shortlists = index.search(queries, SHORTLIST * count)
    cosines = np.empty(shortlists.shape, np.float32)
    step = max(1, RERANKED_VALUES // (shortlists.shape[1] * keys.shape[1]))
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        cosines[block] = np.einsum("qd,qcd->qc", queries[block], keys[shortlists[block]])
    cosines[shortlists < 0] = -np.inf
    best = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(cosines, best, 1), np.take_along_axis(shortlists, best, 1)


class VectorSearch:
    """Finds the nearest of some vectors of length 1.

    Args:
        keys: The vectors.
        exact: Never search approximately, as is otherwise done among many keys on a CPU.
        device: Where to search. By default on CUDA, if it is available.
        rows: The keys to search among, in ascending order. By default all.
    """

    def __init__(self, keys: Vectors, exact: bool, device: str | None, rows: Sequence[int] | None = None) -> None:
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        self._rows = np.arange(len(keys)) if rows is None else np.asarray(rows)
        size = len(self._rows)
        self._index = None
        if not exact and torch.device(self.device).type == "cpu" and size**2 > MOST_EXACT:
            self._index = _inverted_file(keys, self._rows)
        # Only the exact search needs its keys side by side, which takes a copy.
        self._keys = keys if self.is_approximate else keys[slice(None) if size == len(keys) else self._rows]

    @property
    def is_approximate(self) -> bool:
        return self._index is not None

    def search(self, queries: np.ndarray, count: int) -> Neighbours:
        """Return up to `count` neighbours of each query. An approximate search pads its indices with -1."""
        count = min(count, len(self._rows))
        if self._index is not None:
            return _approximate_search(queries, self._keys, count, self._index)
        cosines, places = _exact_search(queries, self._keys[:], count, self.device)
        return cosines, self._rows[places]


def near_pairs(vectors: np.ndarray, most: int) -> np.ndarray:
    """Pair each vector with its `most` nearest others at a cosine from 0, on the CPU. No pair is listed twice."""
    cosines, indices = VectorSearch(vectors, exact=False, device="cpu").search(vectors, most + 1)
    is_near = (cosines >= 0) & (indices >= 0) & (indices != np.arange(len(vectors))[:, None])
    is_taken = is_near & (is_near.cumsum(1) <= most)
    return np.unique(np.sort(np.stack([is_taken.nonzero()[0], indices[is_taken]], axis=1)), axis=0)
