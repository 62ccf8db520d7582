"""Normalized Google Distance, over the sentences of a local corpus."""

import torch
from torch import Tensor
from transformers.modeling_outputs import SequenceClassifierOutput

from .scorer import Scale, Scorer, ScorerConfig


class NgdConfig(ScorerConfig):
    model_type = "pairlab-ngd"

    vocab_size: int = 1  # with the place 0, which stands for unknown words
    num_pairs: int = 1
    num_sentences: int = 1


class NgdModel(Scorer):
    """1 - the mean distance between words of the two texts that have the same part of speech.

    `pair_keys` are sorted, each smaller id x vocab_size + larger id. Class 0 means that the part of speech is unknown.
    """

    config_class = NgdConfig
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
        """Between known word ids: clipped to [0, 1], and 1 if they share no sentence."""
        keys = torch.minimum(first, second) * self.config.vocab_size + torch.maximum(first, second)
        places = torch.searchsorted(self.pair_keys, keys).clamp(max=len(self.pair_keys) - 1)
        both = self.pair_counts[places] * (self.pair_keys[places] == keys)
        x, y = self.word_counts[first], self.word_counts[second]
        spread = (self.config.num_sentences / torch.minimum(x, y)).log().clamp(min=1e-9)
        return torch.where(both > 0, ((torch.maximum(x, y) / both).log() / spread).clamp(0, 1), 1.0)

    def forward(self, word_ids: Tensor, labels: Tensor | None = None) -> SequenceClassifierOutput:
        first, second = word_ids[:, 0, :, None], word_ids[:, 1, None, :]
        known = first.clamp(min=0), second.clamp(min=0)
        closeness = torch.where(first == second, 1.0, 1 - self.distance(*known))
        x, y = (self.word_classes[ids] for ids in known)
        paired = (first != 0) & (second != 0) & ((x == y) | (x == 0) | (y == 0))
        return self.scored((closeness * paired).sum((1, 2)) / paired.sum((1, 2)).clamp(min=1), labels)
