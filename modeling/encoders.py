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
    """Return `loaded` without its pooler, or else build a random encoder for `from_pretrained` to fill."""
    if loaded is None:
        loaded = AutoModel.from_config(config)
    return drop_pooler(loaded)


def token_states(encoder: Any, input_ids: Tensor, attention_mask: Tensor | None, types: Tensor | None = None) -> Tensor:
    """Run an encoder, and return its last layer: (batch, length, hidden)."""
    inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
    if types is not None:  # not every encoder takes token types
        inputs["token_type_ids"] = types
    return encoder(**inputs).last_hidden_state


def pool(states: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """Pool the states of the real tokens: (batch, length, hidden) -> (batch, hidden)."""
    if pooling == "cls":
        return states[:, 0]
    real = attention_mask[..., None].bool()
    if pooling == "max":
        return states.masked_fill(~real, torch.finfo(states.dtype).min).amax(1)
    if pooling == "mean":
        return states.masked_fill(~real, 0).sum(1) / real.sum(1).clamp(min=1)
    raise ValueError(f"Unknown pooling {pooling!r}; choose from {', '.join(POOLINGS)}.")


def embed(encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """Compute one vector for each text, in one pass: (..., length) -> (..., hidden)."""
    mask = attention_mask.flatten(0, -2)
    states = token_states(encoder, input_ids.flatten(0, -2), mask)
    return pool(states, mask, pooling).unflatten(0, input_ids.shape[:-1])
