"""The statistics, against scipy, scikit-learn and known values."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from pairlab.evaluation.metrics import compute_metrics
from pairlab.evaluation.runs import SavedRun
from pairlab.evaluation.scores import calibration, weighted_metrics
from pairlab.evaluation.significance import (
    bootstrap,
    bootstrap_test,
    holm,
    mcnemar_test,
    percentile_interval,
    signed_rank_test,
)


def wilcoxon(first, second):
    outcome = signed_rank_test(first, second)
    return outcome.p, outcome.smallest_p


def resampled_weights(strata, count):
    return bootstrap(np.transpose, strata, count).T


def test_wilcoxon_agrees_with_scipy_and_gives_the_paper_s_values():
    first, second = np.random.default_rng(0).random((2, 9))
    assert wilcoxon(first, second) == (pytest.approx(stats.wilcoxon(first, second).pvalue), 2 / 2**9)
    for differences, p in (([1, 2, 3, 4, 5], 0.0625), ([-1, 2, 3, 4, 5], 0.125), ([1, 2, -3, 4, 5], 0.3125)):
        assert wilcoxon(differences, [0] * 5) == (pytest.approx(p), 0.0625)


def test_wilcoxon_drops_equal_pairs_and_sees_ties_through_rounding():
    assert wilcoxon([0.5] * 4, [0.5] * 4) == (1, 1)
    assert wilcoxon([1, 2, 3, 4], [1, 1, 1, 1]) == (pytest.approx(0.25), 0.25)
    ours, theirs = np.array([301, 305, 297, 310, 299, 320]), np.array([302, 304, 296, 308, 301, 317])
    assert wilcoxon(ours / 408, theirs / 408)[0] == pytest.approx(stats.wilcoxon(ours - theirs).pvalue)


def test_mcnemar_is_the_exact_binomial_test():
    # The presidential approval table in Agresti's Categorical Data Analysis: 794, 150, 86 and 570.
    first, second = np.repeat([[True, True, False, False], [True, False, True, False]], [794, 150, 86, 570], axis=1)
    found = mcnemar_test(first, second)
    assert found.p == pytest.approx(2 * stats.binom.cdf(86, 236, 0.5))
    assert (found.only_first_right, round(found.low, 2), round(found.high, 2)) == (150, 0.02, 0.06)
    assert mcnemar_test(first, first).p == 1


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.7, math.nan, 0.6]) == pytest.approx([1, math.nan, 1], nan_ok=True)
    assert holm([]) == []


def test_the_bootstrap_interval_agrees_with_scipy():
    differences = np.random.default_rng(1).normal(0.1, 1, 400)
    ours = bootstrap_test(resampled_weights([np.arange(400)], 9000) @ differences / 400)
    theirs = stats.bootstrap((differences,), np.mean, method="percentile", random_state=0).confidence_interval
    assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.006)
    assert ours.p == pytest.approx(stats.ttest_1samp(differences, 0).pvalue, abs=0.03)


def test_the_bootstrap_rejects_one_in_twenty_where_there_is_no_difference():
    weights = resampled_weights([np.arange(300)], 1000)
    samples = np.random.default_rng(2).choice([-1, 0, 0, 1], (600, 300))
    assert 0.025 < np.mean([bootstrap_test(weights @ sample).p < 0.05 for sample in samples]) < 0.075


def test_resampling_keeps_the_size_of_each_stratum():
    weights = resampled_weights([np.array([0, 3]), np.array([1, 2, 4])], 50)
    assert set(weights[:, [0, 3]].sum(1)) == {2} and set(weights[:, [1, 2, 4]].sum(1)) == {3}


def test_a_stratum_of_one_row_is_in_every_resample():
    weights = bootstrap(np.transpose, [np.array([1]), np.array([0, 2])], 50)
    assert set(weights[1]) == {1} and set(weights[0]) == {0, 1, 2} and set(weights.sum(0)) == {3}
    assert resampled_weights([np.array([0])], 2).tolist() == [[1], [1]]


def test_an_interval_leaves_out_undefined_resamples(recwarn):
    distribution = bootstrap(lambda weights: np.where(weights[:, 0] > 0, 1.0, np.nan), [np.arange(20)])
    assert np.isnan(distribution).any()
    assert percentile_interval(distribution) == (1, 1)
    assert not recwarn.list


def library_metrics(labels, guesses, names, positive):
    """What scikit-learn and scipy compute."""
    if names is None:
        if len(set(labels)) < 2 or len(set(guesses)) < 2:
            return {"spearman": math.nan, "pearson": math.nan}
        return {"spearman": stats.spearmanr(labels, guesses)[0], "pearson": stats.pearsonr(labels, guesses)[0]}
    metrics = {"accuracy": accuracy_score(labels, guesses)}
    macro = precision_recall_fscore_support(labels, guesses, average="macro", zero_division=0)
    by_class = precision_recall_fscore_support(labels, guesses, labels=range(len(names)), zero_division=0)
    for number, name in enumerate(("precision", "recall", "f1")):
        metrics[f"macro_{name}"] = macro[number]
        metrics[name] = by_class[number][names.index(positive)] if positive else macro[number]
        metrics |= {f"{name}/{names[index]}": by_class[number][index] for index in {*labels, *guesses}}
    return metrics


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=12),
    st.sampled_from(["scores", None, "b"]),
)
def test_weighted_metrics_are_those_of_the_repeated_rows(rows, kind):
    labels, guesses, counts = np.array([*rows, (0, 1, 1)]).T
    names = None if kind == "scores" else list("abcd")
    records = [
        {"label": names[label], "prediction": names[guess], "probabilities": dict.fromkeys(names)}
        if names
        else {"label": label / 10, "prediction": guess / 10}
        for label, guess in zip(labels, guesses, strict=True)
    ]
    run = SavedRun(Path(), {}, {"test": records}, positive=names and kind)
    ours = {name: values[0] for name, values in weighted_metrics(run, records, counts[None] * 1.0).items()}
    theirs = library_metrics(labels.repeat(counts), guesses.repeat(counts), names, run.positive)
    assert ours == pytest.approx({name: theirs[name] for name in ours}, nan_ok=True, abs=1e-9)
    plain = compute_metrics(guesses.repeat(counts), labels.repeat(counts), names, run.positive)
    assert plain == pytest.approx(theirs, nan_ok=True, abs=1e-9)


def test_calibration():
    def rows(probability, label, count):
        return [{"label": label, "prediction": "a", "probabilities": {"a": probability, "b": 1 - probability}}] * count

    records = rows(1.0, "a", 5) + rows(1.0, "b", 1) + rows(0.75, "a", 1) + rows(0.75, "b", 1)
    stated, true, error = calibration(records, None)
    assert (list(stated), list(true), error) == ([0.75, 1], [0.5, 5 / 6], pytest.approx((6 / 6 + 2 * 0.25) / 8))
    assert list(calibration(records, "b")[0]) == [0, 0.25]
