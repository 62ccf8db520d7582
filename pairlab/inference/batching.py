"""Cut texts or pairs into batches of similar length: by rows on a CPU, and by tokens on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

Item = str | tuple[str, ...]
Examples = Sequence[tuple[str, ...]]

SAMPLE_ROWS = 32  # on which a reduced precision is checked
TOKENS_PER_ROW = 256  # on a GPU, a batch size of 64 stands for 64 x 256 tokens, with padding
CHARACTERS_PER_TOKEN = 16  # more than in nearly any text: cutting there first spares tokenizing a huge cell
SPECIAL_TOKENS = 4  # the most that a tokenizer adds to a pair


def _joined(item: Item) -> str:
    return item if isinstance(item, str) else " ".join(item)


def longest_first(items: Sequence[Any]) -> list[Any]:
    """List the distinct items by their number of characters, so that a lack of memory shows at once."""
    return sorted(dict.fromkeys(items), key=lambda item: len(_joined(item)), reverse=True)


def sample_of(items: Sequence[Any]) -> list[Any]:
    """Take up to `SAMPLE_ROWS` items at even steps."""
    count = min(SAMPLE_ROWS, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def batches_by_rows(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def batches_by_tokens(items: Sequence[Any], tokens: int, tokenizer: Any, max_length: int) -> list[Sequence[Any]]:
    """Fill each batch up to so many `tokens`, of which a text, or a pair together, has at most `max_length`."""
    lengths: list[int] = []
    for part in batches_by_rows(items, 4096):
        texts = [_joined(item)[: max_length * CHARACTERS_PER_TOKEN] for item in part]
        lengths += map(len, tokenizer(texts, truncation=True, max_length=max_length)["input_ids"])
    order = sorted(range(len(items)), key=lambda index: -lengths[index])
    batches: list[Sequence[Any]] = []
    start = 0
    while start < len(order):
        size = max(1, tokens // max(1, lengths[order[start]]))
        batches.append([items[index] for index in order[start : start + size]])
        start += size
    return batches


def make_batches(items: Sequence[Any], size: int, device: Any, processor: Any) -> list[Sequence[Any]]:
    """Cut `items`, longest first, into batches: of `size` rows on a CPU, and else of `size` x 256 tokens."""
    if device.type == "cpu" or not hasattr(processor, "tokenizer"):
        return batches_by_rows(items, size)
    return batches_by_tokens(items, size * TOKENS_PER_ROW, processor.tokenizer, processor.max_length)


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
