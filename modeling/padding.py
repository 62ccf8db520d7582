"""Padding examples that were tokenized earlier, as by `Dataset.map`, into one batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedTokenizerBase

TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def stack_padded(rows: Sequence[Any], fill: int = 0, side: str = "right") -> Tensor:
    """Stack numbers, tensors or nested lists of unequal sizes. `side` is where the last dimension is filled."""
    tensors = []
    for row in rows:
        is_nested = isinstance(row, list | tuple) and len(row) > 0 and not isinstance(row[0], int | float)
        tensors.append(stack_padded(row, fill, side) if is_nested else torch.as_tensor(row))
    shape = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
    dtype = max(tensors, key=torch.numel).dtype  # an empty list has no type of its own
    return torch.stack([_grown(tensor.to(dtype), shape, fill, side) for tensor in tensors])


def _grown(tensor: Tensor, shape: Sequence[int], fill: int, side: str) -> Tensor:
    margins = []  # before and after each dimension, from the last to the first
    for size, wanted in zip(reversed(tensor.shape), reversed(shape), strict=True):
        margins += [0, wanted - size]
    if side == "left":
        margins[:2] = margins[1], 0
    return F.pad(tensor, margins, value=fill)


def pad_tokens(
    tokenizer: PreTrainedTokenizerBase, columns: dict[str, list[Any]], shortest: int = 1, multiple: int = 1
) -> dict[str, Tensor]:
    """Pad some `TOKEN_INPUTS` to the longest sequence, without any padding that all sequences came with.

    Args:
        tokenizer: The tokenizer that made them, which says with what to pad, and on which side.
        columns: Each input's value for each example.
        shortest: The least length of the result.
        multiple: The length is a multiple of this.
    """
    side = tokenizer.padding_side
    fills = {"input_ids": tokenizer.pad_token_id, "attention_mask": 0, "token_type_ids": tokenizer.pad_token_type_id}
    batch = {name: stack_padded(rows, fills[name], side).long() for name, rows in columns.items()}
    used = batch["attention_mask"].flatten(0, -2).bool().any(0)
    length = max(int(used.sum()), shortest)
    shape = [*batch["input_ids"].shape[:-1], length + -length % multiple]
    return {name: _grown(values[..., used], shape, fills[name], side) for name, values in batch.items()}
