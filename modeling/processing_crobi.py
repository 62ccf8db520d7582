"""The two tokenizers of Sentence-CROBI."""

import copy
from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizerBase

from .processing_text import PairlabProcessor, Texts, encode_joined, encode_separately


class CrobiProcessor(PairlabProcessor):
    """Tokenizes a pair twice: joined for the cross-encoder, and text by text for the bi-encoder.

    Args:
        max_length: The most tokens in a joined pair.
        bi_max_length: The most tokens in one text.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        bi_tokenizer: PreTrainedTokenizerBase,
        max_length: int = 128,
        bi_max_length: int = 35,
    ) -> None:
        self.max_length = max_length
        self.bi_max_length = bi_max_length
        if bi_tokenizer is tokenizer:  # transformers cannot save one object under two names
            bi_tokenizer = copy.deepcopy(tokenizer)
        super().__init__(tokenizer, bi_tokenizer)

    def encode_first(self, text: Texts, text_pair: Texts | None, **kwargs: Any) -> BatchEncoding:
        """Make the inputs of the first encoder."""
        return encode_joined(self.tokenizer, text, text_pair, self.max_length, **kwargs)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        separate = encode_separately(self.bi_tokenizer, text, text_pair, self.bi_max_length, **kwargs)
        batch = dict(self.encode_first(text, text_pair, **kwargs))
        for name, values in separate.items():
            batch[f"bi_{name}"] = values
        return BatchEncoding(batch)
