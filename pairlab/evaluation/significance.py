"""Confidence intervals and significance tests."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from pairlab.evaluation.weighted import classification_metrics, correlations

RESAMPLES = 1000
MAX_BATCH_CELLS = 2_000_000  # resamples times rows, in one batch of weights


@dataclass(kw_only=True)
class Outcome:
    """The two-sided `p` of a test. `p_holm` is set once all tests of its family are known."""

    p: float
    p_holm: float = np.nan


@dataclass(kw_only=True)
class IntervalOutcome(Outcome):
    """A test of a difference, whose 95% interval is from `low` to `high`."""

    low: float
    high: float


@dataclass(kw_only=True)
class WilcoxonOutcome(Outcome):
    """A test over so many `seeds`, whose unequal pairs could give no p below `smallest_p`."""

    seeds: int
    smallest_p: float


@dataclass(kw_only=True)
class McNemarOutcome(IntervalOutcome):
    """A test of the two runs with these `seeds`, on the rows that only one of them got right."""

    only_first_right: int
    only_second_right: int
    seeds: Sequence[int | None] = ()


def bootstrap(
    statistic: Callable[[np.ndarray], np.ndarray], strata: Sequence[np.ndarray], count: int = RESAMPLES
) -> np.ndarray:
    """Compute a statistic on `count` stratified resamples of the rows.

        means = bootstrap(lambda weights: weights @ values / len(values), [np.arange(len(values))])
        low, high = percentile_interval(means)

    Args:
        statistic: Takes weights of shape (resamples, rows), which say how often each resample holds each row. Returns
            an array whose last axis is the resamples.
        strata: The row indices of each stratum. A stratum has the same size in every resample.
        count: The number of resamples. The same count and strata give the same resamples.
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
            batch=max(1, MAX_BATCH_CELLS // rows),
            vectorized=True,
            method="percentile",
            rng=np.random.default_rng(0),
        )
    return result.bootstrap_distribution


def percentile_interval(distribution: np.ndarray) -> tuple[float, float]:
    """Return the 95% interval of a bootstrap distribution, leaving out the resamples where it is NaN."""
    if np.isnan(distribution).all():
        return np.nan, np.nan
    low, high = np.nanquantile(distribution, [0.025, 0.975])
    return float(low), float(high)


def bootstrap_test(differences: np.ndarray) -> IntervalOutcome:
    """Test a bootstrap distribution of differences against 0."""
    differences = np.round(differences[~np.isnan(differences)], 12)  # equal scores must count as ties
    if not len(differences):
        return IntervalOutcome(p=np.nan, low=np.nan, high=np.nan)
    low, high = percentile_interval(differences)
    tail = int(min(np.sum(differences <= 0), np.sum(differences >= 0)))
    return IntervalOutcome(p=min(1.0, 2 * (tail + 1) / (len(differences) + 1)), low=low, high=high)


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    """Compute Spearman's correlation. It is NaN if either side is constant."""
    return float(correlations(first, second)["spearman"][0])


def macro_f1_gain(labels: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> tuple[float, float, float]:
    """Return our macro-F1 minus theirs on the same examples, and the two ends of its paired 95% interval."""
    names, indices = np.unique([labels, ours, theirs], return_inverse=True)
    truth, first, second = indices.reshape(3, -1)

    def gain(weights: np.ndarray | None) -> np.ndarray:
        our_metrics = classification_metrics(truth, first, names.tolist(), weights=weights)
        their_metrics = classification_metrics(truth, second, names.tolist(), weights=weights)
        return our_metrics["macro_f1"] - their_metrics["macro_f1"]

    low, high = percentile_interval(bootstrap(gain, [np.arange(len(truth))]))
    return float(gain(None)[0]), low, high


def signed_rank_test(first: Sequence[float], second: Sequence[float]) -> WilcoxonOutcome:
    """Run Wilcoxon's test on scores that are paired by seed."""
    differences = np.round(np.subtract(first, second), 12)  # equal steps in accuracy must count as ties
    unequal = int(np.count_nonzero(differences))
    if unequal < 2:
        return WilcoxonOutcome(p=1.0, seeds=len(first), smallest_p=1.0)
    p = float(stats.wilcoxon(differences).pvalue)
    return WilcoxonOutcome(p=p, seeds=len(first), smallest_p=2.0 ** (1 - unequal))


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> McNemarOutcome:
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
    low = max(-1.0, float(lead - margin) / rows)
    high = min(1.0, float(lead + margin) / rows)
    return McNemarOutcome(p=p, low=low, high=high, only_first_right=wins, only_second_right=losses)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, keeping their order. A NaN does not count as a test, and stays NaN."""
    values = np.array(p_values, float)
    tests = np.count_nonzero(~np.isnan(values))
    ascending = np.argsort(values)[:tests]
    scaled = values[ascending] * np.arange(tests, 0, -1)
    values[ascending] = np.maximum.accumulate(scaled).clip(max=1)
    return values.tolist()
