"""LFCN: local features from a CNN over an encoder's token states, fused with its sentence vector."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .classifier import Classifier, ClassifierConfig
from .convolution import TokenConvolution
from .encoders import embedding_width, encode, pool
from .processing_lead import LeadProcessor
from .single_encoder import SingleEncoderConfig, SingleEncoderModel


class LfcnConfig(SingleEncoderConfig, ClassifierConfig):
    model_type = "pairlab-lfcn"

    kernel_sizes: list[int] | tuple[int, ...] = (2, 3, 4)
    filters: int = 128
    head_dropout: float = 0.1


class LfcnHead(nn.Module):
    def __init__(self, config: LfcnConfig) -> None:
        super().__init__()
        encoder_config: PreTrainedConfig = config.encoder_config
        width = encoder_config.hidden_size
        pooled_width = embedding_width(encoder_config, config.pooling)
        self.convolutions = nn.ModuleList(TokenConvolution(width, config.filters, size) for size in config.kernel_sizes)
        self.dropout = nn.Dropout(config.head_dropout)
        self.out_proj = nn.Linear(pooled_width + config.filters * len(config.kernel_sizes), config.num_labels)

    def forward(self, states: Tensor, mask: Tensor, sentence: Tensor) -> Tensor:
        local = [pool(convolution(states, mask), mask, "max") for convolution in self.convolutions]
        return self.out_proj(self.dropout(torch.cat([sentence, *local], -1)))


class LfcnForSequenceClassification(SingleEncoderModel, Classifier):
    config_class = LfcnConfig
    processor_class = LeadProcessor
    head_class: type[LfcnHead] = LfcnHead
    reads_token_types = False
    embeds_sentences = False

    def __init__(self, config: LfcnConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.head = self.head_class(config)
        self.post_init()

    def first_token_backbones(self) -> list[PreTrainedModel]:
        return []

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, length)
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        encoded = encode(self.encoder, input_ids, attention_mask, None, **self.wanted_layers(options))
        sentence = pool(encoded.states, attention_mask, self.config.pooling)
        return self.output(self.head(encoded.states, attention_mask, sentence), labels, encoded)
