"""Turn a model's logits into prediction records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax


def label_names(config: Any) -> list[str] | None:
    """Return a model's classes in the order of its outputs, or None if it gives a score."""
    if config.num_labels == 1:
        return None
    return [config.id2label[index] for index in range(config.num_labels)]


def decode(logits: np.ndarray, names: Sequence[str] | None) -> list[dict[str, Any]]:
    """Return each row's prediction: a score if `names` is None, or else a class with all probabilities."""
    if names is None:
        return [{"prediction": float(score)} for score in logits[:, 0]]
    answers = []
    for row in softmax(logits.astype(np.float64), axis=-1):
        probabilities = dict(zip(names, row.tolist(), strict=True))
        answers.append({"prediction": names[row.argmax()], "probabilities": probabilities})
    return answers


def choose_tags(probabilities: Mapping[str, float], thresholds: Mapping[str, float] | None) -> list[str]:
    """List, in sorted order, the tags whose probability reaches their threshold. Without one, that is a half."""
    thresholds = thresholds or {}
    return sorted(name for name, probability in probabilities.items() if probability >= thresholds.get(name, 0.5))


def _decode_tags(logits: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    answers = []
    for row in expit(logits.astype(np.float64)):
        probabilities = dict(zip(names, row.tolist(), strict=True))
        answers.append({"prediction": choose_tags(probabilities, None), "probabilities": probabilities})
    return answers


def has_tags(record: Mapping[str, Any]) -> bool:
    """True if a prediction record is that of a model of tags."""
    return isinstance(record.get("prediction"), list)


def prediction_records(
    rows: Sequence[Mapping[str, Any]], logits: np.ndarray, names: Sequence[str] | None, tags: bool = False
) -> list[dict[str, Any]]:
    """Join each row with its prediction, as a run folder stores them."""
    answers = _decode_tags(logits, names or ()) if tags else decode(logits, names)
    records = []
    for row, answer in zip(rows, answers, strict=True):
        records.append({"id": row["id"], "texts": list(row["texts"]), "label": row["label"], **answer})
    return records
