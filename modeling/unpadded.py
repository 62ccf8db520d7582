"""A faster CPU path through BERT-shaped encoders, MPNet and DeBERTa-v3, with the same weights, names and results.

The linear layers see real tokens only, the last layer can stop at the first token, and dropout masks
are cut from a ready sequence. Anything that this module does not know takes the stock path.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, BaseModelOutputWithPastAndCrossAttentions

from .dropout import QuickDropout, drop
from .linear import use_onednn_layers
from .relative_positions import RelativePositions, has_v3_attention

KNOWN_BACKBONES = ("bert", "roberta", "xlm-roberta")


class _Rearrange(torch.autograd.Function):
    """Selects `rows[there]`, and gathers the gradient too, which torch would add up row by row."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, there: Tensor, back: Tensor, used: Tensor | None) -> Tensor:
        ctx.back = back
        ctx.used = used
        return rows.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        rows = gradient.index_select(0, ctx.back)
        if ctx.used is not None:
            rows.mul_(ctx.used)
        return rows, None, None, None


class Layout:
    """Where the real tokens of a batch lie. For attention, each position of padding repeats the token before it."""

    def __init__(self, mask: Tensor, heads: int) -> None:
        self.mask = mask
        self.length = mask.size(1)
        head = torch.arange(heads, device=mask.device)
        row, column = mask.nonzero().unbind(1)  # (tokens)
        self.slots = row * self.length + column
        self.places = (mask.flatten().cumsum(0) - 1).view(mask.shape)  # (batch, length)
        self.to_heads = (self.places[:, None] * heads + head[:, None]).flatten()
        self.to_tokens = ((row[:, None] * heads + head) * self.length + column[:, None]).flatten()
        self.real = mask[:, None].repeat(1, heads, 1).view(-1, 1, self.length)  # (batch x heads, 1, length)

    def split(self, tokens: Tensor, size: int) -> Tensor:
        """Split (tokens, hidden) into (batch x heads, length, head size). Padding is unread, so has no gradient."""
        heads = _Rearrange.apply(tokens.view(-1, size), self.to_heads, self.to_tokens, None)
        return heads.view(-1, self.length, size)

    def pad(self, tokens: Tensor) -> Tensor:
        """Lay (tokens, hidden) out as (batch, length, hidden), with zeros for padding."""
        return tokens.index_select(0, self.places.flatten()).view(*self.mask.shape, -1) * self.mask[..., None]

    def join(self, heads: Tensor) -> Tensor:
        """Undo `split`, leaving out the padding."""
        return _Rearrange.apply(heads.flatten(0, 1), self.to_tokens, self.to_heads, self.real.view(-1, 1))


def _attend(attention: Any, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor) -> Tensor:
    """Attend to the `real` tokens. The first dimension of each input is batch x heads."""
    if attention.training or torch.compiler.is_exporting():
        bias = torch.where(real, 0.0, torch.finfo(queries.dtype).min).to(queries.dtype)
        weights = torch.baddbmm(bias, queries * attention.scaling, keys.mT).softmax(-1)
        return drop(weights, attention.dropout) @ values
    # This never holds all the weights at once.
    context = F.scaled_dot_product_attention(
        queries[:, None], keys[:, None], values[:, None], real[:, None], scale=attention.scaling
    )
    return context[:, 0]


def run_layer(layer: Any, tokens: Tensor, layout: Layout, first_token_only: bool) -> Tensor:
    """Run one Transformer layer over `tokens`, (real tokens, hidden)."""
    attention = layer.attention.self
    size = attention.attention_head_size
    keys = layout.split(attention.key(tokens), size)
    values = layout.split(attention.value(tokens), size)
    if first_token_only:
        tokens = tokens.index_select(0, layout.places[:, 0])
        queries = attention.query(tokens).view(-1, 1, size)
        context = _attend(attention, queries, keys, values, layout.real)
    else:
        queries = layout.split(attention.query(tokens), size)
        context = layout.join(_attend(attention, queries, keys, values, layout.real))

    tokens = _add_and_normalise(layer.attention.output, context.view(-1, tokens.size(1)), tokens)
    return _add_and_normalise(layer.output, layer.intermediate(tokens), tokens)


def run_deberta_layer(
    layer: Any, tokens: Tensor, layout: Layout, positions: RelativePositions, first_token_only: bool
) -> Tensor:
    """Run one DeBERTa layer over `tokens`, (real tokens, hidden)."""
    attention = layer.attention.self
    size = attention.attention_head_size
    keys = layout.split(attention.key_proj(tokens), size)
    values = layout.split(attention.value_proj(tokens), size)
    if first_token_only:
        tokens = tokens.index_select(0, layout.places[:, 0])
        queries = attention.query_proj(tokens).view(-1, 1, size)
    else:
        queries = layout.split(attention.query_proj(tokens), size)
    scaling = (3 * size) ** -0.5  # a score is the sum of three terms
    scores = torch.baddbmm(positions.scores(attention, queries, keys), queries, keys.mT, beta=scaling, alpha=scaling)
    weights = scores.masked_fill(~layout.real, torch.finfo(scores.dtype).min).softmax(-1)
    context = drop(weights, attention.dropout) @ values
    if not first_token_only:
        context = layout.join(context)

    tokens = _add_and_normalise(layer.attention.output, context.view(-1, tokens.size(1)), tokens)
    return _add_and_normalise(layer.output, layer.intermediate(tokens), tokens)


def run_mpnet_layer(layer: Any, tokens: Tensor, layout: Layout, bias: Tensor) -> Tensor:
    """Run one MPNet layer over `tokens`. `bias`, (batch x heads, length, length), holds positions and padding."""
    attention = layer.attention.attn
    size = attention.attention_head_size
    queries, keys, values = (layout.split(project(tokens), size) for project in (attention.q, attention.k, attention.v))
    weights = torch.baddbmm(bias.to(queries.dtype), queries, keys.mT, alpha=size**-0.5).softmax(-1)
    context = layout.join(drop(weights, attention.dropout) @ values).view(-1, tokens.size(1))

    tokens = layer.attention.LayerNorm(drop(attention.o(context), layer.attention.dropout, tokens))
    return _add_and_normalise(layer.output, layer.intermediate(tokens), tokens)


def _add_and_normalise(output: Any, states: Tensor, residual: Tensor) -> Tensor:
    return output.LayerNorm(drop(output.dense(states), output.dropout, residual))


class UnpaddedLayers(nn.Module):
    """Stands in for a backbone's `encoder` and holds the same layers under the same names."""

    def __init__(self, stock: Any, first_token_only: bool) -> None:
        super().__init__()
        self.config = stock.config
        self.layer = stock.layer
        self.stock_class = type(stock)
        self.first_token_only = first_token_only
        self.training = stock.training

    def forward(self, hidden_states: Tensor, attention_mask: Tensor | None = None, **kwargs: Any) -> Any:
        mask = self._token_mask(hidden_states, attention_mask)
        wants_layers = kwargs.get("output_hidden_states") or kwargs.get("output_attentions")
        if mask is None or wants_layers or self.layer[0].gradient_checkpointing:
            return self.stock_class.forward(self, hidden_states, attention_mask, **kwargs)
        layout = Layout(mask, self.config.num_attention_heads)
        tokens = hidden_states.flatten(0, 1).index_select(0, layout.slots)
        for layer in self.layer:
            tokens = run_layer(layer, tokens, layout, self.first_token_only and layer is self.layer[-1])
        states = tokens[:, None] if self.first_token_only else layout.pad(tokens)
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)

    @staticmethod
    def _token_mask(states: Tensor, attention_mask: Tensor | None) -> Tensor | None:
        """Mark the real tokens, (batch, length). Returns None unless this is a right-padded batch on the CPU."""
        if states.device.type != "cpu":
            return None
        if attention_mask is None:
            return torch.ones(states.shape[:2], dtype=torch.bool)
        if attention_mask.dtype != torch.bool or attention_mask.dim() != 4:
            return None
        mask = attention_mask[:, 0, 0]
        if torch.compiler.is_exporting() or mask[:, 0].all():
            return mask
        return None


class _LayersWithPositions(UnpaddedLayers):
    """The base for an `encoder` that also holds position embeddings."""

    def __init__(self, stock: Any, first_token_only: bool) -> None:
        nn.Module.__init__(self)
        for name, child in stock.named_children():
            self.add_module(name, child)
        self.__dict__["stock"] = stock  # not as a submodule, which would list its weights twice
        self.first_token_only = first_token_only
        self.training = stock.training


class UnpaddedMpnetLayers(_LayersWithPositions):
    """The same for MPNet, whose last layer always runs whole."""

    def forward(self, hidden_states: Tensor, attention_mask: Any = None, **kwargs: Any) -> Any:
        stock: Any = self.stock
        wants_layers = kwargs.get("output_hidden_states") or kwargs.get("output_attentions")
        mask = None
        if not wants_layers:
            # MPNet's mask is one to add: 0 at a real token.
            mask = self._token_mask(hidden_states, None if attention_mask is None else attention_mask[:, :, :1] == 0)
        if mask is None:
            return stock(hidden_states, attention_mask, **kwargs)
        layout = Layout(mask, stock.n_heads)
        bias = stock.compute_position_bias(hidden_states).flatten(0, 1).masked_fill(~layout.real, -torch.inf)
        tokens = hidden_states.flatten(0, 1).index_select(0, layout.slots)
        for layer in stock.layer:
            tokens = run_mpnet_layer(layer, tokens, layout, bias)
        return BaseModelOutput(last_hidden_state=layout.pad(tokens))


class UnpaddedDebertaLayers(_LayersWithPositions):
    """The same for DeBERTa, whose model always asks for the states of all layers.

    Attributes:
        kept_positions: Whoever knows that the weights stay fixed can set this to a dict, to reuse their projections.
    """

    kept_positions: dict[Any, Tensor] | None = None

    def forward(self, hidden_states: Tensor, attention_mask: Any = None, **kwargs: Any) -> Any:
        stock: Any = self.stock
        mask = None
        if attention_mask.dim() == 2:
            mask = self._token_mask(hidden_states, attention_mask[:, None, None].bool())
        if mask is None or kwargs.get("output_attentions") or stock.layer[0].gradient_checkpointing:
            return stock(hidden_states, attention_mask, **kwargs)
        layout = Layout(mask, stock.layer[0].attention.self.num_attention_heads)
        positions = RelativePositions(stock, hidden_states, self.kept_positions)
        tokens = hidden_states.flatten(0, 1).index_select(0, layout.slots)
        states = [hidden_states]
        for layer in stock.layer:
            first_token_only = self.first_token_only and layer is stock.layer[-1]
            tokens = run_deberta_layer(layer, tokens, layout, positions, first_token_only)
            states.append(tokens[:, None] if first_token_only else layout.pad(tokens))
        return BaseModelOutput(last_hidden_state=states[-1], hidden_states=tuple(states))


def _first_token_backbones(model: PreTrainedModel) -> list[PreTrainedModel]:
    if hasattr(model, "first_token_backbones"):
        return model.first_token_backbones()
    if type(model).__name__.endswith("ForSequenceClassification"):
        return [model.base_model]
    return []


def _unpadded_class(module: nn.Module) -> type[UnpaddedLayers] | None:
    """Return the class that can stand in for the `encoder` of `module`, if that is a known backbone."""
    if not isinstance(module, PreTrainedModel) or not hasattr(module, "encoder"):
        return None
    if not type(module.encoder).__module__.startswith("transformers."):
        return None
    if getattr(module.config, "num_hidden_layers", None) == 0:  # only embeddings
        return None
    if module.config.model_type in KNOWN_BACKBONES and not module.config.is_decoder:
        return UnpaddedLayers
    if module.config.model_type == "mpnet":
        return UnpaddedMpnetLayers
    if has_v3_attention(module.config):
        return UnpaddedDebertaLayers
    return None


def use_unpadded_layers(model: PreTrainedModel) -> None:
    """Switch each known backbone in `model` to the fast path, and all its linear layers to the faster library.

    A model names the backbones of which it reads just the first token in `first_token_backbones()`;
    the stock classifiers of the known types all do so.
    """
    use_onednn_layers(model)
    first_token_backbones = _first_token_backbones(model)
    for module in list(model.modules()):
        if layers := _unpadded_class(module):
            module.encoder = layers(module.encoder, module in first_token_backbones)
            embeddings = module.embeddings
            embeddings.dropout = QuickDropout(embeddings.dropout.p).train(embeddings.training)
