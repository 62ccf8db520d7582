"""Test systems against each other: over seeds, as the CROBI paper does, and over examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from pairlab.evaluation import significance
from pairlab.evaluation.records import Records
from pairlab.evaluation.runs import SavedRun
from pairlab.evaluation.scores import languages, score, weighted_metrics
from pairlab.evaluation.significance import IntervalOutcome, McNemarOutcome, Outcome, WilcoxonOutcome
from pairlab.evaluation.systems import System

ALPHA = 0.05


@dataclass
class Comparison:
    """The tests of the system `first` against `second`.

    Attributes:
        difference: The first's mean over seeds, minus the second's.
        wilcoxon: None unless they share two seeds.
        mcnemar: None for scores.
        better: The winner by the bootstrap, or None without a clear one.
    """

    first: str
    second: str
    difference: float
    bootstrap: IntervalOutcome
    wilcoxon: WilcoxonOutcome | None = None
    mcnemar: McNemarOutcome | None = None
    better: str | None = None


def resampled_means(
    systems: Sequence[System], records: Mapping[SavedRun, Records], metrics: Sequence[str], count: int
) -> dict[System, np.ndarray]:
    """Compute each system's means over seeds, of shape (metrics, resamples). All systems get the same resamples."""

    def metrics_of(run: SavedRun, weights: np.ndarray) -> list[np.ndarray]:
        computed = weighted_metrics(run, records[run], weights)
        return [computed[name] for name in metrics]

    def means(weights: np.ndarray) -> np.ndarray:
        by_system = []
        for system in systems:
            by_system.append(np.mean([metrics_of(run, weights) for run in system.runs], axis=0))
        return np.array(by_system)

    strata = list(languages(records[systems[0].runs[0]]).values())
    return dict(zip(systems, significance.bootstrap(means, strata, count), strict=True))


def _is_correct(records: Records) -> np.ndarray:
    return np.array([record["prediction"] == record["label"] for record in records])


def _compare_pair(
    first: System,
    second: System,
    records: Mapping[SavedRun, Records],
    scores: Mapping[SavedRun, float],
    resampled_differences: np.ndarray,
) -> Comparison:
    difference = np.mean([scores[run] for run in first.runs]) - np.mean([scores[run] for run in second.runs])
    bootstrap = significance.bootstrap_test(resampled_differences)
    comparison = Comparison(first.name, second.name, float(difference), bootstrap)

    paired = {}  # the runs of the seeds that they share
    for ours, theirs in product(first.runs, second.runs):
        if ours.seed is not None and ours.seed == theirs.seed:
            paired[ours] = theirs
    if len(paired) > 1 and np.isfinite(difference):
        our_scores = [scores[run] for run in paired]
        their_scores = [scores[run] for run in paired.values()]
        comparison.wilcoxon = significance.signed_rank_test(our_scores, their_scores)
    if first.runs[0].classes:
        ours, theirs = next(iter(paired.items()), (first.runs[0], second.runs[0]))
        comparison.mcnemar = significance.mcnemar_test(_is_correct(records[ours]), _is_correct(records[theirs]))
        comparison.mcnemar.seeds = [ours.seed, theirs.seed]
    return comparison


def _correct_by_holm(outcomes: Sequence[Outcome]) -> None:
    adjusted = significance.holm([outcome.p for outcome in outcomes])
    for outcome, p in zip(outcomes, adjusted, strict=True):
        outcome.p_holm = p


def compare(
    pairs: Sequence[tuple[System, System]], records: Mapping[SavedRun, Records], metric: str, count: int
) -> list[Comparison]:
    """Run the bootstrap, Wilcoxon's and McNemar's tests on each pair of systems, with Holm's correction over the pairs.

    Args:
        pairs: The systems to compare.
        records: Each run's predictions, all in the same order.
        metric: The metric to test.
        count: The number of bootstrap resamples.
    """
    if not pairs:
        return []
    systems = list(dict.fromkeys(chain.from_iterable(pairs)))
    resampled = resampled_means(systems, records, [metric], count)
    scores = {run: score(run, own)[metric] for run, own in records.items()}
    comparisons = []
    for first, second in pairs:
        (differences,) = resampled[first] - resampled[second]
        comparisons.append(_compare_pair(first, second, records, scores, differences))

    _correct_by_holm([comparison.bootstrap for comparison in comparisons])
    _correct_by_holm([comparison.wilcoxon for comparison in comparisons if comparison.wilcoxon])
    _correct_by_holm([comparison.mcnemar for comparison in comparisons if comparison.mcnemar])
    for comparison in comparisons:
        if comparison.bootstrap.p_holm < ALPHA:
            comparison.better = comparison.first if comparison.difference > 0 else comparison.second
    return comparisons
