"""A classifier for few labels: the vectors of one or two frozen encoders and TF-IDF, under one linear layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .base import BACKBONE, SentenceEncoder
from .classifier import Classifier, ClassifierConfig
from .encoders import embed, embedding_width, own_encoder
from .processing_fewshot import FewShotProcessor

TOKENS_AT_ONCE = 8192


def embed_chunks(encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """Compute a unit vector for each text: the mean of its chunks' vectors, by their lengths.

    The inputs are (batch, chunks, length), or (batch, length) for texts in one piece.
    """
    if input_ids.dim() == 2:
        return F.normalize(embed(encoder, input_ids, attention_mask, pooling).float(), dim=-1)
    lengths = attention_mask.sum(-1, keepdim=True)
    if torch.compiler.is_exporting():  # a graph cannot loop
        vectors = embed(encoder, input_ids, attention_mask, pooling).masked_fill(lengths == 0, 0)
    else:  # a few at a time, and not the empty ones, so that memory does not grow with the texts
        filled = lengths[..., 0] > 0
        size = max(1, TOKENS_AT_ONCE // input_ids.size(-1))
        parts = zip(input_ids[filled].split(size), attention_mask[filled].split(size), strict=True)
        embedded = torch.cat([embed(encoder, ids, mask, pooling) for ids, mask in parts])
        vectors = embedded.new_zeros(*filled.shape, embedded.size(-1)).index_put((filled,), embedded)
    return F.normalize((F.normalize(vectors.float(), dim=-1) * lengths).sum(1), dim=-1)


@dataclass
class FewShotOutput(SequenceClassifierOutput):
    """With prototypes, `familiarity` is below 0 for a text that is like none of the labelled ones: (batch, 1)."""

    familiarity: Tensor | None = None


class FewShotConfig(ClassifierConfig):
    """The settings of `FewShotForSequenceClassification`.

    Args:
        poolings: How each encoder pools its token states. With only one, `second_encoder_config` is not used.
        vector_weights: The squared length of each encoder's vector among the features.
        term_weight: The squared length of the TF-IDF vector.
        buckets: The number of buckets that terms are hashed into.
        num_prototypes: The number of mean vectors of labelled texts, by which unfamiliar texts are told. 0 for none.
        least_likeness: The cosine with its nearest prototype below which a text is unfamiliar.
    """

    model_type = "pairlab-fewshot"
    sub_configs_defaults = {"encoder_config": BACKBONE, "second_encoder_config": BACKBONE}

    encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    second_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    poolings: list[str] | tuple[str, ...] = ("mean",)
    vector_weights: list[float] | tuple[float, ...] = (1.0,)
    term_weight: float = 0.5
    buckets: int = 2**17
    num_prototypes: int = 0
    least_likeness: float = 0.0


class FewShotForSequenceClassification(Classifier):
    """Classifies or tags a text. `FewShotProcessor` makes its inputs, and `pairlab.labelling` fits it."""

    config_class = FewShotConfig
    processor_class = FewShotProcessor
    centre: Tensor  # the mean of the fitting texts' unit vectors
    rarity: Tensor  # the inverse document frequency of each bucket
    prototypes: Tensor

    def __init__(self, config: FewShotConfig, encoders: Sequence[PreTrainedModel | None] = (None, None)) -> None:
        super().__init__(config)
        self.encoder = own_encoder(config.encoder_config, encoders[0])
        if len(config.poolings) > 1:
            self.second_encoder = own_encoder(config.second_encoder_config, encoders[1])
        self.widths = []
        for encoder, pooling in zip(self.encoders, config.poolings, strict=True):
            self.widths.append(embedding_width(encoder.config, pooling))
        self.register_buffer("centre", torch.zeros(sum(self.widths)))
        self.register_buffer("rarity", torch.ones(config.buckets))
        if config.num_prototypes:
            self.register_buffer("prototypes", torch.zeros(config.num_prototypes, sum(self.widths)))
        self.classifier = nn.Linear(sum(self.widths) + config.buckets, config.num_labels)
        self.post_init()

    @property
    def encoders(self) -> list[PreTrainedModel]:
        if len(self.config.poolings) > 1:
            return [self.encoder, self.second_encoder]
        return [self.encoder]

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.encoder, self.config.poolings[0])

    def get_text_features(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return embed_chunks(self.encoder, input_ids, attention_mask, self.config.poolings[0])

    def vector_features(self, vectors: Tensor) -> Tensor:
        """Centre and scale the encoders' unit vectors, which stand side by side: (batch, width)."""
        parts = []
        for part, weight in zip((vectors - self.centre).split(self.widths, 1), self.config.vector_weights, strict=True):
            parts.append(F.normalize(part, dim=1, eps=1e-4) * weight**0.5)
        return torch.cat(parts, 1)

    def set_prototypes(self, prototypes: Tensor, least_likeness: float) -> None:
        """Make the model tell unfamiliar texts."""
        self.register_buffer("prototypes", prototypes.to(self.centre))
        self.config.update({"num_prototypes": len(prototypes), "least_likeness": least_likeness})

    def familiarity(self, vector_features: Tensor) -> Tensor:
        """Compute by how much each text's cosine with its nearest prototype exceeds the least: (batch, 1)."""
        return (vector_features @ self.prototypes.T).amax(1, keepdim=True) - self.config.least_likeness

    def term_features(self, term_ids: Tensor, term_counts: Tensor) -> Tensor:
        """Compute the TF-IDF vector of each text: (batch, buckets)."""
        weights = (term_counts.clamp(min=1).float().log() + 1) * (term_counts > 0) * self.rarity[term_ids]
        weights = F.normalize(weights, dim=1) * self.config.term_weight**0.5
        return weights.new_zeros(term_ids.size(0), self.config.buckets).scatter_add(1, term_ids, weights)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, chunks, length)
        attention_mask: Tensor,
        term_ids: Tensor,  # (batch, terms)
        term_counts: Tensor,
        second_input_ids: Tensor | None = None,
        second_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> FewShotOutput:
        inputs: list[Any] = [(input_ids, attention_mask), (second_input_ids, second_attention_mask)]
        vectors = []
        for encoder, (ids, mask), pooling in zip(self.encoders, inputs, self.config.poolings, strict=False):
            vectors.append(embed_chunks(encoder, ids, mask, pooling))
        features = [self.vector_features(torch.cat(vectors, 1)), self.term_features(term_ids, term_counts)]
        output = self.output(self.classifier(torch.cat(features, 1).to(self.classifier.weight.dtype)), labels)
        familiarity = self.familiarity(features[0]) if self.config.num_prototypes else None
        return FewShotOutput(loss=output.loss, logits=output.logits, familiarity=familiarity)
