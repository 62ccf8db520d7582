"""Running a stock encoder, and pooling its token states."""

import inspect
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

POOLINGS = ("mean", "max", "cls")


def drop_pooler(encoder: PreTrainedModel) -> PreTrainedModel:
    """Remove the pooler where the architecture runs without one."""
    if "add_pooling_layer" in inspect.signature(type(encoder)).parameters:
        encoder.pooler = None
    return encoder


def own_encoder(config: PreTrainedConfig, loaded: PreTrainedModel | None) -> PreTrainedModel:
    """`loaded`, or a random encoder for `from_pretrained` to fill; without a pooler either way."""
    return drop_pooler(AutoModel.from_config(config) if loaded is None else loaded)


def token_states(encoder: Any, input_ids: Tensor, attention_mask: Tensor | None, types: Tensor | None = None) -> Tensor:
    """The last layer, (batch, length, hidden). Not every encoder takes token types."""
    extra = {} if types is None else {"token_type_ids": types}
    return encoder(input_ids=input_ids, attention_mask=attention_mask, **extra).last_hidden_state


def pool(states: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """(batch, length, hidden) -> (batch, hidden), over real tokens only."""
    if pooling == "cls":
        return states[:, 0]
    real = attention_mask[..., None].bool()
    if pooling == "max":
        return states.masked_fill(~real, torch.finfo(states.dtype).min).amax(1)
    if pooling == "mean":
        return states.masked_fill(~real, 0).sum(1) / real.sum(1).clamp(min=1)
    raise ValueError(f"Unknown pooling {pooling!r}; choose from {', '.join(POOLINGS)}.")


def embed(encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """One vector per text, in one pass: (..., length) -> (..., hidden)."""
    ids, mask = input_ids.flatten(0, -2), attention_mask.flatten(0, -2)
    return pool(token_states(encoder, ids, mask), mask, pooling).unflatten(0, input_ids.shape[:-1])
