"""Each text's nearest neighbours by cosine: exactly, or by FAISS where that would take long."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

logger = logging.getLogger(__name__)

MOST_EXACT = 30_000**2  # comparisons, on a CPU
PROBES, CHECKED_QUERIES = 24, 500


@dataclass
class Candidates:
    """`pairs` holds (query, key) places, each pair once. `crowded` queries had more neighbours than were taken.

    After an approximate search, `recall` is the share of the true neighbours that it found for a sample of queries.
    """

    pairs: np.ndarray
    cosines: np.ndarray
    crowded: int
    recall: float | None = None


def _exact(queries: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    stored, block = torch.from_numpy(keys).to(device), max(1, 30_000_000 // len(keys))
    parts = [(part.to(device) @ stored.T).topk(count) for part in torch.from_numpy(queries).split(block)]
    cosines, places = (torch.cat(side).cpu().numpy() for side in zip(*parts, strict=True))
    return cosines, places


def _approximate(queries: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    try:
        import faiss
    except ImportError:
        logger.warning("Comparing every text with every other. For a faster search: pip install 'pairlab[faiss]'")
        return None
    cells = max(1, min(round(2 * len(keys) ** 0.5), len(keys) // 39))  # FAISS wants 39 points for each
    index: Any = faiss.index_factory(keys.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid, index.nprobe = 64, PROBES
    index.train(keys)
    index.add(keys)
    return index.search(queries, count)


def find_candidates(queries: np.ndarray, keys: np.ndarray | None, most: int, lowest: float, exact: bool) -> Candidates:
    """Up to `most` keys for each query, with a cosine of at least `lowest`. Without `keys`, the other queries.

    Vectors have length 1.
    """
    own, keys = keys is None, queries if keys is None else keys
    if not len(queries) or not len(keys):
        return Candidates(np.empty((0, 2), int), np.empty(0), 0)
    count, recall = min(most + 1 + own, len(keys)), None
    large = len(queries) * len(keys) > MOST_EXACT and not exact and not torch.cuda.is_available()
    found = _approximate(queries, keys, count) if large else None
    cosines, places = found or _exact(queries, keys, count)
    rows = np.arange(len(queries))[:, None]
    near = (cosines >= lowest) & (places >= 0) & ~(own & (places == rows))
    if found:
        sample = rows[:: max(1, len(rows) // CHECKED_QUERIES)]
        true_cosines, true = _exact(queries[sample[:, 0]], keys, count)
        wanted = (true_cosines >= lowest) & ~(own & (true == sample))
        recall = float((true[:, :, None] == places[sample]).any(2)[wanted].mean()) if wanted.any() else 1.0
    taken = near & (near.cumsum(1) <= most)
    pairs = np.stack([taken.nonzero()[0], places[taken]], 1)
    pairs, first = np.unique(np.sort(pairs) if own else pairs, axis=0, return_index=True)
    return Candidates(pairs, cosines[taken][first].clip(max=1).astype(float), int((near.sum(1) > most).sum()), recall)
