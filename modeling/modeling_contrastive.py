"""Contrastive pre-training: SimCSE, and its instance-weighted form."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from .encoders import embed
from .losses import contrastive_loss
from .negatives import ANCHOR, POSITIVE, false_negatives, gather, noise_negatives, repeats
from .single_encoder import PretrainingOutput, SingleEncoderConfig, SingleEncoderModel

TEXTS_PER_PASS = 64


class SimCSEConfig(SingleEncoderConfig):
    """With `gradient_cache`, only so many texts have their activations in memory at one time."""

    model_type = "pairlab-simcse"

    temperature: float = 0.05
    noise_negatives: bool = False
    gradient_cache: int | None = None


class WeightedContrastConfig(SimCSEConfig):
    """A negative whose cosine with the anchor reaches `threshold` under the guide has weight 0."""

    model_type = "pairlab-weighted"

    threshold: float = 0.9


class SimCSEModel(SingleEncoderModel):
    """Embeds texts. Given `text_ids`, it takes the views of negatives.py and gives the loss too."""

    config_class = SimCSEConfig

    def __init__(self, config: SimCSEConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.post_init()

    def embed_views(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(..., length) -> (..., hidden), in passes of like length. An absent view has no tokens, and gets zeros."""
        ids, mask = input_ids.flatten(0, -2), attention_mask.flatten(0, -2)
        lengths = mask.sum(-1)
        order = lengths.argsort(stable=True)[int((lengths == 0).sum()) :]
        # From the shape alone: under FSDP every process must make the same number of passes.
        passes = min(math.ceil(len(ids) / (self.config.gradient_cache or TEXTS_PER_PASS)), len(input_ids))
        parts = []
        for chosen in order.tensor_split(passes):
            width = int(lengths[chosen[-1]])
            inputs = (self.encoder, ids[chosen, :width], mask[chosen, :width], self.config.pooling)
            # The cache: a pass is run again, with the same dropout, once the gradient of its embeddings is known.
            cached = self.config.gradient_cache and torch.is_grad_enabled()
            parts.append(checkpoint(embed, *inputs, use_reentrant=False) if cached else embed(*inputs))
        vectors = torch.cat(parts).float()
        vectors = vectors.new_zeros(len(ids), vectors.size(-1)).index_copy(0, order, vectors)
        return vectors.unflatten(0, input_ids.shape[:-1])

    def masked(self, text_ids: Tensor, guide: Tensor | None) -> Tensor:
        """(anchors, rows, candidate slots): the candidates that are no true negatives."""
        return repeats(text_ids, gather(text_ids, self.training)[0])

    def forward(
        self,
        input_ids: Tensor,  # (batch, length), or (batch, views, length)
        attention_mask: Tensor,
        text_ids: Tensor | None = None,  # (batch, views): equal for equal texts
        guide: Tensor | None = None,  # (batch, views, guide width)
        token_type_ids: Tensor | None = None,
        return_loss: bool = True,  # tells the Trainer that there is a loss without labels
    ) -> PretrainingOutput:
        vectors = self.embed_views(input_ids, attention_mask)
        if text_ids is None:
            return PretrainingOutput(embeddings=vectors)
        with torch.autocast(vectors.device.type, enabled=False):
            views = F.normalize(vectors, dim=-1)
            anchors = views[:, ANCHOR]
            everyone, start = gather(views[:, POSITIVE:], self.training)  # (rows, candidate slots, hidden)
            positives = (start + torch.arange(len(views), device=views.device)) * everyone.size(1)
            similarities = anchors @ everyone.flatten(0, 1).T
            present = gather(attention_mask[:, POSITIVE:, 0], self.training)[0].flatten().bool()
            offered = present & ~F.one_hot(positives, len(present)).bool()
            kept = offered & ~self.masked(text_ids, guide).flatten(1)
            masked_share = (offered & ~kept).sum() / offered.sum().clamp(min=1)
            if self.config.noise_negatives and self.training:
                noise = noise_negatives(anchors, len(everyone), self.config.temperature)
                similarities = torch.cat([similarities, anchors @ noise.T], 1)
                kept = F.pad(kept, (0, len(noise)), value=True)
            loss = contrastive_loss(similarities, positives, kept, self.config.temperature)
            statistics = {"negatives": kept.sum(1).float().mean(), "masked_share": masked_share, **geometry(views)}
        return PretrainingOutput(loss=loss, embeddings=vectors[:, ANCHOR], statistics=statistics)


class WeightedContrastModel(SimCSEModel):
    """SimCSE without the negatives that a frozen guide finds too like the anchor. The guide's vectors are inputs."""

    config_class = WeightedContrastConfig

    def masked(self, text_ids: Tensor, guide: Tensor | None) -> Tensor:
        masked = super().masked(text_ids, guide)
        if guide is None:
            return masked
        return masked | false_negatives(guide, gather(guide, self.training)[0], self.config.threshold)


@torch.no_grad()
def geometry(views: Tensor) -> dict[str, Tensor]:
    """Alignment and uniformity (Wang and Isola, 2020) of unit vectors. Lower is better; uniformity 0 is collapse."""
    anchors = views[:, ANCHOR]
    measures = {"alignment": (anchors - views[:, POSITIVE]).square().sum(-1).mean()}
    if len(anchors) > 1:
        measures["uniformity"] = torch.pdist(anchors).square().mul(-2).exp().mean().log()
    return measures
