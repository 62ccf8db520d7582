"""The cheap classifier that every run has to beat."""

import logging
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]

MOST_ROWS, MOST_CHARACTERS = 50_000, 2_000


def _texts(rows: Rows) -> list[str]:
    return [row["texts"][0][:MOST_CHARACTERS] for row in rows]


def fit_tfidf(train: Rows, class_weights: Mapping[str, float] | None) -> Callable[[Rows], Sequence[str]]:
    """Logistic regression on character n-grams: up to 3 long, or up to 5 where spaces show words of many letters."""
    if len(train) > MOST_ROWS:
        logger.info(f"The TF-IDF baseline learns from a sample of {MOST_ROWS} rows.")
        train = [*{row["label"]: row for row in train}.values(), *random.Random(0).sample(list(train), MOST_ROWS)]
    texts, labels = _texts(train), [row["label"] for row in train]
    spaced = sum(text.count(" ") for text in texts) > 0.08 * sum(map(len, texts))
    model = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 5 if spaced else 3), sublinear_tf=True, max_features=300_000),
        LogisticRegression(C=10, max_iter=1000),
    )
    weights = [class_weights[label] for label in labels] if class_weights else None
    model.fit(texts, labels, logisticregression__sample_weight=weights)
    return lambda rows: model.predict(_texts(rows)).tolist()
