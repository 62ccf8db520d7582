import math

import numpy as np
import pytest
from sklearn.metrics import f1_score

from pairlab.evaluation.metrics import compute_metrics
from pairlab.evaluation.significance import macro_f1_gain
from pairlab.runs.summary import results_tables


def test_the_crobi_papers_confusion_matrix_gives_its_scores():
    labels, guesses = [1] * 1147 + [0] * 578, [1] * 1081 + [0] * 66 + [1] * 88 + [0] * 490
    found = compute_metrics(guesses, labels, ["no", "yes"], "yes")
    assert (round(found["accuracy"], 4), round(found["f1"], 4)) == (0.9107, 0.9335)
    assert found["macro_f1"] == pytest.approx(f1_score(labels, guesses, average="macro"))


def test_scores_are_not_rounded_and_a_constant_has_no_correlation():
    assert compute_metrics([0.1, 0.9, 0.5], [0.2, 0.4, 0.3], None) == pytest.approx({"spearman": 1, "pearson": 1})
    assert math.isnan(compute_metrics([0.5, 0.5], [0.2, 0.4], None)["spearman"])
    assert math.isnan(compute_metrics([0.1, math.nan, 0.5], [0.2, 0.4, 0.3], None)["spearman"])


def test_a_gain_has_the_interval_that_theory_gives():
    labels = np.array(["a", "b"] * 1000)
    worse = np.where(np.arange(2000) < 200, np.roll(labels, 1), labels)
    margin = 1.96 * math.sqrt(0.1 * 0.9 / 2000)
    assert macro_f1_gain(labels, labels, worse) == pytest.approx((0.1, 0.1 - margin, 0.1 + margin), abs=0.002)
    assert macro_f1_gain(labels, worse, worse) == (0, 0, 0)


@pytest.mark.parametrize(
    ("low", "verdict"), [(0.01, "helped"), (-0.01, "made no clear difference"), (-0.05, "did harm")]
)
def test_the_verdict_follows_the_interval(low, verdict):
    found = {"test_accuracy": 0.8, "test_gain": low + 0.02, "test_gain_low": low, "test_gain_high": low + 0.04}
    assert f"Pre-training {verdict}" in results_tables(found)
