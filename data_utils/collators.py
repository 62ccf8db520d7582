"""Collate labelled rows into batches. Texts are tokenized batch by batch, so no token ids are stored."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .augmentation import augment
from .rows import Row


@dataclass
class LabelCollator:
    """Tokenize rows, and add their labels if all of them have one.

    Attributes:
        processor: Tokenizes a list of texts, or two lists for pairs.
        target: Turns a label into the number that the model learns: a class index, a score, or a mark for each tag.
    """

    processor: Callable[..., Mapping[str, Any]]
    target: Callable[[Any], Any]

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        columns = zip(*(row["texts"] for row in rows), strict=True)
        batch = dict(self.processor(*columns))
        labels = [row["label"] for row in rows]
        if None not in labels:
            batch["labels"] = torch.tensor([self.target(label) for label in labels])
        return batch


def _insert_punctuation(row: Row) -> Row:
    if "seed" not in row:
        return row
    rng = random.Random(row["seed"])
    if rng.random() < 0.5:
        return row
    return {**row, "texts": tuple(augment(text, "aeda", rng) for text in row["texts"])}


def _swap_texts(row: Row) -> Row:
    if "seed" in row and random.Random(row["seed"]).random() < 0.5:
        return {**row, "texts": row["texts"][::-1]}
    return row


class AedaCollator(LabelCollator):
    """Insert random punctuation into half of the training rows. Evaluation rows have no seed, and are unchanged."""

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        return super().__call__([_insert_punctuation(row) for row in rows])


class SwappingCollator(LabelCollator):
    """Give each training pair in a random order, for tasks in which the order does not matter."""

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        return super().__call__([_swap_texts(row) for row in rows])
