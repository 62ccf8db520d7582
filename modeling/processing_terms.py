"""Processors for the scorers that compare words and character n-grams."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchEncoding, ProcessorMixin

from .processing_crobi import CrobiProcessor
from .processing_text import BiEncoderProcessor, Texts, encode_apart, encode_joined
from .words import LONGEST_TEXT, split_words, term_ids, word_hash


def _pairs(text: Texts, text_pair: Texts | None) -> Iterator[tuple[str, str]]:
    if text_pair is None:
        raise ValueError("This model reads pairs of texts, and was given single texts.")
    first, second = ([side] if isinstance(side, str) else side for side in (text, text_pair))
    return zip(first, second, strict=True)


def encode_terms(text: Texts, text_pair: Texts | None, stop_words: Collection[str] = ()) -> dict[str, torch.Tensor]:
    """The terms of each pair, (batch, terms), and how often each is in either text, (batch, terms, 2)."""
    ids, counts = [], []
    for pair in _pairs(text, text_pair):
        first, second = (term_ids(one, stop_words) for one in pair)
        terms, places = np.unique(np.concatenate([first, second]), return_inverse=True)
        sides = [np.bincount(side, minlength=len(terms)) for side in np.split(places, [len(first)])]
        ids.append(torch.from_numpy(terms))
        counts.append(torch.from_numpy(np.stack(sides, 1)))
    return {"term_ids": pad_sequence(ids, batch_first=True), "term_counts": pad_sequence(counts, batch_first=True)}


class TermProcessor(ProcessorMixin):
    def __init__(self, stop_words: list[str] | None = None) -> None:
        self.stop_words = stop_words or []
        super().__init__()

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return BatchEncoding(encode_terms(text, text_pair, set(self.stop_words)))


class WordProcessor(ProcessorMixin):
    """The distinct words of each text, less the stop words: (batch, 2, words).

    0 is padding, a word of `vocabulary` is its place + 1, and any other word is a negative hash.
    """

    def __init__(self, vocabulary: list[str], stop_words: list[str] | None = None, max_length: int = 128) -> None:
        self.vocabulary, self.stop_words, self.max_length = vocabulary, stop_words or [], max_length
        super().__init__()

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary, 1)} | dict.fromkeys(self.stop_words, 0)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name != "_ids"}

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        rows = []
        for one in (one for pair in _pairs(text, text_pair) for one in pair):
            words = dict.fromkeys(split_words(one[:LONGEST_TEXT]))
            ids = list(filter(None, (self._ids.get(word, -1 - word_hash(word)) for word in words)))
            rows.append(torch.tensor(ids[: self.max_length] or [0]))
        return BatchEncoding({"word_ids": pad_sequence(rows, batch_first=True).unflatten(0, (-1, 2))})


class MetricProcessor(BiEncoderProcessor):
    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return BatchEncoding({**super().__call__(text, text_pair, **kwargs), **encode_terms(text, text_pair)})


class StackProcessor(CrobiProcessor):
    """With `siamese`, the first tokenizer too reads each text alone, and `max_length` counts the tokens of one."""

    def __init__(
        self, tokenizer: Any, bi_tokenizer: Any, max_length: int = 128, bi_max_length: int = 35, siamese: bool = False
    ) -> None:
        self.siamese = siamese
        super().__init__(tokenizer, bi_tokenizer, max_length, bi_max_length)

    def encode_first(self, text: Texts, text_pair: Texts | None, **kwargs: Any) -> Any:
        encode = encode_apart if self.siamese else encode_joined
        return encode(self.tokenizer, text, text_pair, self.max_length, **kwargs)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return BatchEncoding({**super().__call__(text, text_pair, **kwargs), **encode_terms(text, text_pair)})
