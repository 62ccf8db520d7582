"""Judge the only text of a class or tag as if that were unknown, as it would be without the text's label.

In a random sample, such texts stand for all the rows whose class has no label yet. Cross-validation still knows their
classes by name, and would hide both how many those rows are and how sure the model is of its wrong answers to them.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pairlab.evaluation.records import Record, answer, prediction_records
from pairlab.labelling.fewshot import FittedModel
from pairlab.labelling.selection import logits_without_class


def _own_names(label: str | list[str] | None) -> set[str]:
    return {label} if isinstance(label, str) else set(label or [])


def _lone_names(fitted: FittedModel) -> set[str]:
    """Find the classes or tags that have one text. The description of one of `--classes` counts as a text."""
    texts_of: defaultdict[str, set[str]] = defaultdict(set)
    for row in fitted.setup.train_rows:
        for name in _own_names(row["label"]):
            texts_of[name].add(row["texts"][0])
    return {name for name, texts in texts_of.items() if len(texts) == 1}


def _struck_out(record: Record, names: set[str], tags: bool) -> Record:
    """Take some classes or tags out of a prediction."""
    others = {name: value for name, value in record["probabilities"].items() if name not in names}
    if tags:
        return record | {"prediction": [tag for tag in record["prediction"] if tag in others], "probabilities": others}
    total = sum(others.values()) or 1.0
    return record | answer({name: value / total for name, value in others.items()})


def without_own_class(records: Sequence[Record], sampled: np.ndarray, fitted: FittedModel) -> list[Record]:
    """Replace the held-out records of the only texts of their classes or tags. Other `records` stay as they are.

    Striking out a tag leaves the others as they would be. That is not so for a class: without it, self-training gives
    its rows to another class, and grows sure of them. So for the `sampled` rows, the head is fitted again.
    """
    lone, names = _lone_names(fitted), fitted.targets.names or []
    judged = list(records)
    refitted = []
    for index, record in enumerate(records):
        own = _own_names(record["label"]) & lone
        if own and sampled[index] and not fitted.targets.tags:
            refitted.append(index)
        elif own:
            judged[index] = _struck_out(record, own, fitted.targets.tags)
    if refitted:
        assert fitted.fit
        rows = [records[index] for index in refitted]
        logits = logits_without_class(fitted.fit, [names.index(row["label"]) for row in rows])
        for index, record in zip(refitted, prediction_records(rows, logits, names), strict=True):
            judged[index] = record
    return judged
