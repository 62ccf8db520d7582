"""The parts shared by models that are built on one pretrained encoder."""

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput

from .backbones import load_encoder
from .base import BACKBONE, PairlabConfig, PairlabModel
from .encoders import own_encoder


@dataclass
class PretrainingOutput(ModelOutput):
    """`statistics` are numbers about the batch, which the Trainer averages and logs."""

    loss: Tensor | None = None
    embeddings: Tensor | None = None
    statistics: dict[str, Tensor] | None = None


class SingleEncoderConfig(PairlabConfig):
    sub_configs_defaults = {"encoder_config": BACKBONE}

    encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    pooling: str = "mean"


class SingleEncoderModel(PairlabModel):
    def __init__(self, config: SingleEncoderConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = own_encoder(config.encoder_config, encoder)

    @classmethod
    def from_backbone(cls, name: str, loading: dict[str, Any] | None = None, **settings: Any) -> Self:
        """A pretrained encoder under new layers. `loading` goes to `load_encoder`, `settings` to the config."""
        encoder = load_encoder(name, **(loading or {}))
        return cls(cls.config_class(encoder_config=encoder.config, **settings), encoder)

    def first_token_backbones(self) -> list[PreTrainedModel]:
        return [self.encoder] if self.config.pooling == "cls" else []
