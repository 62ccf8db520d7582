"""The one loop that runs a frozen model over texts or pairs. Its batches hold items of about one length."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pairlab.runtime import HeapWatch

if TYPE_CHECKING:
    import torch
    from transformers import ProcessorMixin

Example = tuple[str, ...]
Examples = Sequence[Example]
Item = TypeVar("Item", bound=str | Example)

SAMPLE_ROWS = 32  # on which a reduced precision is checked
MANY_TEXTS = 300  # which a CPU embeds in fewer bits: converting and checking a model is repaid by about 200
TOKENS_PER_ROW = 256  # on a GPU, a batch size of 64 stands for 64 x 256 tokens, with padding
CPU_TOKENS = 1024  # the most in a batch on a CPU, so that its states stay in the cache
SPECIAL_TOKENS = 4  # the most that a tokenizer adds to a pair

_watch_heap = HeapWatch()


def _joined(item: str | Example) -> str:
    return item if isinstance(item, str) else " ".join(item)


def _longest_first(items: Sequence[Item]) -> list[Item]:
    """List the distinct items by their number of characters, so that a lack of memory shows at once."""
    return sorted(dict.fromkeys(items), key=lambda item: len(_joined(item)), reverse=True)


def _sample_of(items: Sequence[Item]) -> list[Item]:
    """Take up to `SAMPLE_ROWS` items at even steps."""
    count = min(SAMPLE_ROWS, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def batches_by_rows(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def make_batches(
    items: Sequence[Item], size: int, device: "torch.device", processor: "ProcessorMixin"
) -> list[Sequence[Item]]:
    """Cut `items` into batches, longest first: of at most `size` rows on a CPU, and else of `size` x 256 tokens."""
    if not hasattr(processor, "tokenizer"):
        return batches_by_rows(items, size)
    return batches_by_tokens(
        items, size, device.type == "cpu", lambda batch: processor(*zip(*batch, strict=True), return_tensors=None)
    )


def batches_by_tokens(
    items: Sequence[Item], size: int, on_cpu: bool, model_inputs: Callable[[Examples], Mapping[str, Any]]
) -> list[Sequence[Item]]:
    """Do as `make_batches` does, with the tokens that `model_inputs` makes."""
    if len(items) == 1:
        return [items]
    most_rows, most_tokens = (size, CPU_TOKENS) if on_cpu else (len(items), size * TOKENS_PER_ROW)
    lengths = count_tokens([(item,) if isinstance(item, str) else item for item in items], model_inputs)
    order = sorted(range(len(items)), key=lambda index: -lengths[index])
    batches: list[Sequence[Item]] = []
    start = 0
    while start < len(order):
        rows = min(most_rows, max(1, most_tokens // max(1, lengths[order[start]])))
        batches.append([items[index] for index in order[start : start + rows]])
        start += rows
    return batches


def in_batches(
    items: Sequence[Item],
    split: Callable[[Sequence[Item]], list[Sequence[Item]]],
    compute: Callable[[Sequence[Item], list[Sequence[Item]]], Iterable[np.ndarray]],
) -> Iterator[tuple[Sequence[Item], np.ndarray]]:
    """Yield batches of similar length with their outputs. Equal items are computed once.

    Args:
        items: Texts or pairs.
        split: Cuts them into batches, as `make_batches` does.
        compute: Takes a sample to check the number format on, and the batches. Yields a row for each item of each.
    """
    distinct = _longest_first(items)
    batches = split(distinct)
    for batch, outputs in zip(batches, compute(_sample_of(distinct), batches), strict=True):
        yield batch, outputs
        _watch_heap()


def count_tokens(examples: Examples, model_inputs: Callable[[Examples], Mapping[str, Any]]) -> list[int]:
    """Count the tokens, without padding, that `model_inputs` makes of each text or pair."""
    counts = []
    for batch in batches_by_rows(examples, 64):
        counts += np.asarray(model_inputs(batch)["attention_mask"]).reshape(len(batch), -1).sum(1).tolist()
    return counts


def count_cut(
    examples: Examples, model_inputs: Callable[[Examples], Mapping[str, Any]], length: int, chunks: int = 1
) -> int:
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
