import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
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


def drawn(seed, rows, shift=0.0):
    """Records whose labels follow the probabilities, which are then reported with `shift` added to the logit."""
    generator = np.random.default_rng(seed)
    logits = generator.normal(0, 2, rows)
    return records(expit(logits + shift), generator.random(rows) < expit(logits))


def test_few_rows_of_a_calibrated_model_seldom_move_the_threshold():
    thresholds = [fit_rule(drawn(seed, 40), "yes", None).threshold for seed in range(100)]
    assert thresholds.count(0.5) >= 95


@pytest.mark.parametrize("shift", [-3, 3])
def test_the_threshold_of_a_biased_model_moves_and_gains_on_new_rows(shift):
    rule = fit_rule(drawn(0, 300, shift), "yes", None)
    new = drawn(1, 1000, shift)
    by_rule = np.mean([rule.decide(record["probabilities"], "yes") == record["label"] for record in new])
    plain = np.mean([(record["probabilities"]["yes"] >= 0.5) == (record["label"] == "yes") for record in new])
    assert by_rule > plain + 0.1


def test_a_blind_model_keeps_the_usual_threshold_though_yes_to_all_has_a_higher_f1():
    generator = np.random.default_rng(0)
    blind = records(generator.uniform(0.1, 0.55, 2000), generator.random(2000) < 0.4)
    assert fit_rule(blind, "yes", None).threshold == 0.5


def test_only_the_tag_for_which_another_threshold_clearly_wins_gets_one():
    tagged = []
    for fair, shy in zip(drawn(0, 60), drawn(1, 60), strict=True):
        probabilities = {"fair": fair["probabilities"]["yes"], "shy": 0.04 if shy["label"] == "yes" else 0.02}
        label = [name for name, record in (("fair", fair), ("shy", shy)) if record["label"] == "yes"]
        tagged.append({"label": label, "prediction": [], "probabilities": probabilities})
    assert fit_rule(tagged, None, None).tag_thresholds == {"fair": 0.5, "shy": pytest.approx(0.03)}
