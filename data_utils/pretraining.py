"""Collate batches for pre-training. Each row draws from its own seed, so its views do not depend on its batch."""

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
from .rows import Row, normalize_text

Processor = Callable[..., Mapping[str, Any]]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(rf"\s*(?:(?=[{_UNSPACED}])\X|[^\s፡{_UNSPACED}]+፡?|፡)")  # ፡ separates words in Ge'ez


def row_random(row: Row) -> random.Random:
    """Return a row's random generator: a new one in each epoch of training, and always the same in validation."""
    return random.Random(row.get("seed", row["id"]))


def text_id(text: str) -> int:
    """Hash a text to 64 bits. Texts that differ only in case or spacing get the same id."""
    key = normalize_text(text).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), signed=True)


def split_words(text: str) -> list[str]:
    """Split a text into words, each with the space before it. In scripts without spaces, a character is a word."""
    return _WORD.findall(text.strip())


def delete_words(text: str, ratio: float, rng: random.Random) -> str:
    """Delete each word with probability `ratio`, but keep at least one."""
    words = split_words(text)
    kept = [word for word in words if rng.random() >= ratio]
    if words and not kept:
        kept = [rng.choice(words)]
    return "".join(kept).strip()


@dataclass
class DenoisingCollator:
    """Collate for TSDAE: the input is a text with words deleted, and the target is the complete text."""

    processor: Processor
    deletion_ratio: float

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        noisy = [delete_words(row["texts"][0], self.deletion_ratio, row_random(row)) for row in rows]
        inputs = self.processor(noisy)
        targets = self.processor([row["texts"][0] for row in rows])
        return {**inputs, "target_ids": targets["input_ids"], "target_mask": targets["attention_mask"]}


class View(NamedTuple):
    """One text of a contrastive example."""

    text: str
    stands_for: str  # the text whose id it has, so that an augmented text is no negative of its source
    guide_row: int  # its row among the guide's vectors


_EMPTY_VIEW = View("", "", 0)


@dataclass
class ContrastiveCollator:
    """Collate each row into the slots anchor, positive, hard negative and corpus negatives.

    An empty slot is masked out completely.

    Attributes:
        processor: Tokenizes a list of texts.
        corpus: The rows from which corpus negatives are drawn.
        rules: The augmentation rules. `nt` makes hard negatives, and the others make positives.
        language: The language of the texts, or `auto`.
        hard_negatives: The mean number of hard negatives for a row.
        corpus_negatives: The mean number of corpus negatives for a row.
        guide: The guide model's vector for each row id.
    """

    processor: Processor
    corpus: Sequence[Row]
    rules: Sequence[str] = ()
    language: str = "auto"
    hard_negatives: float = 0.0
    corpus_negatives: float = 0.0
    guide: np.ndarray | None = None

    def _augment(self, text: str, rng: random.Random) -> tuple[str, str | None]:
        """Make a positive of `text`, and perhaps a hard negative."""
        positive_rules = [rule for rule in self.rules if rule != "nt"]
        positive_text = text
        if positive_rules:
            positive_text = positive(text, rng, positive_rules, self.language)
        if "nt" in self.rules and rng.random() < self.hard_negatives:
            return positive_text, hard_negative(text, rng, self.language)
        return positive_text, None

    def views(self, row: Row) -> list[View | None]:
        """Fill the slots of a row. Its own second and third text, if it has them, are its positive and negative."""
        rng = row_random(row)
        anchor, *given = row["texts"]
        index = int(row["id"])
        views: list[View | None] = [View(anchor, anchor, index)]
        if given:
            views.append(View(given[0], given[0], index))
            negative = given[1] if len(given) > 1 else None
        else:
            augmented, negative = self._augment(anchor, rng)
            views.append(View(augmented, anchor, index))
        views.append(View(negative, negative, index) if negative else None)

        for slot in range(math.ceil(self.corpus_negatives)):
            other = rng.choice(self.corpus)
            if rng.random() < self.corpus_negatives - slot:
                views.append(View(other["texts"][0], other["texts"][0], int(other["id"])))
            else:
                views.append(None)
        return views

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        slots = []
        for row in rows:
            slots += self.views(row)
        is_filled = torch.tensor([view is not None for view in slots])
        views = [view or _EMPTY_VIEW for view in slots]
        encoded = self.processor([view.text for view in views])
        batch = {
            "input_ids": encoded["input_ids"],
            "attention_mask": encoded["attention_mask"] * is_filled[:, None],
            "text_ids": torch.tensor([text_id(view.stands_for) for view in views]),
        }
        if self.guide is not None:
            guide_rows = [view.guide_row for view in views]
            batch["guide"] = torch.tensor(self.guide[guide_rows], dtype=torch.float32)
        return {name: values.unflatten(0, (len(rows), -1)) for name, values in batch.items()}
