"""Relatedness from a bigram corpus: word embeddings, their clusters, and word overlap."""

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .processing_terms import WordProcessor
from .scorer import Scale, Scorer, ScorerConfig
from .terms import dice


class BigramConfig(ScorerConfig):
    """The settings of `BigramModel`.

    Args:
        vocab_size: The number of words, with id 0 for unknown ones.
        blend: The weights of the cosine of mean embeddings, the Dice overlap of clusters, and that of words.
    """

    model_type = "pairlab-bigram"

    vocab_size: int = 1
    hidden_size: int = 100
    blend: list[float] | tuple[float, ...] = (0.3, 0.2, 0.5)


def _overlap(ids: Tensor) -> Tensor:
    """Compute the Dice overlap between the sets of non-zero `ids`, (batch, 2, words)."""
    repeated = (ids[..., :, None] == ids[..., None, :]).tril(-1).any(-1)
    counted = (ids != 0) & ~repeated
    shared = (ids[:, 0, :, None] == ids[:, 1, None, :]).any(-1) & counted[:, 0]
    first, second = counted.sum(-1).unbind(1)
    return dice(shared.sum(1), first, second)


class BigramModel(Scorer):
    """Scores a pair by its words. Rarer words have longer vectors; a word in cluster 0 is a cluster of its own."""

    config_class = BigramConfig
    processor_class = WordProcessor
    main_input_name = "word_ids"

    def __init__(self, config: BigramConfig) -> None:
        super().__init__(config)
        self.register_buffer("vectors", torch.zeros(config.vocab_size, config.hidden_size))
        self.register_buffer("clusters", torch.zeros(config.vocab_size, dtype=torch.int64))
        self.scale = Scale()
        self.post_init()

    @can_return_tuple
    def forward(self, word_ids: Tensor, labels: Tensor | None = None) -> SequenceClassifierOutput:
        known = word_ids.clamp(min=0)
        first, second = self.vectors[known].sum(2).unbind(1)
        similarity = F.cosine_similarity(first, second)
        clusters = torch.where(self.clusters[known] > 0, self.clusters[known] + self.config.vocab_size, word_ids)
        parts = torch.stack([similarity, _overlap(clusters), _overlap(word_ids)], 1)
        return self.scored(parts @ parts.new_tensor(self.config.blend), labels)
