"""From rows to batches. Texts are tokenized here, batch by batch, so no token ids are stored."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .augmentation import augment
from .rows import Row


@dataclass
class LabelCollator:
    """`target` turns a label into the number that the model learns: a class index or a score."""

    processor: Callable[..., Mapping[str, Any]]
    target: Callable[[Any], float]

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        batch = dict(self.processor(*zip(*(row["texts"] for row in rows), strict=True)))
        if all(row["label"] is not None for row in rows):
            batch["labels"] = torch.tensor([self.target(row["label"]) for row in rows])
        return batch


class AedaCollator(LabelCollator):
    """Inserts random marks into half of the training rows. Rows to evaluate have no seed, and stay as they are."""

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        return super().__call__([self._marked(row) if "seed" in row else row for row in rows])

    @staticmethod
    def _marked(row: Row) -> Row:
        rng = random.Random(row["seed"])
        if rng.random() < 0.5:
            return row
        return {**row, "texts": tuple(augment(text, "aeda", rng) for text in row["texts"])}


class SwappingCollator(LabelCollator):
    """Gives each training pair in either order, for tasks in which the order does not matter."""

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        swapped = ["seed" in row and random.Random(row["seed"]).random() < 0.5 for row in rows]
        return super().__call__(
            [{**row, "texts": row["texts"][::-1]} if swap else row for row, swap in zip(rows, swapped, strict=True)]
        )
