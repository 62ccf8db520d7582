"""Encode a repeated sentence once, in any model that runs an encoder over single sentences."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from modeling.encoders import IDEMPOTENT_POOLINGS, pool

MOST_BYTES = 128 * 2**20
ENTRY_OVERHEAD = 600  # bytes, for the Python objects around a key and a tensor


class SentenceCache:
    """A least-recently-used cache that replaces an encoder's `forward`, and is used only while `active`.

    Args:
        encoder: The encoder to wrap.
        pooling: The pooling that the model applies next. Where it allows, only the pooled vector is stored, and is
            returned as the state of every token.
        known: Entries to share with another cache of the same encoder.
        most_bytes: The size from which entries are dropped. Default: 128 MB.
    """

    def __init__(
        self,
        encoder: Any,
        pooling: str | None,
        known: OrderedDict[bytes, Tensor] | None = None,
        most_bytes: int | None = None,
    ) -> None:
        self.forward = encoder.forward
        self.pooling = pooling if pooling in IDEMPOTENT_POOLINGS else None
        self.known = OrderedDict() if known is None else known
        self.size = sum(map(self._entry_size, self.known))
        self.most_bytes = most_bytes
        self.active = False
        encoder.forward = self

    def __call__(self, *args: Any, **inputs: Any) -> Any:
        if not self.active:  # someone is calling the model directly, and may have changed its weights
            return self.forward(*args, **inputs)
        ids = inputs["input_ids"]
        mask = inputs["attention_mask"]
        lengths = mask.sum(1).tolist()
        if 0 in lengths:  # a text without tokens has no states to store
            return self.forward(*args, **inputs)
        keys = [row[:length].tobytes() for row, length in zip(ids.int().cpu().numpy(), lengths, strict=True)]

        missing = {key: row for row, key in enumerate(keys) if key not in self.known}
        if missing:
            rows = list(missing.values())
            self._encode(list(missing), ids[rows], mask[rows])
        for key in keys:
            self.known.move_to_end(key)
        cached = [self.known[key] for key in keys]
        self._evict()

        if self.pooling:
            states = torch.stack(cached).expand(-1, ids.size(1), -1)
        else:
            states = pad_sequence(cached, batch_first=True)
        if missing and not states.isfinite().all():  # half precision overflowed, and float32 will be tried
            self.known.clear()
            self.size = 0
        return BaseModelOutput(last_hidden_state=states)

    def _encode(self, keys: list[bytes], ids: Tensor, mask: Tensor) -> None:
        lengths = mask.sum(1).tolist()
        ids = ids[:, : max(lengths)].contiguous()
        mask = mask[:, : max(lengths)].contiguous()
        states = self.forward(input_ids=ids, attention_mask=mask).last_hidden_state
        if self.pooling:
            states = pool(states, mask, self.pooling)[:, None]
        for key, sentence_states, length in zip(keys, states, lengths, strict=True):
            self.known[key] = sentence_states[:length].clone()
            self.size += self._entry_size(key)

    def _evict(self) -> None:
        while self.size > (self.most_bytes or MOST_BYTES):
            oldest = next(iter(self.known))
            self.size -= self._entry_size(oldest)
            del self.known[oldest]

    def _entry_size(self, key: bytes) -> int:
        return len(key) + self.known[key].nbytes + ENTRY_OVERHEAD
