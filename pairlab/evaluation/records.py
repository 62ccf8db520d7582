"""Make prediction records from a model's logits, and read them by column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax

# A line of a predictions file: id, texts, label and prediction, for classes also probabilities, and maybe language.
Record = dict[str, Any]
Records = list[Record]
USUAL_THRESHOLD = 0.5


def label_names(config: Any) -> list[str] | None:
    """Return a model's classes in the order of its outputs, or None if it gives a score."""
    if config.num_labels == 1:
        return None
    return [config.id2label[index] for index in range(config.num_labels)]


def choose_tags(probabilities: Mapping[str, float], thresholds: Mapping[str, float] | None) -> list[str]:
    """List, in sorted order, the tags whose probability reaches their threshold. Without one, that is a half."""
    thresholds = thresholds or {}
    return sorted(name for name in probabilities if probabilities[name] >= thresholds.get(name, USUAL_THRESHOLD))


def has_tags(record: Mapping[str, Any]) -> bool:
    """True if a prediction record is that of a model of tags."""
    return isinstance(record.get("prediction"), list)


def answer(probabilities: dict[str, float], tags: bool = False) -> Record:
    """Make the model's part of a record: the `probabilities`, and the likeliest class or the likely tags."""
    prediction = choose_tags(probabilities, None) if tags else max(probabilities, key=probabilities.__getitem__)
    return {"prediction": prediction, "probabilities": probabilities}


def prediction_records(
    rows: Sequence[Mapping[str, Any]], logits: np.ndarray, names: Sequence[str] | None, tags: bool = False
) -> Records:
    """Join each row with its prediction, as a run folder stores them. Without class `names`, that is a score."""
    if names is None:
        answers = [{"prediction": float(score)} for score in logits[:, 0]]
    else:
        logits = logits.astype(np.float64)
        probabilities = expit(logits) if tags else softmax(logits, axis=-1)
        answers = [answer(dict(zip(names, row, strict=True)), tags) for row in probabilities.tolist()]
    records = []
    for row, own in zip(rows, answers, strict=True):
        records.append({"id": row["id"], "texts": list(row["texts"]), "label": row["label"], **own})
    return records


def column(records: Sequence[Mapping[str, Any]], key: str) -> list[Any]:
    """List one entry of each record."""
    return [record[key] for record in records]


def tag_marks(tag_lists: Sequence[Sequence[str]], names: Sequence[str]) -> np.ndarray:
    """Turn each row's tags into booleans of shape (rows, names)."""
    marks = np.zeros((len(tag_lists), len(names)), bool)
    for index, name in enumerate(names):
        marks[:, index] = [name in tags for tags in tag_lists]
    return marks
