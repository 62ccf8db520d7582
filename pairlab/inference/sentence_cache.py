"""Encoding a repeated sentence once, for any model that runs an encoder over single sentences."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from modeling.encoders import pool

MOST_BYTES = 128 * 2**20


class SentenceCache:
    """Takes the place of an encoder's `forward`, and forgets the sentence that was used longest ago.

    Given the `pooling` that follows, it keeps only the pooled vector, and returns that as every token's state.
    """

    def __init__(self, encoder: Any, pooling: str | None) -> None:
        self.forward, self.pooling, self.size = encoder.forward, pooling, 0
        self.known: OrderedDict[bytes, Tensor] = OrderedDict()
        self.active = False
        encoder.forward = self

    def __call__(self, *args: Any, **inputs: Any) -> Any:
        if not self.active:  # someone is using the model itself, and may have changed its weights
            return self.forward(*args, **inputs)
        ids, mask = inputs["input_ids"], inputs["attention_mask"]
        lengths = mask.sum(1).tolist()
        keys = [row[:length].tobytes() for row, length in zip(ids.int().cpu().numpy(), lengths, strict=True)]
        if new := {key: place for place, key in enumerate(keys) if key not in self.known}:
            chosen = list(new.values()), slice(max(lengths[place] for place in new.values()))
            states = self.forward(input_ids=ids[chosen], attention_mask=mask[chosen]).last_hidden_state
            states = pool(states, mask[chosen], self.pooling)[:, None] if self.pooling else states
            for (key, place), own in zip(new.items(), states, strict=True):
                self.known[key] = own[: lengths[place]].clone()
                self.size += self._bytes(key)
        for key in keys:
            self.known.move_to_end(key)
        found = [self.known[key] for key in keys]
        while self.size > MOST_BYTES:
            self.size -= self._bytes(oldest := next(iter(self.known)))
            del self.known[oldest]
        states = (
            torch.stack(found).expand(-1, ids.size(1), -1) if self.pooling else pad_sequence(found, batch_first=True)
        )
        return BaseModelOutput(last_hidden_state=states)

    def _bytes(self, key: bytes) -> int:
        return len(key) + self.known[key].nbytes + 600  # and the objects around them
