"""Make `AutoTokenizer` read a pair as the processor does, for a stock classifier that has no code of its own."""

from functools import partial
from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerBase

from .tokenization import prepare_pair


def _prepared(tokenizer: PreTrainedTokenizerBase, item: Any) -> Any:
    is_pair = isinstance(item, list | tuple) and len(item) == 2 and all(isinstance(text, str) for text in item)
    return prepare_pair(tokenizer, *item) if is_pair else item


def _encode_prepared(tokenizer: PreTrainedTokenizerBase, text: Any, text_pair: Any = None, **options: Any) -> Any:
    """Stand in for the method that every call of a tokenizer ends in: with one pair, two lists, or a list of pairs."""
    if not options.get("is_split_into_words"):
        if isinstance(text, str) and isinstance(text_pair, str):
            text, text_pair = prepare_pair(tokenizer, text, text_pair)
        elif not isinstance(text, str):
            items = text if text_pair is None else zip(text, text_pair, strict=True)
            text, text_pair = [_prepared(tokenizer, item) for item in items], None
    return type(tokenizer)._encode_plus(tokenizer, text, text_pair, **options)


class PairTokenizer:
    """What `AutoTokenizer` loads with `trust_remote_code`. Without it, the folder gives the stock tokenizer alone."""

    @classmethod
    def register_for_auto_class(cls) -> None:
        """Do nothing. `AutoTokenizer` calls this on each class that it loads from a folder."""

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, **kwargs: Any) -> Any:
        """Load the stock tokenizer, whatever its class, and let it prepare each pair."""
        tokenizer = AutoTokenizer.from_pretrained(name, *args, **kwargs | {"trust_remote_code": False})
        tokenizer._encode_plus = partial(_encode_prepared, tokenizer)
        return tokenizer
