"""Test systems against each other: over seeds, as the CROBI paper does, and over examples."""

from collections.abc import Mapping, Sequence
from itertools import chain, product
from typing import Any

import numpy as np

from pairlab.evaluation.runs import Records, SavedRun
from pairlab.evaluation.scores import languages, weighted_metrics
from pairlab.evaluation.significance import bootstrap, bootstrap_test, holm, mcnemar_test, signed_rank_test
from pairlab.evaluation.systems import System

ALPHA = 0.05
TESTS = ("wilcoxon", "bootstrap", "mcnemar")


def _bootstrap_systems(
    systems: Sequence[System], records: Mapping[SavedRun, Records], metric: str, count: int
) -> dict[System, np.ndarray]:
    """Compute each system's mean over seeds in each resample. All systems get the same resamples."""

    def system_means(weights: np.ndarray) -> np.ndarray:
        means = []
        for system in systems:
            by_seed = [weighted_metrics(run, records[run], weights)[metric] for run in system.runs]
            means.append(np.mean(by_seed, axis=0))
        return np.array(means)

    strata = list(languages(records[systems[0].runs[0]]).values())
    return dict(zip(systems, bootstrap(system_means, strata, count), strict=True))


def _paired_by_seed(first: System, second: System) -> list[tuple[SavedRun, SavedRun]]:
    paired = []
    for ours, theirs in product(first.runs, second.runs):
        if ours.seed is not None and ours.seed == theirs.seed:
            paired.append((ours, theirs))
    return paired


def _is_correct(records: Records) -> np.ndarray:
    return np.array([record["prediction"] == record["label"] for record in records])


def _compare_pair(
    first: System,
    second: System,
    records: Mapping[SavedRun, Records],
    scores: Mapping[SavedRun, float],
    resampled: Mapping[System, np.ndarray],
) -> dict[str, Any]:
    difference = np.mean([scores[run] for run in first.runs]) - np.mean([scores[run] for run in second.runs])
    comparison: dict[str, Any] = {
        "first": first.name,
        "second": second.name,
        "difference": float(difference),
        "bootstrap": bootstrap_test(resampled[first] - resampled[second]),
    }
    paired = _paired_by_seed(first, second)
    if len(paired) > 1 and np.isfinite(difference):
        p, smallest_p = signed_rank_test([scores[run] for run, _ in paired], [scores[run] for _, run in paired])
        comparison["wilcoxon"] = {"seeds": len(paired), "p": p, "smallest_p": smallest_p}
    if first.runs[0].classes:
        ours, theirs = paired[0] if paired else (first.runs[0], second.runs[0])
        result = mcnemar_test(_is_correct(records[ours]), _is_correct(records[theirs]))
        comparison["mcnemar"] = {"seeds": [ours.seed, theirs.seed], **result}
    return comparison


def compare(
    pairs: Sequence[tuple[System, System]],
    records: Mapping[SavedRun, Records],
    scores: Mapping[SavedRun, Mapping[str, float]],
    metric: str,
    count: int,
) -> list[dict[str, Any]]:
    """Run the bootstrap, Wilcoxon's and McNemar's tests on each pair of systems, with Holm's correction over the pairs.

    Args:
        pairs: The systems to compare.
        records: Each run's predictions, all in the same order.
        scores: Each run's metrics.
        metric: The metric to test.
        count: The number of bootstrap resamples.

    Returns:
        The results for each pair. `better` names the winner by the bootstrap, or is None without a clear one.
    """
    if not pairs:
        return []
    systems = list(dict.fromkeys(chain.from_iterable(pairs)))
    resampled = _bootstrap_systems(systems, records, metric, count)
    tested = {run: metrics[metric] for run, metrics in scores.items() if metric in metrics}
    comparisons = [_compare_pair(first, second, records, tested, resampled) for first, second in pairs]

    for test in TESTS:
        results = [comparison[test] for comparison in comparisons if test in comparison]
        for result, adjusted in zip(results, holm([result["p"] for result in results]), strict=True):
            result["p_holm"] = adjusted
    for comparison in comparisons:
        comparison["better"] = None
        if comparison["bootstrap"]["p_holm"] < ALPHA:
            winner = "first" if comparison["difference"] > 0 else "second"
            comparison["better"] = comparison[winner]
    return comparisons
