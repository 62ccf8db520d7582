"""Contrastive pre-training: SimCSE, and its instance-weighted form."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from transformers.utils import can_return_tuple

from .base import SentenceEncoder
from .devices import off_mps
from .encoders import embed, embed_with_layers
from .losses import contrastive_loss, neighbour_loss
from .negatives import (
    ANCHOR,
    POSITIVE,
    false_negatives,
    gather,
    guide_cosines,
    noise_negatives,
    repeats,
    token_hashes,
    without_hard_negatives,
)
from .processing_text import TextProcessor
from .single_encoder import PretrainingOutput, SingleEncoderConfig, SingleEncoderModel

TEXTS_PER_PASS = 64


class SimCSEConfig(SingleEncoderConfig):
    """The settings of `SimCSEModel`.

    Args:
        temperature: Divides the cosines in the loss.
        noise_negatives: Add optimised Gaussian vectors as negatives.
        gradient_cache: The most texts whose activations are in memory at one time.
    """

    model_type = "pairlab-simcse"
    keys_to_ignore_at_inference = ["statistics"]  # the Trainer would gather them as if they were predictions

    temperature: float = 0.05
    noise_negatives: bool = False
    gradient_cache: int | None = None


class WeightedContrastConfig(SimCSEConfig):
    """The settings of `WeightedContrastModel`, beside those of SimCSE.

    Args:
        threshold: A negative has weight 0 if the guide gives it at least this cosine with the anchor.
        neighbour_weight: The weight of a term, which the paper lacks, that draws the guide's neighbours together.
    """

    model_type = "pairlab-weighted"

    threshold: float = 0.9
    neighbour_weight: float = 0.0


class SimCSEModel(SingleEncoderModel):
    """Embeds texts. In training mode, or given `text_ids` or `guide`, it gives the loss too.

    The inputs are the views of negatives.py, or plain texts, each of which is then its own positive under dropout.
    """

    config_class = SimCSEConfig
    processor_class = TextProcessor

    def __init__(self, config: SimCSEConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.post_init()

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.encoder, self.config.pooling)

    def embed_views(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Embed texts in passes of similar length: (..., length) -> (..., hidden). An empty slot gets zeros."""
        ids = input_ids.flatten(0, -2)
        mask = attention_mask.flatten(0, -2)
        lengths = mask.sum(-1)
        empty_slots = int((lengths == 0).sum())
        order = lengths.argsort(stable=True)[empty_slots:]
        # The number of passes follows from the shape alone: under FSDP every process must make the same number.
        texts_per_pass = self.config.gradient_cache or TEXTS_PER_PASS
        passes = min(math.ceil(len(ids) / texts_per_pass), len(input_ids))
        parts = []
        for chosen in order.tensor_split(passes):
            width = int(lengths[chosen[-1]])
            inputs = (self.encoder, ids[chosen, :width], mask[chosen, :width], self.config.pooling)
            if self.config.gradient_cache and torch.is_grad_enabled():
                # The pass is run again, with the same dropout, once the gradient of its embeddings is known.
                parts.append(checkpoint(embed, *inputs, use_reentrant=False))
            else:
                parts.append(embed(*inputs))
        vectors = torch.cat(parts).float()
        vectors = vectors.new_zeros(len(ids), vectors.size(-1)).index_copy(0, order, vectors)
        return vectors.unflatten(0, input_ids.shape[:-1])

    def masked(self, text_ids: Tensor, guide: Tensor | None) -> Tensor:
        """Mark the candidates that are not true negatives: (anchors, rows, candidate slots)."""
        all_ids, _ = gather(text_ids, self.training)
        return repeats(text_ids, all_ids)

    def guide_loss(
        self, similarities: Tensor, negatives: Tensor, text_ids: Tensor, guide: Tensor | None
    ) -> Tensor | float:
        """Compute what a guide adds to the loss, from the (anchors, candidates) cosines. SimCSE has no guide."""
        return 0.0

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, length), or (batch, views, length)
        attention_mask: Tensor,
        text_ids: Tensor | None = None,  # (batch) or (batch, views): equal for equal texts
        guide: Tensor | None = None,  # (batch, guide width) or (batch, views, guide width)
        token_type_ids: Tensor | None = None,
        return_loss: bool = True,  # tells the Trainer that there is a loss without labels
        **options: Any,
    ) -> PretrainingOutput:
        hidden_states = attentions = None
        if wanted := self.wanted_layers(options):  # in one pass, so that the layers keep the shape of the batch
            vectors, encoded = embed_with_layers(self.encoder, input_ids, attention_mask, self.config.pooling, **wanted)
            vectors = vectors.float().masked_fill(attention_mask[..., :1] == 0, 0)
            hidden_states, attentions = encoded.hidden_states, encoded.attentions
        else:
            vectors = self.embed_views(input_ids, attention_mask)
        if not return_loss or (text_ids is None and guide is None and not self.training):
            return PretrainingOutput(None, vectors, hidden_states, attentions)

        if text_ids is None:
            text_ids = token_hashes(input_ids, attention_mask)
        if input_ids.dim() == 2:
            vectors = torch.stack([vectors, self.embed_views(input_ids, attention_mask)], 1)
            attention_mask = torch.stack([attention_mask, attention_mask], 1)
        views = vectors.size(1)
        if text_ids.dim() == 1:
            text_ids = text_ids[:, None].expand(-1, views)
        if guide is not None and guide.dim() == 2:
            guide = guide[:, None].expand(-1, views, -1)
        with torch.autocast(vectors.device.type, enabled=False):
            loss, statistics = self._contrast(F.normalize(vectors, dim=-1), attention_mask, text_ids, guide)
        return PretrainingOutput(loss, vectors[:, ANCHOR], hidden_states, attentions, statistics)

    def _contrast(
        self, views: Tensor, attention_mask: Tensor, text_ids: Tensor, guide: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Compute the loss and the statistics from the unit vectors of all views."""
        anchors = views[:, ANCHOR]
        candidates, start = gather(views[:, POSITIVE:], self.training)  # (rows, candidate slots, hidden)
        positives = (start + torch.arange(len(views), device=views.device)) * candidates.size(1)
        similarities = anchors @ candidates.flatten(0, 1).T

        filled, _ = gather(attention_mask[:, POSITIVE:, 0], self.training)
        filled = filled.flatten().bool()
        negatives = filled & ~F.one_hot(positives, len(filled)).bool()
        kept = negatives & ~self.masked(text_ids, guide).flatten(1)
        masked_share = (negatives & ~kept).sum() / negatives.sum().clamp(min=1)
        guide_loss = self.guide_loss(similarities, negatives, text_ids, guide)

        if self.config.noise_negatives and self.training:
            noise = noise_negatives(anchors, len(candidates), self.config.temperature)
            similarities = torch.cat([similarities, anchors @ noise.T], 1)
            kept = F.pad(kept, (0, len(noise)), value=True)
        loss = contrastive_loss(similarities, positives, kept, self.config.temperature) + guide_loss
        return loss, {"negatives": kept.sum(1).float().mean(), "masked_share": masked_share, **geometry(views)}


class WeightedContrastModel(SimCSEModel):
    """SimCSE without the negatives that a frozen guide finds too like the anchor. The guide's vectors are inputs."""

    config_class = WeightedContrastConfig

    def masked(self, text_ids: Tensor, guide: Tensor | None) -> Tensor:
        masked = super().masked(text_ids, guide)
        if guide is None:
            return masked
        all_guides, _ = gather(guide, self.training)
        return masked | false_negatives(guide, all_guides, self.config.threshold)

    def guide_loss(
        self, similarities: Tensor, negatives: Tensor, text_ids: Tensor, guide: Tensor | None
    ) -> Tensor | float:
        if guide is None or not self.config.neighbour_weight:
            return 0.0
        all_guides, _ = gather(guide, self.training)
        other_texts = without_hard_negatives(~super().masked(text_ids, guide)).flatten(1) & negatives
        cosines = guide_cosines(guide, all_guides).flatten(1)
        loss = neighbour_loss(similarities, cosines, other_texts, self.config.temperature)
        return self.config.neighbour_weight * loss


@torch.no_grad()
def geometry(views: Tensor) -> dict[str, Tensor]:
    """Measure alignment and uniformity (Wang and Isola, 2020). Lower is better, and a uniformity of 0 is collapse."""
    anchors = views[:, ANCHOR]
    measures = {"alignment": (anchors - views[:, POSITIVE]).square().sum(-1).mean()}
    if len(anchors) > 1:
        measures["uniformity"] = torch.pdist(off_mps(anchors)).square().mul(-2).exp().mean().log()
    return measures
