"""Processors with one tokenizer. Every processor is called as `processor(texts, second_texts)` and pads."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Self

from transformers import BatchEncoding, ProcessorMixin

from .backbones import TOKENIZER_FILE, checked_tokenizer
from .sentence_files import MODULES_FILE
from .stored_files import find_file, hub_options, require_file
from .tokenization import FOLD_CASE, PAIR_TOKENIZER, SORT_PAIRS, in_order, prepare_pair, prepare_texts
from .tokenization_pairs import PairTokenizer  # noqa: F401  (the import copies its file into each checkpoint)

Texts = str | Sequence[str]
CHARACTERS_PER_TOKEN = 64  # far above any real text: cutting there first spares tokenizing a huge cell


def as_list(texts: Texts) -> list[str]:
    if isinstance(texts, str):
        return [texts]
    return list(texts)


def as_pairs(text: Texts, text_pair: Texts | None) -> list[tuple[str, str]]:
    """Pair each first text with its second, and refuse single texts."""
    if text_pair is None:
        raise ValueError("This model reads pairs of texts, and was given single texts.")
    return list(zip(as_list(text), as_list(text_pair), strict=True))


def _clipped(texts: Texts, max_length: int) -> list[str]:
    return [text[: max_length * CHARACTERS_PER_TOKEN] for text in as_list(texts)]


def encode_joined(tokenizer: Any, text: Texts, text_pair: Texts | None, max_length: int, **kwargs: Any) -> Any:
    """Tokenize each text or pair as one sequence: (batch, length)."""
    texts = _clipped(text, max_length)
    if text_pair is None:
        texts = prepare_texts(tokenizer, texts)
    else:
        pairs = [prepare_pair(tokenizer, *pair) for pair in as_pairs(texts, _clipped(text_pair, max_length))]
        texts, text_pair = [first for first, _ in pairs], [second for _, second in pairs]
    options = {"padding": True, "truncation": True, "max_length": max_length, "return_tensors": "pt", **kwargs}
    encoded = tokenizer(texts, text_pair, **options)
    if options["return_tensors"] == "pt" and encoded["input_ids"].size(-1) == 0:  # no model takes a width of 0
        return tokenizer(texts, text_pair, **options | {"padding": "max_length", "max_length": 1})
    return encoded


def encode_separately(tokenizer: Any, text: Texts, text_pair: Texts | None, max_length: int, **kwargs: Any) -> Any:
    """Tokenize each pair as two sequences: (batch, 2, length)."""
    texts = list(chain.from_iterable(in_order(tokenizer, *pair) for pair in as_pairs(text, text_pair)))
    options = {**kwargs, "return_tensors": "pt", "return_token_type_ids": False}
    encoded = encode_joined(tokenizer, texts, None, max_length, **options)
    return BatchEncoding({name: values.unflatten(0, (-1, 2)) for name, values in encoded.items()})


class PairlabProcessor(ProcessorMixin):
    """The base of our processors. It refuses a folder that lacks a file for which transformers would take defaults."""

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, **kwargs: Any) -> Self:
        where = hub_options(kwargs)
        if not find_file(name, MODULES_FILE, **where):  # a pre-training run's encoder/ has only a tokenizer
            require_file(name, "processor_config.json", **where)
        for attribute in cls.get_attributes():
            subfolder = "" if attribute == "tokenizer" else f"{attribute}/"
            require_file(name, subfolder + TOKENIZER_FILE, **where)
        processor: Self = super().from_pretrained(name, *args, **kwargs)
        for attribute in cls.get_attributes():
            checked_tokenizer(getattr(processor, attribute), name)
        return processor


class TextProcessor(PairlabProcessor):
    """Tokenizes single texts, or pairs for a cross-encoder."""

    def __init__(self, tokenizer: Any, max_length: int = 128) -> None:
        self.max_length = max_length
        super().__init__(tokenizer)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return encode_joined(self.tokenizer, text, text_pair, self.max_length, **kwargs)

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        """Save as transformers does. The stock pipeline reads no processor, so its tokenizer has to prepare pairs."""
        settings = self.tokenizer.init_kwargs
        if settings.get(SORT_PAIRS) or settings.get(FOLD_CASE):
            settings.setdefault("auto_map", {}).setdefault("AutoTokenizer", PAIR_TOKENIZER)
        return super().save_pretrained(save_directory, *args, **kwargs)


class BiEncoderProcessor(TextProcessor):
    """Tokenizes the two texts of a pair separately. `max_length` counts the tokens of one text."""

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        return encode_separately(self.tokenizer, text, text_pair, self.max_length, **kwargs)
