"""The simple baseline for pairs: a sentence encoder's cosine, with the threshold that is most accurate on train.

Usage: cosine_baseline.py ENCODER FOLDER RESULT.json. FOLDER holds train.csv, dev.csv and test.csv.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import accuracy_score, f1_score

import pairlab
from data_utils.arguments import DataArguments
from data_utils.loading import load_data
from pairlab.runtime import hardware
from recipes.mistakes import explained


@explained()
def main(argv: Sequence[str]) -> None:
    name, folder, result_file = argv
    files = DataArguments(
        train_file=f"{folder}/train.csv", validation_file=f"{folder}/dev.csv", test_file=f"{folder}/test.csv"
    )
    data, encoder = load_data(files, texts=2), pairlab.load(name, "cpu", dtype="float32")
    cosines, labels = {}, {}
    for split, rows in data.splits.items():
        first = encoder.embed([row["texts"][0] for row in rows], normalize=True)
        second = encoder.embed([row["texts"][1] for row in rows], normalize=True)
        cosines[split] = (first * second).sum(1)
        labels[split] = [row["label"] == data.positive_label for row in rows]
    threshold = max(
        np.unique(cosines["train"].round(3)), key=lambda at: np.mean((cosines["train"] >= at) == labels["train"])
    )

    results = {}
    for split, prefix in (("validation", "eval"), ("test", "test")):
        predictions = cosines[split] >= threshold
        results[f"{prefix}_accuracy"] = round(accuracy_score(labels[split], predictions), 5)
        results[f"{prefix}_f1"] = round(f1_score(labels[split], predictions), 5)
    record = {
        "encoder": Path(name).name,
        "hardware": hardware(torch.device("cpu")),
        "threshold": round(float(threshold), 3),
        "results": results,
    }
    Path(result_file).write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
