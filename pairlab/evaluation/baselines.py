"""The cheap classifier that every run has to beat: logistic regression on TF-IDF of character n-grams."""

import logging
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]

MOST_ROWS = 50_000
MOST_CHARACTERS = 2_000  # of one text
MOST_FEATURES = 300_000
# Limits on classes times features. A multinomial fit needs about 200 bytes for each, and one-vs-rest needs 4.
MOST_MULTINOMIAL_WEIGHTS = 1_500_000
MOST_WEIGHTS = 50_000_000
INVERSE_REGULARISATION = 10


def _texts(rows: Rows) -> list[str]:
    return [row["texts"][0][:MOST_CHARACTERS] for row in rows]


def _fit_one_vs_rest(features: Any, labels: Sequence[str], weights: Sequence[float] | None) -> Callable[[Any], Any]:
    """Fit one class at a time, and keep only float32 coefficients. Returns a function from features to classes."""
    classes, indices = np.unique(labels, return_inverse=True)
    coefficients = np.empty((features.shape[1], len(classes)), np.float32)
    intercepts = np.empty(len(classes))
    model = LogisticRegression(C=INVERSE_REGULARISATION, solver="liblinear", dual=True, max_iter=1000, random_state=0)
    for index in range(len(classes)):
        model.fit(features, indices == index, sample_weight=weights)
        coefficients[:, index] = model.coef_[0]
        intercepts[index] = model.intercept_[0]

    def classify(new_features: Any) -> np.ndarray:
        logits = new_features.astype(np.float32) @ coefficients + intercepts
        return classes[logits.argmax(1)]

    return classify


def _fit_tags(features: Any, labels: Sequence[Sequence[str]]) -> Callable[[Any], Any]:
    """Fit each tag with balanced classes. Returns a function from features to lists of tags."""
    tags = np.unique([tag for label in labels for tag in label])
    coefficients = np.zeros((features.shape[1], len(tags)), np.float32)
    intercepts = np.ones(len(tags))  # for a tag that every row has
    model = LogisticRegression(solver="liblinear", dual=True, class_weight="balanced", max_iter=1000, random_state=0)
    for index, tag in enumerate(tags):
        marks = [tag in label for label in labels]
        if not all(marks):
            model.fit(features, marks)
            coefficients[:, index] = model.coef_[0]
            intercepts[index] = model.intercept_[0]

    def classify(new_features: Any) -> list[list[str]]:
        return [tags[logits > 0].tolist() for logits in new_features.astype(np.float32) @ coefficients + intercepts]

    return classify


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
    labels = [row["label"] for row in train]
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
    if has_tags:
        classify = _fit_tags(features, labels)
    elif class_count * features.shape[1] > MOST_MULTINOMIAL_WEIGHTS:
        classify = _fit_one_vs_rest(features, labels, weights)
    else:
        model = LogisticRegression(C=INVERSE_REGULARISATION, max_iter=1000)
        classify = model.fit(features, labels, sample_weight=weights).predict

    def predict(rows: Rows) -> Sequence[Any]:
        predictions = classify(vectorizer.transform(_texts(rows)))
        return predictions if has_tags else predictions.tolist()

    return predict
