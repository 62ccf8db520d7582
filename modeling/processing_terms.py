"""Processors for the scorers that compare words and character n-grams."""

import posixpath
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, BatchEncoding, PreTrainedTokenizerBase

from .backbones import TOKENIZER_FILE, checked_tokenizer
from .processing_crobi import CrobiProcessor
from .processing_text import BiEncoderProcessor, PairlabProcessor, Texts, as_pairs, encode_separately
from .stored_files import hub_options, require_file
from .words import LONGEST_TEXT, split_words, term_ids, word_hash

SECOND_TOKENIZER = "second_tokenizer"


def encode_terms(text: Texts, text_pair: Texts | None, stop_words: Collection[str] = ()) -> dict[str, torch.Tensor]:
    """List the terms of each pair, (batch, terms), and count them in either text, (batch, terms, 2)."""
    ids = []
    counts = []
    for first_text, second_text in as_pairs(text, text_pair):
        first = term_ids(first_text, stop_words)
        second = term_ids(second_text, stop_words)
        terms, places = np.unique(np.concatenate([first, second]), return_inverse=True)
        first_counts = np.bincount(places[: len(first)], minlength=len(terms))
        second_counts = np.bincount(places[len(first) :], minlength=len(terms))
        ids.append(torch.from_numpy(terms))
        counts.append(torch.from_numpy(np.stack([first_counts, second_counts], 1)))
    return {"term_ids": pad_sequence(ids, batch_first=True), "term_counts": pad_sequence(counts, batch_first=True)}


class TermProcessor(PairlabProcessor):
    """Counts the words and character n-grams of a pair."""

    def __init__(self, stop_words: list[str] | None = None) -> None:
        self.stop_words = stop_words or []
        super().__init__()

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return BatchEncoding(encode_terms(text, text_pair, set(self.stop_words)))


class WordProcessor(PairlabProcessor):
    """Lists the distinct words of each text, without the stop words: (batch, 2, words).

    0 is padding, a word of `vocabulary` is its index + 1, and any other word is a negative hash.
    """

    def __init__(self, vocabulary: list[str], stop_words: list[str] | None = None, max_length: int = 128) -> None:
        self.vocabulary = vocabulary
        self.stop_words = stop_words or []
        self.max_length = max_length
        super().__init__()

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids = {word: index for index, word in enumerate(self.vocabulary, 1)}
        return ids | dict.fromkeys(self.stop_words, 0)

    def to_dict(self) -> dict[str, Any]:
        settings = super().to_dict()
        settings.pop("_ids", None)
        return settings

    def _word_ids(self, text: str) -> torch.Tensor:
        ids = []
        for word in dict.fromkeys(split_words(text[:LONGEST_TEXT])):
            word_id = self._ids.get(word, -1 - word_hash(word))
            if word_id != 0:
                ids.append(word_id)
        return torch.tensor(ids[: self.max_length] or [0])

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        rows = []
        for first, second in as_pairs(text, text_pair):
            rows += [self._word_ids(first), self._word_ids(second)]
        return BatchEncoding({"word_ids": pad_sequence(rows, batch_first=True).unflatten(0, (-1, 2))})


class MetricProcessor(BiEncoderProcessor):
    """Adds the terms of a pair to a bi-encoder's inputs."""

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return BatchEncoding({**super().__call__(text, text_pair, **kwargs), **encode_terms(text, text_pair)})


class StackProcessor(CrobiProcessor):
    """Adds the terms of a pair to the inputs of two encoders.

    With `siamese`, the first tokenizer also reads each text alone, and `max_length` counts the tokens of one text.
    With a `second_max_length`, a `second_tokenizer` reads each text for a second frozen encoder. Most stacks have none,
    and transformers knows no optional tokenizer, so that one is saved and loaded here.
    """

    second_tokenizer: Any = None

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        bi_tokenizer: PreTrainedTokenizerBase,
        max_length: int = 128,
        bi_max_length: int = 35,
        siamese: bool = False,
        second_max_length: int = 0,
    ) -> None:
        self.siamese = siamese
        self.second_max_length = second_max_length
        super().__init__(tokenizer, bi_tokenizer, max_length, bi_max_length)

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, **kwargs: Any) -> Self:
        processor = super().from_pretrained(name, *args, **kwargs)
        if processor.second_max_length:
            where = hub_options(kwargs)
            require_file(name, f"{SECOND_TOKENIZER}/{TOKENIZER_FILE}", **where)
            where["subfolder"] = posixpath.join(where.get("subfolder") or "", SECOND_TOKENIZER)
            trust = kwargs.get("trust_remote_code", False)
            second = AutoTokenizer.from_pretrained(name, trust_remote_code=trust, **where)
            processor.second_tokenizer = checked_tokenizer(second, name)
        return processor

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        if self.second_max_length:
            self.second_tokenizer.save_pretrained(Path(save_directory, SECOND_TOKENIZER))
        return super().save_pretrained(save_directory, *args, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        settings = super().to_dict()
        settings.pop(SECOND_TOKENIZER, None)
        return settings

    def encode_first(self, text: Texts, text_pair: Texts | None, **kwargs: Any) -> BatchEncoding:
        if self.siamese:
            return encode_separately(self.tokenizer, text, text_pair, self.max_length, **kwargs)
        return super().encode_first(text, text_pair, **kwargs)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        batch = {**super().__call__(text, text_pair, **kwargs), **encode_terms(text, text_pair)}
        if self.second_max_length:
            second = encode_separately(self.second_tokenizer, text, text_pair, self.second_max_length, **kwargs)
            batch |= {f"second_{name}": values for name, values in second.items()}
        return BatchEncoding(batch)
