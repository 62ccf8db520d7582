"""Confidence intervals and significance tests."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

from pairlab.evaluation.weighted import classification_metrics, correlations

RESAMPLES = 1000
MAX_BATCH_CELLS = 2_000_000  # resamples times rows, in one batch of weights


def _batch_size(strata: Sequence[np.ndarray]) -> int:
    return max(1, MAX_BATCH_CELLS // sum(map(len, strata)))


def bootstrap(
    statistic: Callable[[np.ndarray], np.ndarray],
    strata: Sequence[np.ndarray],
    count: int = RESAMPLES,
    seed: int | np.random.Generator = 0,
) -> np.ndarray:
    """Compute a statistic on `count` stratified resamples of the rows.

        means = bootstrap(lambda weights: weights @ values / len(values), [np.arange(len(values))])
        low, high = percentile_interval(means)

    Args:
        statistic: Takes weights of shape (resamples, rows), which say how often each resample holds each row. Returns
            an array whose last axis is the resamples.
        strata: The row indices of each stratum. A stratum has the same size in every resample.
        count: The number of resamples.
        seed: The same seed and strata give the same resamples.
    """
    rows = sum(map(len, strata))
    sampled = [stratum for stratum in strata if len(stratum) > 1]  # scipy refuses a sample of one
    if not sampled:
        return statistic(np.ones((count, rows)))
    always_drawn = np.setdiff1d(np.arange(rows), np.concatenate(sampled))

    def weighted_statistic(*drawn: np.ndarray, axis: int) -> np.ndarray:
        weights = np.array([np.bincount(indices, minlength=rows) for indices in np.hstack(drawn)], float)
        weights[:, always_drawn] = 1
        return statistic(weights)

    with warnings.catch_warnings():
        # A correlation is undefined in some resamples. That spoils only scipy's interval, which is not used.
        warnings.simplefilter("ignore", RuntimeWarning)
        result = stats.bootstrap(
            sampled,
            weighted_statistic,
            n_resamples=count,
            batch=_batch_size(strata),
            vectorized=True,
            method="percentile",
            rng=np.random.default_rng(seed),
        )
    return result.bootstrap_distribution


def resamples(strata: Sequence[np.ndarray], count: int) -> Iterator[np.ndarray]:
    """Yield the weights that `bootstrap` gives to its statistic, in batches of shape (resamples, rows)."""
    generator = np.random.default_rng(0)
    batch_size = _batch_size(strata)
    for start in range(0, count, batch_size):
        yield bootstrap(np.transpose, strata, min(batch_size, count - start), generator).T


def percentile_interval(distribution: np.ndarray) -> tuple[float, float]:
    """Return the 95% interval of a bootstrap distribution, leaving out the resamples where it is NaN."""
    if np.isnan(distribution).all():
        return np.nan, np.nan
    low, high = np.nanquantile(distribution, [0.025, 0.975])
    return float(low), float(high)


def bootstrap_interval(statistic: Callable[..., float], *columns: Sequence[Any]) -> tuple[float, float]:
    """Return the 95% interval of `statistic(*columns)`, drawing the same rows from every column."""
    arrays = [np.asarray(column) for column in columns]

    def weighted_statistic(weights: np.ndarray) -> np.ndarray:
        values = []
        for counts in weights.astype(int):
            resample = [array.repeat(counts, axis=0) for array in arrays]
            values.append(statistic(*resample))
        return np.array(values, float)

    return percentile_interval(bootstrap(weighted_statistic, [np.arange(len(arrays[0]))]))


def bootstrap_test(differences: np.ndarray) -> dict[str, float]:
    """Test a bootstrap distribution of differences against 0: the 95% interval `low` to `high`, and two-sided `p`."""
    differences = np.round(differences[~np.isnan(differences)], 12)  # equal scores must count as ties
    if not len(differences):
        return {"low": np.nan, "high": np.nan, "p": np.nan}
    low, high = percentile_interval(differences)
    tail = int(min(np.sum(differences <= 0), np.sum(differences >= 0)))
    return {"low": low, "high": high, "p": min(1.0, 2 * (tail + 1) / (len(differences) + 1))}


def spearman(first: Any, second: Any) -> float:
    """Compute Spearman's correlation. It is NaN if either side is constant."""
    return float(correlations(first, second)["spearman"][0])


def _macro_f1(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    names = [str(index) for index in range(max(labels.max(), predictions.max()) + 1)]
    return classification_metrics(labels, predictions, names, weights=weights)["macro_f1"]


def macro_f1(labels: np.ndarray, predictions: np.ndarray) -> float:
    """Compute the macro-F1 of class indices."""
    return float(_macro_f1(labels, predictions)[0])


def macro_f1_gain(labels: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> tuple[float, float, float]:
    """Return our macro-F1 minus theirs on the same examples, and the two ends of its paired 95% interval."""
    _, indices = np.unique([labels, ours, theirs], return_inverse=True)
    truth, first, second = indices.reshape(3, -1)

    def gain(weights: np.ndarray) -> np.ndarray:
        return _macro_f1(truth, first, weights) - _macro_f1(truth, second, weights)

    low, high = percentile_interval(bootstrap(gain, [np.arange(len(truth))]))
    return macro_f1(truth, first) - macro_f1(truth, second), low, high


def signed_rank_test(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """Run Wilcoxon's test on paired scores.

    Returns:
        The two-sided p-value, and the smallest one that this number of unequal pairs could give.
    """
    differences = np.round(np.subtract(first, second), 12)  # equal steps in accuracy must count as ties
    unequal = int(np.count_nonzero(differences))
    if unequal < 2:
        return 1.0, 1.0
    return float(stats.wilcoxon(differences).pvalue), 2.0 ** (1 - unequal)


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> dict[str, float]:
    """Run McNemar's exact test, and add Agresti and Min's 95% interval for the difference in accuracy.

    Both arguments say for each example whether a system got it right.
    """
    wins = int(np.sum(first_right & ~second_right))
    losses = int(np.sum(second_right & ~first_right))
    p = 1.0
    if wins + losses:
        p = float(stats.binomtest(wins, wins + losses).pvalue)
    rows = len(first_right) + 2
    lead = wins - losses
    margin = stats.norm.ppf(0.975) * np.sqrt(wins + losses + 1 - lead**2 / rows)
    return {
        "only_first_right": wins,
        "only_second_right": losses,
        "low": max(-1.0, float(lead - margin) / rows),
        "high": min(1.0, float(lead + margin) / rows),
        "p": p,
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, keeping their order. A NaN does not count as a test, and stays NaN."""
    values = np.array(p_values, float)
    tests = np.count_nonzero(~np.isnan(values))
    ascending = np.argsort(values)[:tests]
    scaled = values[ascending] * np.arange(tests, 0, -1)
    values[ascending] = np.maximum.accumulate(scaled).clip(max=1)
    return values.tolist()
