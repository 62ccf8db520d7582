"""Count the rows that are longer than a model reads."""

from collections.abc import Callable, Sequence
from typing import Any

from pairlab.inference.batching import batches_by_rows

Examples = Sequence[tuple[str, ...]]

SPECIAL_TOKENS = 4  # the most that a tokenizer adds to a pair


def count_cut(examples: Examples, model_inputs: Callable[[Examples], Any], length: int, chunks: int = 1) -> int:
    """Count the texts or pairs that fill all the tokens that a model gives them.

    Args:
        examples: The texts of each row.
        model_inputs: Tokenizes some examples as the model does.
        length: The most tokens in one input of its first tokenizer.
        chunks: The most inputs that one text is spread over.
    """
    # A token has at least one byte, so shorter texts need not be tokenized.
    room = chunks * (length - SPECIAL_TOKENS)
    long = [texts for texts in examples if sum(len(text.encode(errors="replace")) for text in texts) > room]
    cut = 0
    for batch in batches_by_rows(long, 64):
        lengths = model_inputs(batch)["attention_mask"].sum(-1).reshape(len(batch), -1)
        is_full = lengths.sum(1) >= chunks * length if chunks > 1 else (lengths >= length).any(1)
        cut += int(is_full.sum())
    return cut
