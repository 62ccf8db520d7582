"""Encode a repeated sentence once, in any model that runs an encoder over single sentences."""

import threading
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from modeling.encoders import IDEMPOTENT_POOLINGS, pool

MOST_BYTES = 128 * 2**20
ENTRY_OVERHEAD = 600  # bytes, for the Python objects around a key and a tensor

_lock = threading.Lock()  # not one in each cache, since a model that holds a lock cannot be copied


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

        with _lock:  # what is taken out here stays in hand, whatever another thread evicts
            found = {key: self.known[key] for key in keys if key in self.known}
        missing = {key: row for row, key in enumerate(keys) if key not in found}
        if missing:
            rows = list(missing.values())
            found.update(zip(missing, self._encode(ids[rows], mask[rows]), strict=True))
        cached = [found[key] for key in keys]

        if self.pooling:
            states = torch.stack(cached).expand(-1, ids.size(1), -1)
        else:
            states = pad_sequence(cached, batch_first=True)
        if not missing or states.isfinite().all():  # else half precision overflowed, and float32 will be tried
            self._remember(found)
        return BaseModelOutput(last_hidden_state=states)

    def _encode(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        lengths = mask.sum(1).tolist()
        ids = ids[:, : max(lengths)].contiguous()
        mask = mask[:, : max(lengths)].contiguous()
        states = self.forward(input_ids=ids, attention_mask=mask).last_hidden_state
        if self.pooling:
            states = pool(states, mask, self.pooling)[:, None]
        return [own[:length].clone() for own, length in zip(states, lengths, strict=True)]

    def _remember(self, entries: dict[bytes, Tensor]) -> None:
        """Make these the newest entries, and drop the oldest ones that no longer fit."""
        with _lock:
            for key, states in entries.items():
                if key not in self.known:
                    self.known[key] = states
                    self.size += self._entry_size(key)
                self.known.move_to_end(key)
            while self.known and self.size > (self.most_bytes or MOST_BYTES):
                oldest = next(iter(self.known))
                self.size -= self._entry_size(oldest)
                del self.known[oldest]

    def _entry_size(self, key: bytes) -> int:
        return len(key) + self.known[key].nbytes + ENTRY_OVERHEAD
