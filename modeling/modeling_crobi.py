"""Sentence-CROBI: a cross-encoder and a bi-encoder under one head."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .architectures import summary_pooling
from .base import BACKBONE, SentenceEncoder
from .classifier import Classifier, ClassifierConfig
from .encoders import Layers, embed_with_layers, embedding_width, encode, own_encoder, pool
from .processing_crobi import CrobiProcessor
from .sentence_encoder import load_sentence_encoder, load_token_encoder

SMALLEST_SQUARED_DISTANCE = 1e-12  # the square root has no finite gradient at 0


class CrobiConfig(ClassifierConfig):
    """The settings of `CrobiForSequenceClassification`.

    Args:
        pooling: How the bi-encoder's token states are pooled.
        cross_pooling: Which token of the cross-encoder is read: cls, or for a causal model lasttoken.
        feature_dropout: The dropout on the encoders' outputs.
        head_dropout: The dropout before each layer of the head.
        head_hidden_size: The width of the head. Default: both encoders' widths + 1, which is the paper's 1793.
    """

    model_type = "crobi"
    sub_configs_defaults = {"cross_encoder_config": BACKBONE, "bi_encoder_config": BACKBONE}

    cross_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    bi_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    pooling: str = "mean"
    cross_pooling: str = "cls"
    feature_dropout: float = 0.3
    head_dropout: float = 0.1
    head_hidden_size: int | None = None


@dataclass
class CrobiOutput(SequenceClassifierOutput):
    """`hidden_states` and `attentions` are the cross-encoder's. The bi-encoder's begin with (batch, 2)."""

    bi_hidden_states: Layers = None
    bi_attentions: Layers = None


class CrobiHead(nn.Module):
    """Two layers over the pair's vector, the two sentence vectors, and the distance between those.

    For other inputs, a subclass overrides `features` and `feature_width`. It keeps the pair's vector first, and the
    distance is always appended last, since `--reuse_head` looks for them there.
    """

    def __init__(self, config: CrobiConfig) -> None:
        super().__init__()
        self.config = config
        cross_config: PreTrainedConfig = config.cross_encoder_config
        cross = cross_config.hidden_size
        bi = embedding_width(config.bi_encoder_config, config.pooling)
        hidden = config.head_hidden_size or cross + bi + 1
        self.feature_dropout = nn.Dropout(config.feature_dropout)
        self.dropout = nn.Dropout(config.head_dropout)
        self.dense = nn.Linear(self.feature_width(cross, bi) + 1, hidden)
        self.out_proj = nn.Linear(hidden, config.num_labels)

    def feature_width(self, cross: int, bi: int) -> int:
        """Return the width of `features`, from that of the pair's vector and that of one sentence's."""
        return cross + 2 * bi

    def features(self, joint: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """Join the vectors that the head reads: (batch, feature width). `feature_dropout` is applied to them."""
        return torch.cat([joint, u, v], -1)

    def forward(self, joint: Tensor, u: Tensor, v: Tensor) -> Tensor:
        squared = (u.float() - v.float()).square().sum(-1, keepdim=True)
        distance = squared.clamp(min=SMALLEST_SQUARED_DISTANCE).sqrt().to(u.dtype)
        features = self.feature_dropout(self.features(joint, u, v))
        hidden = torch.tanh(self.dense(self.dropout(torch.cat([features, distance], -1))))
        return self.out_proj(self.dropout(hidden))


class CrobiForSequenceClassification(Classifier):
    """Classifies a pair, or scores it when `num_labels` is 1. `CrobiProcessor` makes its inputs."""

    config_class = CrobiConfig
    processor_class = CrobiProcessor
    head_class: type[CrobiHead] = CrobiHead

    def __init__(
        self,
        config: CrobiConfig,
        cross_encoder: PreTrainedModel | None = None,
        bi_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        self.cross_encoder = own_encoder(config.cross_encoder_config, cross_encoder)
        self.bi_encoder = own_encoder(config.bi_encoder_config, bi_encoder)
        self.head = self.head_class(config)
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
        cls.config_class.refuse_unknown(settings)
        loading = loading or {}
        cross = load_token_encoder(cross_name, **loading)
        bi = load_sentence_encoder(bi_name, settings.get("pooling", cls.config_class.pooling), **loading)
        settings.setdefault("cross_pooling", summary_pooling(cross))
        config = cls.config_class(cross_encoder_config=cross.config, bi_encoder_config=bi.config, **settings)
        return cls(config, cross, bi)

    def first_token_backbones(self) -> list[PreTrainedModel]:
        if self.config.cross_pooling == "cls":
            return [self.cross_encoder]
        return []

    def pair_vectors(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        """Compute the cross-encoder's vector for each joined pair."""
        states = encode(self.cross_encoder, input_ids, attention_mask, token_type_ids).states
        return pool(states, attention_mask, self.config.cross_pooling)

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.bi_encoder, self.config.pooling, "bi_")

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, pair length)
        attention_mask: Tensor,
        bi_input_ids: Tensor,  # (batch, 2, sentence length)
        bi_attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> CrobiOutput:
        wanted = self.wanted_layers(options)
        cross = encode(self.cross_encoder, input_ids, attention_mask, token_type_ids, **wanted)
        joint = pool(cross.states, attention_mask, self.config.cross_pooling)
        vectors, bi = embed_with_layers(self.bi_encoder, bi_input_ids, bi_attention_mask, self.config.pooling, **wanted)
        u, v = vectors.unbind(1)
        output = self.output(self.head(joint, u, v), labels, cross)
        return CrobiOutput(**output, bi_hidden_states=bi.hidden_states, bi_attentions=bi.attentions)
