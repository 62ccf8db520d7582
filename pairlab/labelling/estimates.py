"""Estimate the first encoder's vectors from the second's and from the words, after a sample that both have read."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import linear_kernel
from sklearn.preprocessing import normalize

from modeling import FewShotForSequenceClassification
from pairlab.labelling.features import Features, make_features

FEWEST_TEXTS = 10_000  # distinct ones. With fewer, the sample is most of the work.
PENALTY = 0.6
ROWS_AT_ONCE = 2048


def can_estimate(model: FewShotForSequenceClassification, texts: Iterable[str]) -> bool:
    """True if there is a second encoder, and running the first on all texts would take long."""
    return len(model.encoders) > 1 and model.device.type == "cpu" and len(set(texts)) >= FEWEST_TEXTS


def _vector_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cosines = first @ second.T
    return cosines * (cosines + 1)


def kernel_ridge(inputs: Features, sample: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Learn the `targets` of the `sample` rows, and estimate those of all rows. Each of the sample is held out.

    The kernel is the cosine of the dense features, its square, and the cosine of the sparse ones.
    """
    vectors = normalize(inputs.dense)
    terms = normalize(inputs.sparse)[:, np.unique(inputs.sparse[sample].indices)]
    sample_vectors, sample_terms = vectors[sample], terms[sample]
    kernel = _vector_kernel(sample_vectors, sample_vectors) + linear_kernel(sample_terms)
    kernel[np.diag_indices_from(kernel)] += PENALTY
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(torch.from_numpy(kernel))).numpy()
    weights = inverse @ targets

    estimates = terms @ (sample_terms.T @ weights)
    for start in range(0, len(estimates), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        estimates[rows] += _vector_kernel(vectors[rows], sample_vectors) @ weights
    estimates[sample] = targets - weights / inverse.diagonal()[:, None]  # leave-one-out, in closed form
    return estimates


def estimated_features(
    model: FewShotForSequenceClassification,
    second_vectors: np.ndarray,
    counts: csr_array,
    sample: np.ndarray,
    sample_features: np.ndarray,
) -> Features:
    """Compute what the model's linear layer reads, with an estimate in place of each of the first encoder's vectors.

    Args:
        model: The model, with its scaling.
        second_vectors: The second encoder's vector of each text.
        counts: The counts of each text's terms.
        sample: The numbers of the texts to learn from.
        sample_features: Their dense features, from both encoders.
    """
    width = model.widths[0]
    features = make_features(model, np.pad(second_vectors, ((0, 0), (width, 0))), counts)
    inputs = Features(features.dense[:, width:], features.sparse)
    features.dense[:, :width] = kernel_ridge(inputs, sample, sample_features[:, :width])
    return features
