"""How far a score, or the difference of two, could move on another sample of examples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

RESAMPLES = 1000


def bootstrap_interval(statistic: Callable[..., float], *columns: Sequence[Any]) -> tuple[float, float]:
    """The 95% percentile interval of `statistic(*columns)`, drawing the same rows from every column."""
    arrays, generator = [np.asarray(column) for column in columns], np.random.default_rng(0)
    draws = (generator.integers(len(arrays[0]), size=len(arrays[0])) for _ in range(RESAMPLES))
    values = np.array([statistic(*(array[rows] for array in arrays)) for rows in draws])
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)


def spearman(first: Any, second: Any) -> float:
    """NaN if either side is constant. Several times faster than scipy's, which also computes a p-value."""
    x, y = (rankdata(side) - (len(side) + 1) / 2 for side in (first, second))
    return float(x @ y / norms) if (norms := np.sqrt((x @ x) * (y @ y))) else np.nan


def macro_f1(labels: np.ndarray, predictions: np.ndarray) -> float:
    """Of class indices. scikit-learn's checks would take most of a bootstrap's time."""
    size = max(labels.max(), predictions.max()) + 1
    counts = np.bincount(labels, minlength=size) + np.bincount(predictions, minlength=size)
    right = np.bincount(labels[labels == predictions], minlength=size)
    return float(np.mean(2 * right[counts > 0] / counts[counts > 0]))


def macro_f1_gain(labels: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> tuple[float, float, float]:
    """Our macro-F1 minus theirs on the same examples, and its paired 95% interval."""
    columns = np.unique([labels, ours, theirs], return_inverse=True)[1].reshape(3, -1)

    def gain(truth: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
        return macro_f1(truth, first) - macro_f1(truth, second)

    return gain(*columns), *bootstrap_interval(gain, *columns)
