"""The inputs of the few-shot classifier: tokens for each of its encoders, and hashed terms."""

import copy
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchEncoding

from .processing_text import PairlabProcessor, Texts, as_list, encode_joined
from .words import KINDS, WORD, term_ids

# Where each character is a word, as in Chinese, these n-grams span one or two of them.
TERM_KINDS = (WORD, 3, 4)
LONGEST_TEXT = 2000  # characters


def count_buckets(text: str, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """Hash the words and character n-grams of a text. Returns the distinct buckets, and how often each was hit."""
    ids = term_ids(text[:LONGEST_TEXT])
    return np.unique(ids[np.isin(ids % KINDS, TERM_KINDS)] // KINDS % buckets, return_counts=True)


class FewShotProcessor(PairlabProcessor):
    """Tokenizes single texts for two encoders, and counts their terms: (batch, terms).

    Args:
        max_length: The most tokens that the first encoder reads.
        second_max_length: The most that the second reads, or 0 if the model has only one encoder.
        buckets: The number of buckets that terms are hashed into.
    """

    def __init__(
        self, tokenizer: Any, second_tokenizer: Any, max_length: int = 128, second_max_length: int = 0, buckets: int = 1
    ) -> None:
        self.max_length = max_length
        self.second_max_length = second_max_length
        self.buckets = buckets
        if second_tokenizer is tokenizer:  # transformers cannot save one object under two names
            second_tokenizer = copy.deepcopy(tokenizer)
        super().__init__(tokenizer, second_tokenizer)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        if text_pair is not None:
            raise ValueError("This model reads single texts, and was given pairs.")
        options = {**kwargs, "return_token_type_ids": False}
        batch = dict(encode_joined(self.tokenizer, text, None, self.max_length, **options))
        if self.second_max_length:
            second = encode_joined(self.second_tokenizer, text, None, self.second_max_length, **options)
            batch |= {f"second_{name}": values for name, values in second.items()}

        ids, counts = [], []
        for one in as_list(text):
            own_ids, own_counts = count_buckets(one, self.buckets)
            ids.append(torch.from_numpy(np.append(own_ids, 0)))  # one term of padding, so that no row is empty
            counts.append(torch.from_numpy(np.append(own_counts, 0)))
        batch["term_ids"] = pad_sequence(ids, batch_first=True)
        batch["term_counts"] = pad_sequence(counts, batch_first=True)
        return BatchEncoding(batch)
