"""How far a score, or the difference of two, could move on another sample of examples."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest, norm, rankdata, wilcoxon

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


def signed_rank_test(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """The two-sided p of Wilcoxon's test on paired scores, and the smallest p that so many unequal pairs can give."""
    differences = np.round(np.subtract(first, second), 12)  # equal steps in accuracy must count as ties
    unequal = int(np.count_nonzero(differences))
    return float(wilcoxon(differences).pvalue) if unequal > 1 else 1.0, min(1.0, 2.0 ** (1 - unequal))


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> dict[str, float]:
    """The exact test, with Agresti and Min's 95% interval for the difference in accuracy."""
    wins, losses = int(np.sum(first_right & ~second_right)), int(np.sum(second_right & ~first_right))
    rows = len(first_right) + 2
    centre, margin = wins - losses, norm.ppf(0.975) * np.sqrt(wins + losses + 1 - (wins - losses) ** 2 / rows)
    return {
        "only_first_right": wins,
        "only_second_right": losses,
        "low": max(-1.0, float(centre - margin) / rows),
        "high": min(1.0, float(centre + margin) / rows),
        "p": float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0,
    }


def resamples(strata: Sequence[np.ndarray], count: int) -> Iterator[np.ndarray]:
    """Blocks of (resamples, rows): how often each row is drawn. Each stratum, a list of rows, keeps its size."""
    generator, rows = np.random.default_rng(0), sum(map(len, strata))
    block = max(1, 2_000_000 // rows)
    for start in range(0, count, block):
        size = min(block, count - start)
        drawn = np.hstack([generator.choice(stratum, (size, len(stratum))) for stratum in strata])
        flat = np.bincount((drawn + rows * np.arange(size)[:, None]).ravel(), minlength=size * rows)
        yield flat.reshape(size, rows).astype(float)


def bootstrap_test(differences: np.ndarray) -> dict[str, float]:
    """From a difference in each resample: its 95% percentile interval, and the two-sided p of there being none."""
    differences = np.round(differences[~np.isnan(differences)], 12)
    if not len(differences):
        return dict.fromkeys(("low", "high", "p"), np.nan)
    low, high = np.quantile(differences, [0.025, 0.975]).tolist()
    against = int(min(np.sum(differences <= 0), np.sum(differences >= 0)))
    return {"low": low, "high": high, "p": min(1.0, 2 * (against + 1) / (len(differences) + 1))}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the given order. NaN is no test, and stays NaN."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values.tolist()
