"""A backbone that transformers does not know: each token is mixed with the mean of its text."""

import torch
from torch import nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, SequenceClassifierOutput

from .configuration_own import OwnConfig


class OwnModel(PreTrainedModel):
    config_class = OwnConfig
    base_model_prefix = "own"

    def __init__(self, config):
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.width)
        self.positions = nn.Embedding(config.max_position_embeddings, config.width)
        self.mix = nn.Linear(config.width, config.width)
        self.post_init()

    def forward(self, input_ids, attention_mask, **kwargs):
        states = self.embed_tokens(input_ids) + self.positions(torch.arange(input_ids.size(1)))
        real = attention_mask[..., None]
        mean = (states * real).sum(1, keepdim=True) / real.sum(1, keepdim=True)
        return BaseModelOutput(last_hidden_state=F.layer_norm(states + self.mix(mean), [self.config.width]))


class OwnForSequenceClassification(PreTrainedModel):
    config_class = OwnConfig
    base_model_prefix = "own"

    def __init__(self, config):
        super().__init__(config)
        self.own = OwnModel(config)
        self.classifier = nn.Linear(config.width, config.num_labels)
        self.post_init()

    def forward(self, input_ids, attention_mask, labels=None, **kwargs):
        logits = self.classifier(self.own(input_ids, attention_mask).last_hidden_state[:, 0])
        if labels is None:
            return SequenceClassifierOutput(logits=logits)
        loss = F.mse_loss(logits[:, 0], labels) if logits.size(1) == 1 else F.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)
