"""Score fewshot on one case, beside logistic regression on the same vectors. Usage: DATA_DIR CASE JSON [FLAG ...]"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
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


def run_draw(setup: TextSetup, test: pd.DataFrame) -> dict[str, dict[str, float]]:
    fitted = fewshot.fit(setup)
    records = fewshot.predict(fitted, [{"id": "", "texts": [text], "label": None} for text in test["text"]])
    encode = fitted.targets.encode
    labels = [encode(split_tags(label) if setup.data.tags else label) for label in test["label"]]

    baseline = LogisticRegression(C=10, max_iter=1000)
    if setup.data.tags:
        baseline = OneVsRestClassifier(LogisticRegression(class_weight="balanced", max_iter=1000))
    vectors = fewshot.features(fitted, [row["texts"][0] for row in setup.train_rows]).dense
    baseline.fit(vectors, np.array([encode(row["label"]) for row in setup.train_rows]))
    return {
        "fewshot": scores(setup, labels, [encode(record["prediction"]) for record in records]),
        "baseline": scores(setup, labels, baseline.predict(fewshot.features(fitted, list(test["text"])).dense)),
    }


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result, *flags = argv
    case = load_case(Path(data_dir), name)
    problem_type = MULTI_LABEL if name == "goemotions" else "classification"
    draws = []
    for labelled in case.draws:
        setup = set_up_fewshot(labelled, case.unlabelled, flags, problem_type=problem_type)
        draws.append(run_draw(setup, case.test))
        print(name, draws[-1], file=sys.stderr)
    rows = {"labelled": len(labelled), "unlabelled": len(case.unlabelled), "test": len(case.test)}
    write_json(Path(result), describe(setup) | {"rows": rows, "draws": draws})


if __name__ == "__main__":
    main(sys.argv[1:])
