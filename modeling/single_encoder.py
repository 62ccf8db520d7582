"""The parts shared by models that are built on one pretrained encoder."""

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput

from .architectures import summary_pooling
from .base import BACKBONE, PairlabConfig, PairlabModel
from .encoders import Layers, own_encoder
from .sentence_encoder import load_sentence_encoder, load_token_encoder, stored_pooling


@dataclass
class PretrainingOutput(ModelOutput):
    """The output of a pre-training model. The Trainer averages and logs the batch's `statistics`."""

    loss: Tensor | None = None
    embeddings: Tensor | None = None
    hidden_states: Layers = None
    attentions: Layers = None
    statistics: dict[str, Tensor] | None = None


class SingleEncoderConfig(PairlabConfig):
    sub_configs_defaults = {"encoder_config": BACKBONE}

    encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    pooling: str = "mean"


class SingleEncoderModel(PairlabModel):
    """A model on one encoder. With `embeds_sentences`, it takes over the layers that follow the encoder's pooling."""

    embeds_sentences = True

    def __init__(self, config: SingleEncoderConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = own_encoder(config.encoder_config, encoder)

    @classmethod
    def from_backbone(cls, name: str, loading: dict[str, Any] | None = None, **settings: Any) -> Self:
        """Put a pretrained encoder under new layers.

        Example:
            model = BiEncoderForSequenceClassification.from_backbone("bert-base-uncased", num_labels=3)

        Args:
            name: The folder or Hub name of the encoder.
            loading: Arguments for `load_encoder`.
            settings: Arguments for the config.
        """
        cls.config_class.refuse_unknown(settings)
        loading = loading or {}
        pooling = settings.pop("pooling", cls.config_class.pooling)
        if cls.embeds_sentences:
            encoder = load_sentence_encoder(name, pooling, **loading)
        else:
            encoder = load_token_encoder(name, **loading)
        if pooling == "cls" and stored_pooling(name) != "cls":
            pooling = summary_pooling(encoder)
        return cls(cls.config_class(encoder_config=encoder.config, pooling=pooling, **settings), encoder)

    def first_token_backbones(self) -> list[PreTrainedModel]:
        """List the encoders of which only the first token's state is read."""
        if self.config.pooling == "cls":
            return [self.encoder]
        return []
