"""Processors with one tokenizer. Every processor is called as `processor(texts, second_texts)`.

It gives padded tensors, or with `padding=False` lists, which its `pad` turns into a batch later.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Self

from torch import Tensor
from transformers import BatchEncoding, PreTrainedTokenizerBase, ProcessorMixin, SequenceFeatureExtractor

from .backbones import TOKENIZER_FILE, checked_tokenizer
from .padding import TOKEN_INPUTS, pad_tokens, stack_padded
from .sentence_files import MODULES_FILE
from .stored_files import find_file, hub_options, require_file
from .tokenization import FOLD_CASE, PAIR_TOKENIZER, SORT_PAIRS, in_order, prepare_pair, prepare_texts
from .tokenization_pairs import PairTokenizer  # noqa: F401  (the import copies its file into each checkpoint)

Texts = str | Sequence[str]
TOKENIZER_PREFIXES = ("", "bi_", "second_")  # of a tokenizer's own name, its length's and its outputs'
CHARACTERS_PER_TOKEN = 64  # far above any real text: cutting there first spares tokenizing a huge cell


def as_list(texts: Texts) -> list[str]:
    if isinstance(texts, str):
        return [texts]
    return list(texts)


def as_columns(text: Any, text_pair: Texts | None) -> tuple[Texts, Texts | None]:
    """Split one list of pairs, which tokenizers take too, into first and second texts. Other inputs stay."""
    texts = as_list(text)
    if text_pair is None and texts and isinstance(texts[0], list | tuple):
        return [first for first, _ in texts], [second for _, second in texts]
    return texts, text_pair


def as_pairs(text: Texts, text_pair: Texts | None) -> list[tuple[str, str]]:
    """Pair each first text with its second, and refuse single texts."""
    text, text_pair = as_columns(text, text_pair)
    if text_pair is None:
        raise ValueError("This model reads pairs of texts, and was given single texts.")
    return list(zip(as_list(text), as_list(text_pair), strict=True))


def _clipped(texts: Texts, max_length: int) -> list[str]:
    return [text[: max_length * CHARACTERS_PER_TOKEN] for text in as_list(texts)]


def _pads(options: dict[str, Any]) -> bool:
    return options.get("padding", True) not in (False, "do_not_pad")


def encode_joined(
    tokenizer: PreTrainedTokenizerBase, text: Texts, text_pair: Texts | None, max_length: int, **kwargs: Any
) -> BatchEncoding:
    """Tokenize each text or pair as one sequence: (batch, length)."""
    text, text_pair = as_columns(text, text_pair)
    texts = _clipped(text, max_length)
    if text_pair is None:
        texts = prepare_texts(tokenizer, texts)
    else:
        pairs = [prepare_pair(tokenizer, *pair) for pair in as_pairs(texts, _clipped(text_pair, max_length))]
        texts, text_pair = [first for first, _ in pairs], [second for _, second in pairs]
    tensors = "pt" if _pads(kwargs) else None
    options = {"padding": True, "truncation": True, "max_length": max_length, "return_tensors": tensors, **kwargs}
    encoded = tokenizer(texts, text_pair, **options)
    if options["return_tensors"] == "pt" and encoded["input_ids"].size(-1) == 0:  # no model takes a width of 0
        return tokenizer(texts, text_pair, **options | {"padding": "max_length", "max_length": 1})
    return encoded


def encode_separately(
    tokenizer: PreTrainedTokenizerBase, text: Texts, text_pair: Texts | None, max_length: int, **kwargs: Any
) -> BatchEncoding:
    """Tokenize each pair as two sequences: (batch, 2, length)."""
    texts = list(chain.from_iterable(in_order(tokenizer, *pair) for pair in as_pairs(text, text_pair)))
    options = {**kwargs, "return_tensors": "pt" if _pads(kwargs) else None, "return_token_type_ids": False}
    encoded = encode_joined(tokenizer, texts, None, max_length, **options)
    return BatchEncoding({name: _in_twos(values) for name, values in encoded.items()})


def _in_twos(values: Tensor | list[Any]) -> Tensor | list[Any]:
    if isinstance(values, Tensor):
        return values.unflatten(0, (-1, 2))
    return [values[start : start + 2] for start in range(0, len(values), 2)]


class PairlabProcessor(ProcessorMixin, SequenceFeatureExtractor):
    """The base of our processors. It refuses a folder that lacks a file for which transformers would take defaults.

    The stock Trainer calls the `pad` of a tokenizer or a `SequenceFeatureExtractor` only, hence the second parent.
    """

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

    def pad(
        self,
        examples: Sequence[Mapping[str, Any]],
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        return_tensors: str = "pt",
    ) -> BatchEncoding:
        """Make a batch of processed examples, as `DataCollatorWithPadding` asks a tokenizer to.

        Example:
            rows = dataset.map(lambda batch: processor(batch["text"], padding=False), batched=True)
            batch = processor.pad(rows.remove_columns("text").to_list())

        Args:
            examples: The inputs of each example, with any further numbers, such as its label.
            padding: True or "longest" pads to the longest sequence, and "max_length" to each tokenizer's limit.
            max_length: With "max_length", a length in place of those limits.
            pad_to_multiple_of: Round the lengths up to a multiple of this.
            return_tensors: Only "pt".
        """
        if padding not in (True, "longest", "max_length") or return_tensors != "pt":
            raise ValueError('A processor pads to "longest" or "max_length", and returns "pt" tensors.')
        columns = {name: [example[name] for example in examples] for name in examples[0]}
        batch: dict[str, Tensor] = {}
        for prefix in TOKENIZER_PREFIXES:
            tokens = {name: columns.pop(prefix + name) for name in TOKEN_INPUTS if prefix + name in columns}
            if not tokens:
                continue
            shortest = 1
            if padding == "max_length":
                shortest = max_length or getattr(self, f"{prefix}max_length")
            padded = pad_tokens(getattr(self, f"{prefix}tokenizer"), tokens, shortest, pad_to_multiple_of or 1)
            batch |= {prefix + name: values for name, values in padded.items()}
        return BatchEncoding(batch | {name: stack_padded(rows) for name, rows in columns.items()})


class TextProcessor(PairlabProcessor):
    """Tokenizes single texts, or pairs for a cross-encoder."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, max_length: int = 128) -> None:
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
