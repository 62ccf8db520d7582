"""Mine the texts of a run's pairs. A pair is found if both texts are in one group. Usage: RUN RETRIEVER JSON"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

import pairlab
from pairlab.evaluation.decision import fit_threshold
from pairlab.inference.mining import MiningSettings, mine
from pairlab.runs.files import read_predictions, write_json


def main(argv: Sequence[str]) -> None:
    run, judge, retriever = Path(argv[0]), pairlab.load(argv[0]), pairlab.load(argv[1])
    dev, test = (read_predictions(run, split) for split in ("validation", "test"))
    split, records = ("validation", dev) if test[0]["label"] is None else ("test", test)  # GLUE hides its labels
    same, dev_same = (np.array([one["label"] == judge.positive for one in part]) for part in (records, dev))
    threshold = fit_threshold(
        np.array([one["score"] for one in retriever.predict(one["texts"] for one in dev)]), dev_same
    )[0]
    texts = list(dict.fromkeys(text for record in records for text in record["texts"]))
    places = {text: place for place, text in enumerate(texts)}
    pairs = [sorted(places[text] for text in record["texts"]) for record in records]

    results: dict[str, Any] = {"split": split, "texts": len(texts), "cosine_threshold": threshold}
    for name, models, settings in (
        ("reranked", (retriever, judge), MiningSettings()),
        ("cosine", (retriever, None), MiningSettings(threshold=threshold)),
        ("neighbours", (retriever, None), MiningSettings(threshold=-1)),
        ("own_neighbours", (judge, None), MiningSettings(threshold=-1)),
    ):
        mined = mine(texts, models[0], models[1], settings=settings)
        candidates = {pair[:2] for pair in mined.pairs}
        retrieved = np.array([first == second or (first, second) in candidates for first, second in pairs])
        results[name] = {"retrieval_recall": retrieved[same].mean()}
        if settings.threshold != -1:
            found = [first == second or mined.groups[first] == (mined.groups[second] or 0) for first, second in pairs]
            scores = precision_recall_fscore_support(same, found, average="binary", zero_division=0)
            results[name] |= dict(zip(("precision", "recall", "f1"), scores[:3], strict=True))
            results[name] |= {"band": list(mined.band), "judged": sum(one.decided_by == "model" for one in mined.pairs)}
    write_json(Path(argv[2]), results)


if __name__ == "__main__":
    main(sys.argv[1:])
