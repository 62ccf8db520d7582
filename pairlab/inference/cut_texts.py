"""Count the rows that are longer than a model reads."""

from collections.abc import Sequence
from typing import Any

from pairlab.inference.batching import CHARACTERS_PER_TOKEN, batches_by_rows

SPECIAL_TOKENS = 4  # the most that a tokenizer adds to a pair


def count_cut(processor: Any, examples: Sequence[tuple[str, ...]]) -> int:
    """Count the texts or pairs that fill all the tokens that a processor's first tokenizer may give them."""
    if not hasattr(processor, "tokenizer"):
        return 0
    length, chunks = processor.max_length, getattr(processor, "chunks", 1)
    # A token has at least one byte, so shorter texts need not be tokenized.
    room = chunks * (length - SPECIAL_TOKENS)
    long = [texts for texts in examples if sum(len(text.encode(errors="replace")) for text in texts) > room]
    cut = 0
    for batch in batches_by_rows(long, 64):
        clipped = [[text[: chunks * length * CHARACTERS_PER_TOKEN] for text in texts] for texts in batch]
        lengths = processor(*zip(*clipped, strict=True))["attention_mask"].sum(-1).reshape(len(batch), -1)
        if chunks > 1:
            cut += int((lengths.sum(1) >= chunks * length).sum())
        else:
            cut += int((lengths >= length).any(1).sum())
    return cut
