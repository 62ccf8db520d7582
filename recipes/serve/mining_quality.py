"""Run `pairlab mine` on the texts of a run's pairs. Usage: RUN RETRIEVER JSON

A labelled pair is found if both of its texts are in one group.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

import pairlab
from pairlab.evaluation.decision import fit_threshold
from pairlab.runs.files import read_predictions, write_json
from recipes.mistakes import explained

TOP_K = 10


def measure(pairs: Sequence[Sequence[str]], same: np.ndarray, **flags: Any) -> dict[str, float]:
    """Mine the pairs' texts, and score the groups and the likeliest duplicates against the labels `same`."""
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    groups, likeliest = pairlab.mine({"text": texts}, top_k=TOP_K, return_pairs=True, **flags)
    group_of = dict(zip(texts, groups["group"].fillna(0), strict=True))
    found = [first == second or group_of[first] == group_of[second] != 0 for first, second in pairs]
    precision, recall, f1, _ = precision_recall_fscore_support(same, found, average="binary", zero_division=0)

    listed = set(map(frozenset, zip(likeliest["text_1"], likeliest["text_2"], strict=True)))
    is_listed = np.array([first == second or {first, second} in listed for first, second in pairs])
    return {"precision": precision, "recall": recall, "f1": f1, "top_ten": is_listed[same].mean()}


@explained()
def main(argv: Sequence[str]) -> None:
    run, retriever, target = argv
    dev, test = (read_predictions(Path(run), split) for split in ("validation", "test"))
    split, records = ("validation", dev) if test[0]["label"] is None else ("test", test)  # GLUE hides its labels
    positive = pairlab.load(run).positive
    same, dev_same = (np.array([record["label"] == positive for record in part]) for part in (records, dev))
    cosines = [answer["score"] for answer in pairlab.load(retriever).predict(record["texts"] for record in dev)]
    threshold = fit_threshold(np.array(cosines), dev_same)[0]

    pairs = [record["texts"] for record in records]
    results: dict[str, Any] = {"split": split, "pairs": len(pairs), "cosine_threshold": threshold}
    systems: dict[str, dict[str, Any]] = {
        "pair_model": {"model_name_or_path": run},
        "cosine": {"threshold": threshold},
    }
    with tempfile.TemporaryDirectory() as index:  # so that the texts are encoded once
        shared = {"bi_model_name_or_path": retriever, "index_dir": index}
        for name, flags in systems.items():
            results[name] = measure(pairs, same, **shared, **flags)
    write_json(Path(target), results)


if __name__ == "__main__":
    main(sys.argv[1:])
