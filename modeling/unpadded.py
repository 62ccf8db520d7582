"""A faster CPU path through BERT-shaped encoders, with the same weights, names and results.

The linear layers see real tokens only, the last layer can stop at the first token, and dropout masks
are cut from a ready sequence. Anything that this module does not know takes the stock path.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from .dropout import QuickDropout, drop

KNOWN_BACKBONES = ("bert", "roberta", "xlm-roberta")


class _Rearrange(torch.autograd.Function):
    """`rows[there]`, whose gradient is gathered too; torch would add it up row by row."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, there: Tensor, back: Tensor, used: Tensor | None) -> Tensor:
        ctx.back, ctx.used = back, used
        return rows.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        rows = gradient.index_select(0, ctx.back)
        return rows if ctx.used is None else rows.mul_(ctx.used), None, None, None


class Layout:
    """Where the real tokens of a batch lie. For attention, each position of padding repeats the token before it."""

    def __init__(self, mask: Tensor, heads: int) -> None:
        self.length, head = mask.size(1), torch.arange(heads)
        row, column = mask.nonzero().unbind(1)  # (tokens)
        self.slots = row * self.length + column
        self.places = (mask.flatten().cumsum(0) - 1).view(mask.shape)  # (batch, length)
        self.to_heads = (self.places[:, None] * heads + head[:, None]).flatten()
        self.to_tokens = ((row[:, None] * heads + head) * self.length + column[:, None]).flatten()
        self.real = mask[:, None].repeat(1, heads, 1).view(-1, 1, self.length)  # (batch x heads, 1, length)

    def split(self, tokens: Tensor, size: int) -> Tensor:
        """(tokens, hidden) -> (batch x heads, length, head size). Padding is never read, so it has no gradient."""
        return _Rearrange.apply(tokens.view(-1, size), self.to_heads, self.to_tokens, None).view(-1, self.length, size)

    def join(self, heads: Tensor) -> Tensor:
        return _Rearrange.apply(heads.flatten(0, 1), self.to_tokens, self.to_heads, self.real.view(-1, 1))


def run_layer(layer: Any, tokens: Tensor, layout: Layout, first_token_only: bool) -> Tensor:
    """One Transformer layer over `tokens`, (real tokens, hidden)."""
    attention, size = layer.attention.self, layer.attention.self.attention_head_size
    keys, values = layout.split(attention.key(tokens), size), layout.split(attention.value(tokens), size)
    if first_token_only:
        tokens = tokens.index_select(0, layout.places[:, 0])
    queries = attention.query(tokens)
    queries = queries.view(-1, 1, size) if first_token_only else layout.split(queries, size)
    if attention.training or torch.compiler.is_exporting():
        hidden = torch.where(layout.real, 0.0, torch.finfo(queries.dtype).min).to(queries.dtype)
        weights = torch.baddbmm(hidden, queries * attention.scaling, keys.mT).softmax(-1)
        context = drop(weights, attention.dropout) @ values
    else:  # this never holds all the weights at once
        queries, keys, values, real = (part[:, None] for part in (queries, keys, values, layout.real))
        context = F.scaled_dot_product_attention(queries, keys, values, real, scale=attention.scaling)[:, 0]
    context = (context if first_token_only else layout.join(context)).view(-1, tokens.size(1))

    mix, feed = layer.attention.output, layer.output
    tokens = mix.LayerNorm(drop(mix.dense(context), mix.dropout, tokens))
    return feed.LayerNorm(drop(feed.dense(layer.intermediate(tokens)), feed.dropout, tokens))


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
        layout = Layout(mask, self.config.num_attention_heads)
        tokens = hidden_states.flatten(0, 1).index_select(0, layout.slots)
        for layer in self.layer:
            tokens = run_layer(layer, tokens, layout, self.first_token_only and layer is self.layer[-1])
        if self.first_token_only:
            states = tokens[:, None]
        else:
            states = tokens.index_select(0, layout.places.flatten()).view(hidden_states.shape) * mask[..., None]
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
        return mask if torch.compiler.is_exporting() or mask[:, 0].all() else None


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
            module.embeddings.dropout = QuickDropout(module.embeddings.dropout.p).train(module.embeddings.training)
