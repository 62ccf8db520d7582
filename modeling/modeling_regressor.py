"""IITK's regressor: a cross-encoder under three linear layers."""

from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .classifier import Classifier
from .encoders import embedding_width, encode, pool
from .processing_text import TextProcessor
from .scorer import ScorerConfig
from .single_encoder import SingleEncoderConfig, SingleEncoderModel


class RegressorConfig(SingleEncoderConfig, ScorerConfig):
    model_type = "pairlab-regressor"

    pooling: str = "cls"


class RegressorHead(nn.Sequential):
    def __init__(self, width: int, dropout: float = 0.1) -> None:
        super().__init__(
            nn.Dropout(dropout),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(width, width // 2),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(width // 2, 1),
        )


class RegressorModel(SingleEncoderModel, Classifier):
    config_class = RegressorConfig
    processor_class = TextProcessor
    embeds_sentences = False

    def __init__(self, config: RegressorConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.head = RegressorHead(embedding_width(self.encoder.config, config.pooling))
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, pair length)
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        encoded = encode(self.encoder, input_ids, attention_mask, token_type_ids, **self.wanted_layers(options))
        return self.output(self.head(pool(encoded.states, attention_mask, self.config.pooling)), labels, encoded)
