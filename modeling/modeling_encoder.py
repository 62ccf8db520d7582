"""A pretrained encoder under one linear layer: Eq. 5 and 6 of the weighted-contrast paper."""

from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .base import SentenceEncoder
from .classifier import Classifier, ClassifierConfig
from .encoders import embed_with_layers, embedding_width
from .processing_text import TextProcessor
from .single_encoder import SingleEncoderConfig, SingleEncoderModel


class EncoderClassifierConfig(SingleEncoderConfig, ClassifierConfig):
    model_type = "pairlab-encoder"

    head_dropout: float = 0.1


class EncoderForSequenceClassification(SingleEncoderModel, Classifier):
    """Reads the same pooled vector that pre-training shaped, where a stock classifier would read its pooler."""

    config_class = EncoderClassifierConfig
    processor_class = TextProcessor
    reads_token_types = False

    def __init__(self, config: EncoderClassifierConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.dropout = nn.Dropout(config.head_dropout)
        self.classifier = nn.Linear(embedding_width(self.encoder.config, config.pooling), config.num_labels)
        self.post_init()

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.encoder, self.config.pooling)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, length)
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        wanted = self.wanted_layers(options)
        sentence, encoded = embed_with_layers(self.encoder, input_ids, attention_mask, self.config.pooling, **wanted)
        return self.output(self.classifier(self.dropout(sentence)), labels, encoded)
