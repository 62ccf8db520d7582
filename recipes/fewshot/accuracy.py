"""Score fewshot on one case, beside logistic regression on its vectors and on TF-IDF.

Usage: DATA_DIR CASE JSON [FLAG ...]
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier

from data_utils.tags import MULTI_LABEL, split_tags
from pairlab.labelling import fewshot
from pairlab.runs.files import write_json
from pairlab.tasks.classification.setup import TextSetup
from recipes.fewshot.data import describe, load_case, set_up_fewshot
from recipes.mistakes import explained


def scores(setup: TextSetup, labels: Sequence[Any], predictions: Any) -> dict[str, float]:
    found = {"macro_f1": f1_score(labels, predictions, average="macro", zero_division=0)}
    if setup.data.tags:
        return found | {"micro_f1": f1_score(labels, predictions, average="micro")}
    return found | {"accuracy": accuracy_score(labels, predictions)}


def run_draw(setup: TextSetup, test: pd.DataFrame, is_one_sheet: bool) -> dict[str, dict[str, float]]:
    fitted = fewshot.fit(setup, is_one_sheet=is_one_sheet)
    test_features = fewshot.features(fitted, [text.strip() for text in test["text"]])
    records = fewshot.predict(fitted, [{"id": "", "texts": [""], "label": None}] * len(test), test_features)
    predictions = [record["prediction"] for record in records]
    labels, given = list(test["label"]), [row["label"] for row in setup.train_rows]
    baseline = LogisticRegression(C=100, class_weight="balanced", max_iter=1000)
    if setup.data.tags:
        labels = list(map(split_tags, labels))
        labels, given, predictions = (list(map(fitted.targets.encode, one)) for one in (labels, given, predictions))
        baseline = OneVsRestClassifier(LogisticRegression(class_weight="balanced", max_iter=1000))
    texts = [row["texts"][0] for row in setup.train_rows]
    by_vectors = baseline.fit(fewshot.features(fitted, texts).dense, np.array(given)).predict(test_features.dense)
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), sublinear_tf=True)
    tfidf.fit(texts + [row["texts"][0] for row in setup.data.unlabelled])
    by_tfidf = baseline.fit(tfidf.transform(texts), np.array(given)).predict(tfidf.transform(test["text"]))
    return {
        "fewshot": scores(setup, labels, predictions),
        "baseline": scores(setup, labels, by_vectors),
        "tfidf": scores(setup, labels, by_tfidf),
    }


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result, *flags = argv
    case = load_case(Path(data_dir), name)
    problem_type = MULTI_LABEL if name == "goemotions" else "classification"
    draws = []
    for labelled in case.draws:
        setup = set_up_fewshot(labelled, case.unlabelled, flags, problem_type=problem_type)
        test = case.test.drop(labelled.index) if case.is_one_sheet else case.test
        draws.append(run_draw(setup, test, case.is_one_sheet))
        print(name, draws[-1], file=sys.stderr)
    rows = {"labelled": len(labelled), "unlabelled": len(case.unlabelled), "test": len(case.test)}
    write_json(Path(result), describe(setup) | {"rows": rows, "draws": draws})


if __name__ == "__main__":
    main(sys.argv[1:])
