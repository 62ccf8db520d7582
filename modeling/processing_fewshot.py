"""The inputs of the few-shot classifier: tokens for each of its encoders, and hashed terms."""

import copy
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchEncoding, PreTrainedTokenizerBase

from .processing_text import CHARACTERS_PER_TOKEN, PairlabProcessor, Texts, as_columns, as_list, encode_joined
from .tokenization import prepare_texts
from .words import KINDS, WORD, term_ids

# Where each character is a word, as in Chinese, these n-grams span one or two of them.
TERM_KINDS = (WORD, 3, 4)
_IS_COUNTED = np.isin(np.arange(KINDS), TERM_KINDS)
CHUNK_CHARACTERS = 2000  # whose terms are counted, for each chunk that may be read


def count_buckets(text: str, buckets: int, chunks: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Hash the words and character n-grams of a text. Returns the distinct buckets, and how often each was hit."""
    starts = range(0, max(len(text), 1), CHUNK_CHARACTERS)[:chunks]
    ids = np.concatenate([term_ids(text[start : start + CHUNK_CHARACTERS]) for start in starts])
    return np.unique(ids[_IS_COUNTED[ids % KINDS]] // KINDS % buckets, return_counts=True)


def encode_chunks(
    tokenizer: PreTrainedTokenizerBase, text: Texts, max_length: int, chunks: int
) -> dict[str, torch.Tensor]:
    """Tokenize each text as up to `chunks` sequences: (batch, chunks, length). With only one: (batch, length)."""
    if chunks == 1:
        return dict(encode_joined(tokenizer, text, None, max_length, return_token_type_ids=False))
    texts = prepare_texts(tokenizer, [one[: chunks * max_length * CHARACTERS_PER_TOKEN] for one in as_list(text)])
    encoded = tokenizer(
        texts, padding=True, truncation=True, max_length=max_length, return_overflowing_tokens=True, return_tensors="pt"
    )
    counts = torch.bincount(encoded["overflow_to_sample_mapping"]).tolist()
    batch = {}
    for name, padding in (("input_ids", tokenizer.pad_token_id), ("attention_mask", 0)):
        rows = [own[:chunks] for own in encoded[name].split(counts)]
        batch[name] = pad_sequence(rows, batch_first=True, padding_value=padding)
    return batch


class FewShotProcessor(PairlabProcessor):
    """Tokenizes single texts for two encoders, and counts their terms: (batch, terms).

    Args:
        max_length: The most tokens that the first encoder reads at a time.
        second_max_length: The most that the second reads, or 0 if the model has only one encoder.
        buckets: The number of buckets that terms are hashed into.
        chunks: A longer text is read in up to so many parts, and the rest is cut.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        second_tokenizer: PreTrainedTokenizerBase,
        max_length: int = 128,
        second_max_length: int = 0,
        buckets: int = 1,
        chunks: int = 1,
    ) -> None:
        self.chunks = chunks
        self.max_length = max_length
        self.second_max_length = second_max_length
        self.buckets = buckets
        if second_tokenizer is tokenizer:  # transformers cannot save one object under two names
            second_tokenizer = copy.deepcopy(tokenizer)
        super().__init__(tokenizer, second_tokenizer)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        text, text_pair = as_columns(text, text_pair)
        if text_pair is not None:
            raise ValueError("This model reads single texts, and was given pairs.")
        batch = encode_chunks(self.tokenizer, text, self.max_length, self.chunks)
        if self.second_max_length:
            second = encode_chunks(self.second_tokenizer, text, self.second_max_length, self.chunks)
            batch |= {f"second_{name}": values for name, values in second.items()}

        ids, counts = [], []
        for one in as_list(text):
            own_ids, own_counts = count_buckets(one, self.buckets, self.chunks)
            ids.append(torch.from_numpy(np.append(own_ids, 0)))  # one term of padding, so that no row is empty
            counts.append(torch.from_numpy(np.append(own_counts, 0)))
        batch["term_ids"] = pad_sequence(ids, batch_first=True)
        batch["term_counts"] = pad_sequence(counts, batch_first=True)
        return BatchEncoding(batch)
