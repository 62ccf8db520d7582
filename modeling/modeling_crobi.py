"""Sentence-CROBI: a cross-encoder and a bi-encoder under one head."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

from .backbones import load_encoder
from .base import BACKBONE
from .classifier import Classifier, ClassifierConfig
from .encoders import embed, own_encoder, token_states

SMALLEST_SQUARED_DISTANCE = 1e-12  # the square root has no finite gradient at 0


class CrobiConfig(ClassifierConfig):
    """The settings of `CrobiForSequenceClassification`.

    Args:
        pooling: How the bi-encoder's token states are pooled.
        feature_dropout: The dropout on the encoders' outputs.
        head_dropout: The dropout before each layer of the head.
        head_hidden_size: The width of the head. Default: both encoders' widths + 1, which is the paper's 1793.
    """

    model_type = "crobi"
    sub_configs_defaults = {"cross_encoder_config": BACKBONE, "bi_encoder_config": BACKBONE}

    cross_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    bi_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    pooling: str = "mean"
    feature_dropout: float = 0.3
    head_dropout: float = 0.1
    head_hidden_size: int | None = None


class CrobiHead(nn.Module):
    """Two layers over the pair's vector, the two sentence vectors, and the distance between those."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        cross = config.cross_encoder_config.hidden_size
        bi = config.bi_encoder_config.hidden_size
        hidden = config.head_hidden_size or cross + bi + 1
        self.feature_dropout = nn.Dropout(config.feature_dropout)
        self.dropout = nn.Dropout(config.head_dropout)
        self.dense = nn.Linear(cross + 2 * bi + 1, hidden)
        self.out_proj = nn.Linear(hidden, config.num_labels)

    def forward(self, joint: Tensor, u: Tensor, v: Tensor) -> Tensor:
        squared = (u.float() - v.float()).square().sum(-1, keepdim=True)
        distance = squared.clamp(min=SMALLEST_SQUARED_DISTANCE).sqrt().to(u.dtype)
        vectors = self.feature_dropout(torch.cat([joint, u, v], -1))
        features = torch.cat([vectors, distance], -1)
        hidden = torch.tanh(self.dense(self.dropout(features)))
        return self.out_proj(self.dropout(hidden))


class CrobiForSequenceClassification(Classifier):
    """Classifies a pair, or scores it when `num_labels` is 1. `CrobiProcessor` makes its inputs."""

    config_class = CrobiConfig

    def __init__(
        self,
        config: CrobiConfig,
        cross_encoder: PreTrainedModel | None = None,
        bi_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        self.cross_encoder = own_encoder(config.cross_encoder_config, cross_encoder)
        self.bi_encoder = own_encoder(config.bi_encoder_config, bi_encoder)
        self.head = CrobiHead(config)
        self.post_init()

    @classmethod
    def from_backbones(
        cls, cross_name: str, bi_name: str, loading: dict[str, Any] | None = None, **settings: Any
    ) -> Self:
        """Put two pretrained encoders under a new head.

        Example:
            model = CrobiForSequenceClassification.from_backbones("roberta-base", "bert-base-uncased", num_labels=2)

        Args:
            cross_name: The folder or Hub name of the cross-encoder.
            bi_name: The folder or Hub name of the bi-encoder.
            loading: Arguments for `load_encoder`.
            settings: Arguments for the config.
        """
        loading = loading or {}
        cross = load_encoder(cross_name, **loading)
        bi = load_encoder(bi_name, **loading)
        config = CrobiConfig(cross_encoder_config=cross.config, bi_encoder_config=bi.config, **settings)
        return cls(config, cross, bi)

    def first_token_backbones(self) -> list[PreTrainedModel]:
        return [self.cross_encoder]

    def forward(
        self,
        input_ids: Tensor,  # (batch, pair length)
        attention_mask: Tensor,
        bi_input_ids: Tensor,  # (batch, 2, sentence length)
        bi_attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        joint = token_states(self.cross_encoder, input_ids, attention_mask, token_type_ids)[:, 0]
        u, v = embed(self.bi_encoder, bi_input_ids, bi_attention_mask, self.config.pooling).unbind(1)
        return self.output(self.head(joint, u, v), labels)
