"""A faster CPU path through BERT-shaped encoders, with the same weights, names and results.

The linear layers see real tokens only, the last layer can stop at the first token, and dropout masks
are drawn four to a random word. Anything that this module does not know takes the stock path.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

KNOWN_BACKBONES = ("bert", "roberta", "xlm-roberta")


def drop(states: Tensor, dropout: Any) -> Tensor:
    """Apply an `nn.Dropout` from 16 random bits per element; torch's CPU kernel spends 64."""
    if not dropout.training or dropout.p == 0:
        return states
    words = torch.empty((states.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: states.numel()].view(states.shape)
    dropped = min(round(dropout.p * 2**16), 2**16 - 1)
    return states * (draws >= dropped - 2**15).to(states.dtype).mul_(2**16 / (2**16 - dropped))


def run_layer(layer: Any, tokens: Tensor, mask: Tensor, slots: Tensor, first_token_only: bool) -> Tensor:
    """One Transformer layer over `tokens` (real tokens, hidden), which lie at `slots` of the flattened `mask`."""
    attention = layer.attention.self
    batch, length = mask.shape

    def split_heads(states: Tensor) -> Tensor:  # -> (batch, heads, positions, head size)
        return states.view(batch, -1, attention.num_attention_heads, attention.attention_head_size).transpose(1, 2)

    def pad(states: Tensor) -> Tensor:
        return states.new_zeros(batch * length, states.size(-1)).index_copy_(0, slots, states)

    keys, values = split_heads(pad(attention.key(tokens))), split_heads(pad(attention.value(tokens)))
    if first_token_only:
        tokens = tokens[slots % length == 0]
    queries = attention.query(tokens)
    queries = split_heads(queries if first_token_only else pad(queries))
    visible = mask[:, None, None, :]
    if attention.training:
        scores = (queries * attention.scaling) @ keys.transpose(-1, -2)
        weights = scores.masked_fill_(~visible, torch.finfo(scores.dtype).min).softmax(-1)
        context = drop(weights, attention.dropout) @ values
    else:
        context = F.scaled_dot_product_attention(queries, keys, values, visible, scale=attention.scaling)
    context = context.transpose(1, 2).flatten(2).flatten(0, 1)
    if not first_token_only:
        context = context.index_select(0, slots)

    mix, feed = layer.attention.output, layer.output
    tokens = mix.LayerNorm(drop(mix.dense(context), mix.dropout) + tokens)
    return feed.LayerNorm(drop(feed.dense(layer.intermediate(tokens)), feed.dropout) + tokens)


class UnpaddedLayers(nn.Module):
    """Stands in for a backbone's `encoder` and holds the same layers under the same names."""

    def __init__(self, stock: Any, first_token_only: bool) -> None:
        super().__init__()
        self.config, self.layer, self.stock_class = stock.config, stock.layer, type(stock)
        self.first_token_only = first_token_only
        self.training = stock.training

    def forward(self, hidden_states: Tensor, attention_mask: Tensor | None = None, **kwargs: Any) -> Any:
        mask = self._token_mask(hidden_states, attention_mask)
        wants_layers = any(kwargs.get(name) for name in ("output_hidden_states", "output_attentions"))
        if mask is None or wants_layers or self.layer[0].gradient_checkpointing:
            return self.stock_class.forward(self, hidden_states, attention_mask, **kwargs)
        slots = mask.flatten().nonzero().squeeze(1)
        flat = hidden_states.flatten(0, 1)
        tokens = flat.index_select(0, slots)
        for layer in self.layer:
            tokens = run_layer(layer, tokens, mask, slots, self.first_token_only and layer is self.layer[-1])
        if self.first_token_only:
            states = tokens[:, None]
        else:
            states = tokens.new_zeros(flat.shape).index_copy_(0, slots, tokens).view(hidden_states.shape)
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)

    @staticmethod
    def _token_mask(states: Tensor, attention_mask: Tensor | None) -> Tensor | None:
        """(batch, length), true at real tokens; None unless this is a right-padded batch on the CPU."""
        if states.device.type != "cpu":
            return None
        if attention_mask is None:
            return torch.ones(states.shape[:2], dtype=torch.bool)
        if attention_mask.dtype != torch.bool or attention_mask.dim() != 4:
            return None
        mask = attention_mask[:, 0, 0]
        return mask if mask[:, 0].all() else None


def use_unpadded_layers(model: PreTrainedModel) -> None:
    """Switch each known backbone in `model` to the fast path.

    A model names the backbones of which it reads just the first token in `first_token_backbones()`;
    the stock classifiers of the known types all do so.
    """
    if hasattr(model, "first_token_backbones"):
        first_token = model.first_token_backbones()
    else:
        first_token = [model.base_model] if type(model).__name__.endswith("ForSequenceClassification") else []
    for module in list(model.modules()):
        if not isinstance(module, PreTrainedModel) or not hasattr(module, "encoder"):
            continue
        stock = type(module.encoder).__module__.startswith("transformers.")
        if stock and module.config.model_type in KNOWN_BACKBONES and not module.config.is_decoder:
            module.encoder = UnpaddedLayers(module.encoder, any(module is backbone for backbone in first_token))
