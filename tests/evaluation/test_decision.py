import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import f1_score, precision_score, recall_score

from pairlab.evaluation.decision import fit_rule, fit_temperature, fit_threshold

ROWS = st.lists(st.tuples(st.integers(0, 10), st.booleans()), min_size=1, max_size=15)


def records(probabilities, labels):
    return [
        {"label": "yes" if label else "no", "probabilities": {"no": 1 - p, "yes": p}}
        for p, label in zip(probabilities, labels, strict=True)
    ]


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_the_true_temperature_is_found(temperature):
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (20_000, 3))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(softmax(logits * temperature, 1), labels) == pytest.approx(temperature, rel=0.04)


def test_a_validation_set_without_errors_gives_no_certainty():
    rule = fit_rule(records([0.8, 0.2] * 24, [1, 0] * 24), "yes", None)
    assert rule.calibrated(np.array([0.2, 0.8]))[1] == pytest.approx(49 / 50, abs=1e-4)
    assert rule.threshold == pytest.approx(0.5)


@given(ROWS, st.none() | st.floats(0.1, 1))
def test_no_other_threshold_is_better(rows, wanted):
    scores, labels = map(np.array, zip(*rows, (5, True), strict=True))
    threshold, precision, recall = fit_threshold(scores / 10, labels, wanted)
    chosen, others = scores / 10 >= threshold, [scores >= score for score in set(scores)]
    assert (precision, recall) == pytest.approx((precision_score(labels, chosen), recall_score(labels, chosen)))
    if wanted is None:
        assert f1_score(labels, chosen) == pytest.approx(max(f1_score(labels, other) for other in others))
    elif precise := [other for other in others if labels[other].mean() >= wanted]:
        assert precision >= wanted and labels[chosen].sum() == max(labels[other].sum() for other in precise)
    else:
        assert precision == pytest.approx(max(labels[other].mean() for other in others))


def test_too_few_rows_give_no_rule_and_a_missed_target_is_said(caplog):
    assert fit_rule(records([0.9, 0.1] * 5, [1, 0] * 5), "yes", 0.9) is None
    assert fit_rule(records([0.9] * 2 + [0.1] * 40, [1] * 2 + [0] * 40), "yes", None).threshold is None
    assert "needs 30 validation rows" in caplog.text
    assert fit_rule(records([0.9, 0.9, 0.1] * 20, [1, 0, 0] * 20), "yes", 0.9).precision == 0.5
    assert "--target_precision 0.9 is not reached: the best is 0.500" in caplog.text
