"""The head's fitting, on made-up clusters whose right answers are known."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from pairlab.inference.members import unit
from pairlab.labelling import linear, ranking, suspects
from pairlab.labelling.familiarity import fit_familiarity
from pairlab.labelling.features import Features
from pairlab.labelling.linear import Examples, Head, fit_logistic, fit_ridge
from pairlab.labelling.selection import assign_folds, choose_variant, fit_head, logits_without_class, rarity_shifts


def clusters(rows, classes, noise, seed=0, width=64):
    """Features with a blank row for each class's name at the end, and the true classes."""
    generator = np.random.default_rng(seed)
    truth = np.arange(rows) % classes
    vectors = unit(generator.normal(size=(classes, width))[truth] + generator.normal(0, noise, (rows, width)))
    dense = np.vstack([vectors - vectors.mean(0), generator.normal(0, 1e-3, (classes, width))]).astype("f")
    return Features(dense, csr_array((len(dense), 1), dtype="f")), truth


def examples(rows, truth):
    return Examples(np.array(rows), np.eye(truth.max() + 1, dtype="f")[truth[rows]], np.ones(len(rows), "f"))


def fitted(features, labelled):
    return fit_head(features, labelled, range(len(features) - labelled.targets.shape[1], len(features)), 0, False)


def test_the_solvers_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(linear, "BIAS_PENALTY", 1)
    features, truth = clusters(90, 3, 3.0)
    features = Features(features.dense[:90], random_array((90, 40), density=0.05, format="csr", dtype="f", rng=0))
    matrix = np.hstack([features.dense, features.sparse.toarray()])
    labelled = examples(range(90), truth)
    ours = fit_logistic(features, labelled, 0.5, Head(np.zeros((104, 3), "f"), np.zeros(3, "f")))
    with_ones = np.column_stack([matrix, np.ones(90)])
    theirs = LogisticRegression(C=2, fit_intercept=False, tol=1e-8).fit(with_ones, truth).predict_proba(with_ones)
    np.testing.assert_allclose(softmax(ours.logits(features), 1), theirs, atol=5e-3)
    ridge = Ridge(5, fit_intercept=False).fit(matrix, labelled.targets - 1 / 3)
    np.testing.assert_allclose(fit_ridge(features, labelled.targets, 5).weights, ridge.coef_.T, atol=1e-3)


def test_unlabelled_rows_pay_where_classes_form_clusters():
    features, truth = clusters(600, 3, 3.0)
    fit = fitted(features, examples(range(12), truth))
    alone = fitted(features[np.r_[:12, 600:603]], examples(range(12), truth))
    accuracies = [(one.head.logits(features)[:600].argmax(1) == truth).mean() for one in (fit, alone)]
    assert (fit.variant, alone.variant) == ("self-trained", "labels only") and accuracies[0] > accuracies[1] + 0.1


def test_the_only_text_of_a_class_is_judged_as_surely_as_if_it_had_no_label():
    features, truth = clusters(400, 5, 1.0)
    features.dense[:400][truth == 4] += 0.3 * features.dense[:400][truth == 0].mean(0)  # it is closest to class 0
    features.dense[400:] = [features.dense[:400][truth == name].mean(0) for name in range(5)]
    others = np.flatnonzero(truth < 4)[:16]
    fit = fitted(features, examples([4, *others], truth))
    unaware = fitted(features[np.arange(404)], Examples(others, np.eye(4, dtype="f")[truth[others]], np.ones(16, "f")))
    expected = unaware.head.logits(features)[4] * unaware.fitting.temperature
    (logits,) = logits_without_class(fit, [4]) * fit.fitting.temperature
    assert softmax(logits) == pytest.approx([*softmax(expected), 0], abs=0.02)
    assert softmax(fit.held_out_logits[0, :4] * fit.fitting.temperature).max() < softmax(expected).max() - 0.2


@pytest.mark.parametrize("classes", [2, 11])
def test_every_class_may_have_only_one_text(classes):
    features, truth = clusters(99, classes, 1.0)
    asked = [*range(classes), 0]
    logits = logits_without_class(fitted(features, examples(range(classes), truth)), asked)
    assert np.isneginf(logits[range(len(asked)), asked]).all()
    assert np.isfinite(logits).mean(1).min() >= 0.5


def accuracy_with_names(name_classes):
    """Fit to two labels a class. Each class's name lies in the middle of the class that `name_classes` gives it."""
    accuracies = []
    for seed in range(8):
        features, truth = clusters(300, 3, 4.0, seed)
        if name_classes:
            features.dense[300:] = [0.1 * features.dense[:300][truth == name].mean(0) for name in name_classes]
        else:
            features.dense[300:] = 0
        fit = fitted(features[np.r_[:6, 300:303]], examples(range(6), truth))
        accuracies.append((fit.head.logits(features)[6:300].argmax(1) == truth[6:]).mean())
    return np.mean(accuracies)


def test_telling_names_help_and_misleading_ones_do_little_harm():
    without = accuracy_with_names(None)
    assert accuracy_with_names([0, 1, 2]) > without + 0.15
    assert accuracy_with_names([1, 2, 0]) > without - 0.03


def test_held_out_answers_know_nothing_of_random_labels():
    features, _ = clusters(400, 2, 50.0, width=512)
    labels = np.random.default_rng(1).integers(2, size=400)
    fit = fitted(features, examples(range(150), labels))
    assert (fit.head.logits(features)[:150].argmax(1) == labels[:150]).mean() > 0.9
    assert (fit.held_out_logits.argmax(1) == labels[:150]).mean() < 0.62
    assert softmax(fit.held_out_logits, 1).max(1).mean() < 0.62


@pytest.mark.exhaustive
def test_a_thousand_skewed_classes_of_which_most_have_one_example():
    features, truth = clusters(3000, 1000, 0.1)
    rows = [*range(1000), *range(1000, 1020), *range(2000, 2020)]
    fit = fitted(features[np.r_[rows, 3000:4000]], examples(range(len(rows)), truth[rows]))
    assert (fit.head.logits(features)[1020:2000].argmax(1) == truth[1020:2000]).mean() > 0.8


def test_copies_share_a_fold_and_classes_are_spread():
    folds = assign_folds(examples([0, 0, *range(1, 20)], np.arange(20) % 2), seed=3)
    assert folds[0] == folds[1] and np.bincount(folds[1::2]).tolist() == [2] * 5


def test_a_variant_must_lead_clearly():
    first = np.zeros(100)
    assert choose_variant({"first": first, "other": np.r_[np.ones(3), first[3:]]}) == "first"
    assert choose_variant({"first": first, "other": np.r_[np.ones(9), first[9:]]}) == "other"


def test_small_classes_that_share_a_cluster_with_a_large_one_do_not_vanish():
    generator = np.random.default_rng(0)
    truth = np.r_[[0] * 40, [1] * 3, [2] * 3, [0] * 400, [1] * 40, [2] * 40]
    topics = generator.normal(size=(12, 64))[generator.integers(12, size=len(truth))]
    vectors = unit(topics + 0.6 * generator.normal(size=(3, 64))[truth] + generator.normal(0, 0.4, (len(truth), 64)))
    dense = np.vstack([vectors - vectors.mean(0), np.zeros((3, 64))]).astype("f")
    features = Features(dense, csr_array((len(dense), 1), dtype="f"))
    guessed = fitted(features, examples(range(46), truth)).head.logits(features)[46:-3].argmax(1)
    assert min((guessed[truth[46:] == small] == small).mean() for small in (1, 2)) > 0.6


def test_a_class_that_was_sought_out_is_lowered_unless_the_model_misses_it():
    labelled = examples(range(20), np.arange(20) % 2)
    found, missed = 5 * labelled.targets, np.tile([1.0, 0.0], (20, 1))
    assert rarity_shifts(labelled, found, np.array([900, 100])).tolist() == pytest.approx([0, 2 * np.log(0.2)])
    assert not rarity_shifts(labelled, found, np.array([600, 400])).any()
    assert not rarity_shifts(labelled, missed, np.array([900, 100])).any()


def test_a_rare_class_with_many_labels_is_not_lowered_until_it_vanishes():
    labelled = examples(range(200), np.arange(200) % 2)
    held_out = labelled.targets * np.linspace(1, 5, 200)[:, None]
    shifts = rarity_shifts(labelled, held_out, np.array([10_000, 50]))
    assert shifts.tolist() == pytest.approx([0, -1], abs=0.1)
    assert (held_out + shifts).argmax(1).sum() == 99


def test_a_left_out_cluster_is_unfamiliar_and_few_other_rows_are():
    features, truth = clusters(800, 4, 1.0)
    vectors, rows = unit(features.dense[:800]), np.flatnonzero(truth < 3)[:90]
    found = fit_familiarity(vectors[rows], np.eye(3, dtype=bool)[truth[rows]], np.zeros((3, 64), "f"))
    unfamiliar = (vectors @ found.prototypes.T).max(1) < found.least_likeness
    assert unfamiliar[truth == 3].mean() > 0.95
    assert unfamiliar[truth < 3].mean() < 0.1
    assert (vectors[rows] @ found.prototypes.T).max() < 0.95  # no prototype is one text's vector


def test_an_unlikely_label_is_suspect_unless_its_class_is_tiny():
    probabilities = np.array([[0.9, 0.05, 0.05]] * 5)
    assert suspects.suspect_classes(probabilities, np.array([0, 1, 1, 1, 2])).tolist() == [0, 1, 1, 1, 0]


def test_the_order_of_labelling_passes_over_a_near_copy():
    vectors = np.array([[1, 0], [1, 0], [0, 1.0]])
    assert list(ranking.labelling_order(np.array([0.9, 0.8, 0.3]), vectors)) == [0, 2, 1]
