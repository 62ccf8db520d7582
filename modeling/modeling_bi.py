"""Sentence-BERT: each sentence encoded alone, by one shared encoder."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .base import SentenceEncoder
from .classifier import Classifier, ClassifierConfig
from .encoders import embed_with_layers, embedding_width
from .processing_text import BiEncoderProcessor
from .single_encoder import SingleEncoderConfig, SingleEncoderModel


class BiEncoderConfig(SingleEncoderConfig, ClassifierConfig):
    model_type = "pairlab-bi"


class BiEncoderForSequenceClassification(SingleEncoderModel, Classifier):
    """Classifies [u; v; |u - v|]. With one label, the score is a linear function of the cosine."""

    config_class = BiEncoderConfig
    processor_class = BiEncoderProcessor

    def __init__(self, config: BiEncoderConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        width = 1 if config.num_labels == 1 else 3 * embedding_width(self.encoder.config, config.pooling)
        self.classifier = nn.Linear(width, config.num_labels)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self.classifier and self.config.num_labels == 1:
            # Scores are standardised for training, so cosines from 0 to 1 start as scores from -2 to 2.
            init.constant_(self.classifier.weight, 4.0)
            init.constant_(self.classifier.bias, -2.0)

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.encoder, self.config.pooling)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, 2, length)
        attention_mask: Tensor,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        wanted = self.wanted_layers(options)
        vectors, encoded = embed_with_layers(self.encoder, input_ids, attention_mask, self.config.pooling, **wanted)
        u, v = vectors.unbind(1)
        if self.config.num_labels == 1:
            features = F.cosine_similarity(u, v)[:, None]
        else:
            features = torch.cat([u, v, (u - v).abs()], -1)
        return self.output(self.classifier(features), labels, encoded)
