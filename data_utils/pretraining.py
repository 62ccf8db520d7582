"""Batches for pre-training. Each row draws from its own seed, so its views do not depend on its batch."""

import hashlib
import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import regex
import torch

from .augmentation import hard_negative, positive
from .rows import Row

Processor = Callable[..., Mapping[str, Any]]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(rf"\s*(?:(?=[{_UNSPACED}])\X|[^\s፡{_UNSPACED}]+፡?|፡)")  # ፡ parts words in Ge'ez


def row_random(row: Row) -> random.Random:
    """New in every epoch for a training row, and always the same for a validation row."""
    return random.Random(row.get("seed", row["id"]))


def text_id(text: str) -> int:
    """Equal for texts that differ only in case or spacing."""
    key = " ".join(text.casefold().split()).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), signed=True)


def split_words(text: str) -> list[str]:
    """Each with the space before it. In scripts without spaces a character is a word."""
    return _WORD.findall(text.strip())


def delete_words(text: str, ratio: float, rng: random.Random) -> str:
    """Drop each word with probability `ratio`, but keep one."""
    words = split_words(text)
    kept = [word for word in words if rng.random() >= ratio]
    return "".join(kept or words and [rng.choice(words)]).strip()


@dataclass
class DenoisingCollator:
    processor: Processor
    deletion_ratio: float

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        damaged = self.processor([delete_words(row["texts"][0], self.deletion_ratio, row_random(row)) for row in rows])
        whole = self.processor([row["texts"][0] for row in rows])
        return {**damaged, "target_ids": whole["input_ids"], "target_mask": whole["attention_mask"]}


class View(NamedTuple):
    text: str
    stands_for: str  # an augmented text counts as its source
    guide_row: int


@dataclass
class ContrastiveCollator:
    """Gives each row the slots anchor, positive, hard negative, corpus negatives. An empty slot has no tokens.

    `hard_negatives` and `corpus_negatives` are mean numbers per row. `guide` has a vector for each row id.
    """

    processor: Processor
    corpus: Sequence[Row]
    rules: Sequence[str] = ()
    language: str = "auto"
    hard_negatives: float = 0.0
    corpus_negatives: float = 0.0
    guide: np.ndarray | None = None

    def views(self, row: Row) -> list[View | None]:
        rng, (text, *given), index = row_random(row), row["texts"], int(row["id"])
        negative: str | None = None
        if given:
            same, negative = View(given[0], given[0], index), next(iter(given[1:]), None)
        else:
            rules = [rule for rule in self.rules if rule != "nt"]
            same = View(positive(text, rng, rules, self.language) if rules else text, text, index)
            if "nt" in self.rules and rng.random() < self.hard_negatives:
                negative = hard_negative(text, rng, self.language)
        views = [View(text, text, index), same, View(negative, negative, index) if negative else None]
        for slot in range(math.ceil(self.corpus_negatives)):
            other = rng.choice(self.corpus)
            drawn = rng.random() < self.corpus_negatives - slot
            views.append(View(other["texts"][0], other["texts"][0], int(other["id"])) if drawn else None)
        return views

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        slots = [view for row in rows for view in self.views(row)]
        views = [view or View("", "", 0) for view in slots]
        encoded = self.processor([view.text for view in views])
        batch = {
            "input_ids": encoded["input_ids"],
            "attention_mask": encoded["attention_mask"] * torch.tensor([[view is not None] for view in slots]),
            "text_ids": torch.tensor([text_id(view.stands_for) for view in views]),
        }
        if self.guide is not None:
            batch["guide"] = torch.tensor(self.guide[[view.guide_row for view in views]], dtype=torch.float32)
        return {name: values.unflatten(0, (len(rows), -1)) for name, values in batch.items()}
