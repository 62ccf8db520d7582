"""Normalized Google Distance, over the sentences of a local corpus."""

import torch
from torch import Tensor
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .processing_terms import WordProcessor
from .scorer import Scale, Scorer, ScorerConfig


class NgdConfig(ScorerConfig):
    model_type = "pairlab-ngd"

    vocab_size: int = 1  # with id 0, which stands for unknown words
    num_pairs: int = 1
    num_sentences: int = 1


class NgdModel(Scorer):
    """Scores a pair as 1 - the mean distance between its two texts' words of the same part of speech.

    `pair_keys` are sorted, each smaller id x vocab_size + larger id. Class 0 means that the part of speech is unknown.
    """

    config_class = NgdConfig
    processor_class = WordProcessor
    main_input_name = "word_ids"

    def __init__(self, config: NgdConfig) -> None:
        super().__init__(config)
        self.register_buffer("word_counts", torch.zeros(config.vocab_size, dtype=torch.int32))
        self.register_buffer("word_classes", torch.zeros(config.vocab_size, dtype=torch.int32))
        self.register_buffer("pair_keys", torch.zeros(config.num_pairs, dtype=torch.int64))
        self.register_buffer("pair_counts", torch.zeros(config.num_pairs, dtype=torch.int32))
        self.scale = Scale()
        self.post_init()

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        """Compute the distance between known word ids. It lies in [0, 1], and is 1 if they share no sentence."""
        keys = torch.minimum(first, second) * self.config.vocab_size + torch.maximum(first, second)
        places = torch.searchsorted(self.pair_keys, keys).clamp(max=len(self.pair_keys) - 1)
        together = self.pair_counts[places] * (self.pair_keys[places] == keys)
        rarer = torch.minimum(self.word_counts[first], self.word_counts[second])
        commoner = torch.maximum(self.word_counts[first], self.word_counts[second])
        normaliser = (self.config.num_sentences / rarer).log().clamp(min=1e-9)
        distance = ((commoner / together).log() / normaliser).clamp(0, 1)
        return torch.where(together > 0, distance, 1.0)

    @can_return_tuple
    def forward(self, word_ids: Tensor, labels: Tensor | None = None) -> SequenceClassifierOutput:
        first = word_ids[:, 0, :, None]
        second = word_ids[:, 1, None, :]
        first_known = first.clamp(min=0)
        second_known = second.clamp(min=0)
        closeness = torch.where(first == second, 1.0, 1 - self.distance(first_known, second_known))

        first_class = self.word_classes[first_known]
        second_class = self.word_classes[second_known]
        same_class = (first_class == second_class) | (first_class == 0) | (second_class == 0)
        compared = (first != 0) & (second != 0) & same_class
        scores = (closeness * compared).sum((1, 2)) / compared.sum((1, 2)).clamp(min=1)
        return self.scored(scores, labels)
