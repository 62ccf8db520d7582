"""The formulas of all metrics, with sample weights.

`weights` has the shape (resamples, rows) and says how often each resample holds each row. One call thus scores a whole
batch of bootstrap resamples, where scikit-learn and scipy would need a call for each. Without weights, each row counts
once and every result has length 1.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array


def _group_totals(weights: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """Sum the weights of the rows in each of `size` groups: (resamples, rows) -> (resamples, size)."""
    rows = len(groups)
    membership = csr_array((np.ones(rows), (np.arange(rows), groups)), shape=(rows, size))
    return weights @ membership


def classification_metrics(
    labels: np.ndarray,
    predictions: np.ndarray,
    names: Sequence[str],
    positive: str | None = None,
    weights: np.ndarray | None = None,
    by_class: bool = False,
) -> dict[str, np.ndarray]:
    """Compute accuracy, precision, recall and F1 in each resample.

    Macro averages leave out the classes that occur in neither the labels nor the predictions.

    Args:
        labels: The true class of each row, as an index into `names`.
        predictions: The predicted class of each row, likewise.
        names: The names of the classes.
        positive: The class that `precision`, `recall` and `f1` describe. Without one, they are macro averages.
        weights: How often each resample holds each row.
        by_class: Add `precision/NAME`, `recall/NAME` and `f1/NAME` for each class that occurs.
    """
    if weights is None:
        weights = np.ones((1, len(labels)))
    actual = _group_totals(weights, labels, len(names))
    predicted = _group_totals(weights, predictions, len(names))
    correct = labels == predictions
    true_positives = _group_totals(weights[:, correct], labels[correct], len(names))
    occurs = actual + predicted > 0

    metrics = {"accuracy": true_positives.sum(1) / actual.sum(1)}
    for metric, denominator in (("precision", predicted), ("recall", actual), ("f1", (actual + predicted) / 2)):
        values = np.divide(true_positives, denominator, out=np.zeros_like(denominator), where=denominator > 0)
        metrics[f"macro_{metric}"] = values.sum(1) / occurs.sum(1)
        if positive is None:
            metrics[metric] = metrics[f"macro_{metric}"]
        else:
            metrics[metric] = values[:, names.index(positive)]
        if by_class:
            for index in np.flatnonzero(occurs.any(0)).tolist():
                metrics[f"{metric}/{names[index]}"] = values[:, index]
    return metrics


def tag_metrics(
    labels: np.ndarray,
    predictions: np.ndarray,
    names: Sequence[str],
    weights: np.ndarray | None = None,
    by_class: bool = False,
) -> dict[str, np.ndarray]:
    """Compute micro and macro averages over tags, and as `accuracy` the fraction of rows with exactly the right tags.

    `labels` and `predictions` are booleans of shape (rows, tags). All else is as in `classification_metrics`.
    """
    if weights is None:
        weights = np.ones((1, len(labels)))
    actual = weights @ labels
    predicted = weights @ predictions
    true_positives = weights @ (labels & predictions)
    occurs = actual + predicted > 0

    metrics = {"accuracy": weights @ (labels == predictions).all(1) / weights.sum(1)}
    for metric, denominator in (("precision", predicted), ("recall", actual), ("f1", (actual + predicted) / 2)):
        values = np.divide(true_positives, denominator, out=np.zeros_like(denominator), where=denominator > 0)
        metrics[f"micro_{metric}"] = true_positives.sum(1) / denominator.sum(1).clip(min=1e-9)
        metrics[f"macro_{metric}"] = values.sum(1) / occurs.sum(1).clip(min=1)
        if by_class:
            for index in np.flatnonzero(occurs.any(0)).tolist():
                metrics[f"{metric}/{names[index]}"] = values[:, index]
    return metrics


def _ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rank the values within each resample, with ties averaged. They are sorted only once."""
    distinct, groups = np.unique(values, return_inverse=True)
    counts = _group_totals(weights, groups, len(distinct))
    return (counts.cumsum(1) - counts / 2)[:, groups]


def _centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - (values * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)


def _pearson(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x = _centred(first, weights)
    y = _centred(second, weights)
    covariance = (weights * x * y).sum(1)
    scale = np.sqrt((weights * x * x).sum(1) * (weights * y * y).sum(1))
    return np.divide(covariance, scale, out=np.full(len(weights), np.nan), where=scale > 0).clip(-1, 1)


def correlations(labels: ArrayLike, predictions: ArrayLike, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Compute `spearman` and `pearson` in each resample. They are NaN if either side is constant or holds a NaN."""
    first = np.asarray(labels, float)
    second = np.asarray(predictions, float)
    if weights is None:
        weights = np.ones((1, len(first)))
    if not len(first) or np.isnan(first).any() or np.isnan(second).any():
        return {"spearman": np.full(len(weights), np.nan), "pearson": np.full(len(weights), np.nan)}
    return {
        "spearman": _pearson(_ranks(first, weights), _ranks(second, weights), weights),
        # The shift makes a constant exactly 0, whereas its mean could be off by a rounding error.
        "pearson": _pearson(first - first[0], second - second[0], weights),
    }


def as_floats(metrics: dict[str, np.ndarray]) -> dict[str, float]:
    """Unwrap metrics that were computed without weights."""
    return {name: float(values[0]) for name, values in metrics.items()}
