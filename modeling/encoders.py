"""Running a stock encoder, and pooling its token states."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from .architectures import encoder_class
from .own_code import own_model_class, record_own_code
from .sentence_layers import apply_sentence_layers, layer_settings, set_sentence_layers

POOLINGS = ("mean", "max", "cls", "lasttoken", "weightedmean", "mean_sqrt_len_tokens")
# Pooling copies of one vector in these ways gives that vector.
IDEMPOTENT_POOLINGS = ("mean", "max", "cls", "lasttoken", "weightedmean")

Layers = tuple[Tensor, ...] | None


def drop_pooler(encoder: PreTrainedModel) -> PreTrainedModel:
    """Remove the pooler where the architecture runs without one."""
    if "add_pooling_layer" in inspect.signature(type(encoder)).parameters:
        encoder.pooler = None
    return encoder


def random_encoder(config: PreTrainedConfig) -> PreTrainedModel:
    """Build a backbone with random weights, from its own code if it has any."""
    if model_class := own_model_class(config):
        return model_class._from_config(config)
    return encoder_class(config).from_config(config, trust_remote_code=False)


def own_encoder(config: PreTrainedConfig, loaded: PreTrainedModel | None) -> PreTrainedModel:
    """Return `loaded` without its pooler, or else build a random encoder for `from_pretrained` to fill."""
    if loaded is None:
        encoder = random_encoder(config)
        set_sentence_layers(encoder, layer_settings(config))
    else:
        encoder = loaded
        record_own_code(encoder)
    return drop_pooler(encoder)


class Encoded(NamedTuple):
    """What an encoder gives. The last two are None unless they were asked for.

    Attributes:
        states: Its last layer: (batch, length, hidden).
        hidden_states: The embeddings' output, then each layer's.
        attentions: Each layer's weights: (batch, heads, length, length).
    """

    states: Tensor
    hidden_states: Layers = None
    attentions: Layers = None


@contextmanager
def _eager_attention(encoder: PreTrainedModel) -> Iterator[None]:
    """Within the block, use the only implementation of attention that gives its weights."""
    previous = encoder.config._attn_implementation
    encoder.set_attn_implementation("eager")
    try:
        yield
    finally:
        encoder.set_attn_implementation(previous)


def encode(
    encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, types: Tensor | None = None, **wanted: bool
) -> Encoded:
    """Run an encoder. `wanted` may switch on `output_hidden_states` and `output_attentions`."""
    inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
    if types is not None:  # not every encoder takes token types
        inputs["token_type_ids"] = types
    wants_attentions = wanted.get("output_attentions")
    with _eager_attention(encoder) if wants_attentions else nullcontext():
        output = encoder(**inputs, **wanted)
    hidden_states = output.hidden_states if wanted.get("output_hidden_states") else None
    return Encoded(output.last_hidden_state, hidden_states, output.attentions if wants_attentions else None)


def pool(states: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """Pool the states of the real tokens: (batch, length, hidden) -> (batch, width).

    `pooling` is one of `POOLINGS`, which are those of sentence-transformers, or several joined by + to concatenate.
    """
    if "+" in pooling:
        return torch.cat([pool(states, attention_mask, one) for one in pooling.split("+")], -1)
    if pooling == "cls":
        return states[:, 0]
    real = attention_mask[..., None].bool()
    if pooling == "max":
        return states.masked_fill(~real, torch.finfo(states.dtype).min).amax(1)
    if pooling == "mean":
        return states.masked_fill(~real, 0).sum(1) / real.sum(1).clamp(min=1)
    if pooling == "mean_sqrt_len_tokens":
        return states.masked_fill(~real, 0).sum(1) / real.sum(1).clamp(min=1).to(states.dtype).sqrt()
    positions = real.long().cumsum(1) * real  # from 1, and 0 at padding
    if pooling == "weightedmean":
        weights = positions / positions.sum(1, keepdim=True).clamp(min=1)
        return (states.masked_fill(~real, 0) * weights.to(states.dtype)).sum(1)
    if pooling == "lasttoken":
        last = positions.argmax(1, keepdim=True).expand(-1, -1, states.size(-1))
        return states.gather(1, last)[:, 0]
    raise ValueError(f"Unknown pooling {pooling!r}; choose from {', '.join(POOLINGS)}.")


def embedding_width(config: PreTrainedConfig, pooling: str) -> int:
    """Return the width of the vectors that `embed` gives with an encoder of this config."""
    width = config.hidden_size * len(pooling.split("+"))
    for layer in layer_settings(config):
        if layer["type"] == "Dense":
            width = layer["out_features"]
        elif layer["type"] == "Truncate":
            width = min(width, layer["out_features"])
    return width


def embed_with_layers(
    encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, pooling: str, **wanted: bool
) -> tuple[Tensor, Encoded]:
    """Do as `embed`, and also return what `encode` gave, with the leading dimensions of `input_ids` as its batch."""
    mask = attention_mask.flatten(0, -2)
    encoded = encode(encoder, input_ids.flatten(0, -2), mask, None, **wanted)
    vectors = apply_sentence_layers(encoder, pool(encoded.states, mask, pooling))
    texts = input_ids.shape[:-1]

    def regrouped(layers: Layers) -> Layers:
        return layers and tuple(layer.unflatten(0, texts) for layer in layers)

    encoded = Encoded(
        encoded.states.unflatten(0, texts), regrouped(encoded.hidden_states), regrouped(encoded.attentions)
    )
    return vectors.unflatten(0, texts), encoded


def embed(encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """Compute one vector for each text, in one pass: (..., length) -> (..., hidden)."""
    vectors, _ = embed_with_layers(encoder, input_ids, attention_mask, pooling)
    return vectors
