"""The cheap classifier that every run has to beat: logistic regression on TF-IDF of character n-grams."""

import logging
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from pairlab.evaluation.records import column, tag_marks

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]
Classifier = Callable[[csr_matrix], Sequence[str | list[str]]]  # gives each row's class, or its tags

MOST_ROWS = 50_000
MOST_CHARACTERS = 2_000  # of one text
MOST_FEATURES = 300_000
# Limits on classes times features. A multinomial fit needs about 200 bytes for each, and one-vs-rest needs 4.
MOST_MULTINOMIAL_WEIGHTS = 1_500_000
MOST_WEIGHTS = 50_000_000
INVERSE_REGULARISATION = 10
ONE_VS_REST = {"solver": "liblinear", "dual": True, "max_iter": 1000, "random_state": 0}


def _texts(rows: Rows) -> list[str]:
    return [row["texts"][0][:MOST_CHARACTERS] for row in rows]


def _fit_one_vs_rest(
    model: LogisticRegression, features: csr_matrix, marks: np.ndarray, weights: Sequence[float] | None
) -> Callable[[csr_matrix], np.ndarray]:
    """Fit `model` to each row of `marks`, of shape (classes, rows), and return a function from features to logits.

    Only float32 coefficients are kept, which take half the memory of scikit-learn's `OneVsRestClassifier`.
    """
    coefficients = np.zeros((features.shape[1], len(marks)), np.float32)
    intercepts = np.ones(len(marks))  # for a tag that every row has
    for index, has_class in enumerate(marks):
        if not has_class.all():
            model.fit(features, has_class, sample_weight=weights)
            coefficients[:, index] = model.coef_[0]
            intercepts[index] = model.intercept_[0]
    return lambda new_features: new_features.astype(np.float32) @ coefficients + intercepts


def _fit_tags(features: csr_matrix, labels: Sequence[Sequence[str]]) -> Classifier:
    tags = np.array(sorted(set().union(*labels)))
    model = LogisticRegression(class_weight="balanced", **ONE_VS_REST)
    logits = _fit_one_vs_rest(model, features, tag_marks(labels, tags.tolist()).T, None)
    return lambda new_features: [tags[row > 0].tolist() for row in logits(new_features)]


def _fit_classes(features: csr_matrix, labels: Sequence[str], weights: Sequence[float] | None) -> Classifier:
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) * features.shape[1] <= MOST_MULTINOMIAL_WEIGHTS:
        model = LogisticRegression(C=INVERSE_REGULARISATION, max_iter=1000).fit(features, labels, sample_weight=weights)
        return lambda new_features: model.predict(new_features).tolist()
    model = LogisticRegression(C=INVERSE_REGULARISATION, **ONE_VS_REST)
    logits = _fit_one_vs_rest(model, features, np.equal.outer(np.arange(len(classes)), indices), weights)
    return lambda new_features: classes[logits(new_features).argmax(1)].tolist()


def fit_tfidf(train: Rows, class_weights: Mapping[str, float] | None) -> Callable[[Rows], Sequence[Any]]:
    """Fit the baseline, and return a function that predicts the class, or the tags, of each row.

        predict = fit_tfidf([{"texts": ["good"], "label": "yes"}, {"texts": ["bad"], "label": "no"}], None)
        predict([{"texts": ["so good"]}])  # ["yes"]

    N-grams are up to 5 characters long in text with spaces between words, and otherwise up to 3. With many classes the
    model is one-vs-rest instead of multinomial, so that its memory stays bounded.

    Args:
        train: Rows with `texts` and a `label`. Only the first text is read.
        class_weights: The weight of each class in the loss.
    """
    if len(train) > MOST_ROWS:
        logger.info(f"The TF-IDF baseline learns from a sample of {MOST_ROWS} rows.")
        one_of_each_class = {str(row["label"]): row for row in train}
        train = [*one_of_each_class.values(), *random.Random(0).sample(list(train), MOST_ROWS)]
    texts = _texts(train)
    labels = column(train, "label")
    has_tags = isinstance(labels[0], list)
    class_count = len(set().union(*labels) if has_tags else set(labels))
    weights = None
    if class_weights:
        weights = [class_weights[label] for label in labels]

    has_spaces = sum(text.count(" ") for text in texts) > 0.08 * sum(map(len, texts))
    vectorizer = TfidfVectorizer(
        analyzer="char",
        ngram_range=(1, 5 if has_spaces else 3),
        sublinear_tf=True,
        max_features=min(MOST_FEATURES, MOST_WEIGHTS // class_count),
    )
    features = vectorizer.fit_transform(texts)
    classify = _fit_tags(features, labels) if has_tags else _fit_classes(features, labels, weights)
    return lambda rows: classify(vectorizer.transform(_texts(rows)))
