"""The features of many texts at once: dense vectors beside sparse TF-IDF, in memory that is linear in the texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array

from data_utils.tfidf import document_frequencies, inverse_frequencies, stack_counts, tfidf
from modeling import FewShotForSequenceClassification
from modeling.processing_fewshot import count_buckets

FEWEST_TEXTS = 2  # that must have a term for it to count


@dataclass
class Features:
    """A matrix with a row for each text, whose first columns are dense and whose others are sparse."""

    dense: np.ndarray
    sparse: csr_array

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: np.ndarray) -> "Features":
        return Features(self.dense[rows], self.sparse[rows])

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.sparse.shape[1]

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Multiply by a matrix of shape (width, outputs)."""
        dense_weights, sparse_weights = np.split(weights, [self.dense.shape[1]])
        return self.dense @ dense_weights + self.sparse @ sparse_weights

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        """Multiply the transpose by a matrix of shape (texts, outputs)."""
        values = values.astype(np.float32)
        return np.vstack([self.dense.T @ values, self.sparse.T @ values])

    def without_empty_columns(self) -> tuple["Features", np.ndarray]:
        """Drop the terms that no text has. Returns the rest, and the numbers of its columns."""
        used = np.unique(self.sparse.indices)
        dense_width = self.dense.shape[1]
        return Features(self.dense, self.sparse[:, used]), np.concatenate([np.arange(dense_width), dense_width + used])


def count_terms(texts: Sequence[str], buckets: int, chunks: int = 1) -> csr_array:
    """Count each text's hashed terms: (texts, buckets)."""
    ids, counts = zip(*(count_buckets(text, buckets, chunks) for text in texts), strict=True)
    return stack_counts(ids, counts, buckets)


def fit_scaling(model: FewShotForSequenceClassification, vectors: np.ndarray, counts: csr_array) -> None:
    """Set the model's centre and term rarities from some texts. No label is needed."""
    frequencies = document_frequencies(counts)
    rarity = inverse_frequencies(frequencies, len(vectors))
    model.rarity.copy_(torch.from_numpy(rarity * (frequencies >= FEWEST_TEXTS)).float())
    model.centre.copy_(torch.from_numpy(vectors.mean(0)))


def dense_features(model: FewShotForSequenceClassification, vectors: np.ndarray) -> np.ndarray:
    """Centre and scale the encoders' vectors, which stand side by side."""
    return model.vector_features(torch.from_numpy(vectors).to(model.device)).cpu().numpy()


def make_features(model: FewShotForSequenceClassification, vectors: np.ndarray, counts: csr_array) -> Features:
    """Compute what the model's linear layer reads. The sparse part equals that of `model.term_features`."""
    weights = tfidf(counts, model.rarity.cpu().numpy()[counts.indices])
    return Features(dense_features(model, vectors), weights * np.float32(model.config.term_weight**0.5))
