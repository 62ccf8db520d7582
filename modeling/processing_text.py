"""Processors with one tokenizer. Every processor is called as `processor(texts, second_texts)` and pads."""

from collections.abc import Sequence
from typing import Any, Self

from transformers import BatchEncoding, ProcessorMixin

from .backbones import checked_tokenizer

Texts = str | Sequence[str]
CHARACTERS_PER_TOKEN = 64  # far above any real text: cutting there first spares tokenizing a huge cell


def _clipped(texts: Texts, max_length: int) -> list[str]:
    return [text[: max_length * CHARACTERS_PER_TOKEN] for text in ([texts] if isinstance(texts, str) else texts)]


def encode_joined(tokenizer: Any, text: Texts, text_pair: Texts | None, max_length: int, **kwargs: Any) -> Any:
    """One sequence for each text or pair: (batch, length)."""
    second = None if text_pair is None else _clipped(text_pair, max_length)
    options = {"padding": True, "truncation": True, "max_length": max_length, "return_tensors": "pt", **kwargs}
    return tokenizer(_clipped(text, max_length), second, **options)


def encode_apart(tokenizer: Any, text: Texts, text_pair: Texts | None, max_length: int, **kwargs: Any) -> Any:
    """Two sequences for each pair: (batch, 2, length)."""
    if text_pair is None:
        raise ValueError("This model reads pairs of texts, and was given single texts.")
    pairs = zip(_clipped(text, max_length), _clipped(text_pair, max_length), strict=True)
    options = {**kwargs, "return_tensors": "pt", "return_token_type_ids": False}
    encoded = encode_joined(tokenizer, [one for pair in pairs for one in pair], None, max_length, **options)
    return BatchEncoding({name: values.unflatten(0, (-1, 2)) for name, values in encoded.items()})


class TextProcessor(ProcessorMixin):
    """For a cross-encoder, or for single texts."""

    def __init__(self, tokenizer: Any, max_length: int = 128) -> None:
        self.max_length = max_length
        super().__init__(tokenizer)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return encode_joined(self.tokenizer, text, text_pair, self.max_length, **kwargs)

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, **kwargs: Any) -> Self:
        processor: Self = super().from_pretrained(name, *args, **kwargs)
        checked_tokenizer(processor.tokenizer, name)
        return processor


class BiEncoderProcessor(TextProcessor):
    """For a bi-encoder: `max_length` counts the tokens of each sentence."""

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return encode_apart(self.tokenizer, text, text_pair, self.max_length, **kwargs)
