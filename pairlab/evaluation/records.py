"""Turn a model's logits into prediction records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax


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


def prediction_records(
    rows: Sequence[Mapping[str, Any]], logits: np.ndarray, names: Sequence[str] | None
) -> list[dict[str, Any]]:
    """Join each row with its prediction, as a run folder stores them."""
    records = []
    for row, answer in zip(rows, decode(logits, names), strict=True):
        records.append({"id": row["id"], "texts": list(row["texts"]), "label": row["label"], **answer})
    return records
