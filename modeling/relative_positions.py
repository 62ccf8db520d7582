"""DeBERTa's relative-position terms of attention, for just the distances that a batch has.

The stock layers project all 512 position embeddings in every layer, and copy them for each row of the batch.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel

from .dropout import drop


def has_v3_attention(config: PreTrainedConfig) -> bool:
    """True for a DeBERTa whose attention is that of v3: both position terms, shared projections, no convolution."""
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class RelativePositions:
    """The position embeddings that a batch needs. `index[i, j]` is the one for query i and key j.

    With `kept`, each layer projects the whole table once, into that dict, and later batches take their part of it.
    """

    def __init__(self, encoder: PreTrainedModel, hidden_states: Tensor, kept: dict[Any, Tensor] | None = None) -> None:
        table = encoder.get_rel_embedding()
        index = (encoder.get_rel_pos(hidden_states)[0] + len(table) // 2).clamp(0, len(table) - 1)
        first, last = index.min().item(), index.max().item()
        self.table = table
        self.used = torch.arange(first, last + 1)
        self.index = index - first
        self.kept = kept

    def _project(self, projection: Any, embeddings: Tensor) -> Tensor:
        if self.kept is None:
            return projection(embeddings)
        if projection not in self.kept:
            self.kept[projection] = F.linear(self.table, projection.weight, projection.bias)
        return self.kept[projection].index_select(0, self.used)

    def scores(self, attention: Any, queries: Tensor, keys: Tensor) -> Tensor:
        """Sum the content-to-position and position-to-content terms, unscaled.

        `queries` and `keys` are (batch x heads, length, head size); there may be fewer queries than keys.
        """
        heads = attention.num_attention_heads
        embeddings = drop(self.table.index_select(0, self.used), attention.pos_dropout)
        index = self.index[: queries.size(1)]

        def against_positions(content: Tensor, projection: Any, chosen: Tensor) -> Tensor:
            projected = self._project(projection, embeddings)
            positions = projected.unflatten(1, (heads, -1)).permute(1, 2, 0)  # (heads, size, positions)
            products = (content.unflatten(0, (-1, heads)) @ positions).flatten(0, 1)
            return products.gather(-1, chosen.expand(content.size(0), -1, -1))

        content_to_position = against_positions(queries, attention.key_proj, index)
        position_to_content = against_positions(keys, attention.query_proj, index.T)
        return content_to_position + position_to_content.mT
