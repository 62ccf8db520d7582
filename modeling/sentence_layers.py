"""The layers that a sentence-transformers model applies after pooling, such as LaBSE's Dense layer.

They are kept on the encoder, as `sentence_layers`, and described under the same name in its config. So they are
trained, saved and loaded with it, whichever model holds it.
"""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel

from .activations import build_activation


class Dense(nn.Module):
    """A linear layer and an activation. Its weights have the names that sentence-transformers gives them."""

    def __init__(self, in_features: int, out_features: int, bias: bool, activation: str, use_residual: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, bias)
        self.activation = build_activation(activation)
        self.residual: nn.Module | None = None
        if use_residual and in_features == out_features:
            self.residual = nn.Identity()
        elif use_residual:
            self.residual = nn.Linear(in_features, out_features, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        output = self.activation(self.linear(vectors))
        if self.residual is None:
            return output
        return output + self.residual(vectors)


class LayerNorm(nn.Module):
    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(dimension)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.norm(vectors)


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors, dim=-1)


class Truncate(nn.Module):
    """Keeps the first dimensions of a Matryoshka embedding."""

    def __init__(self, out_features: int) -> None:
        super().__init__()
        self.out_features = out_features

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors[..., : self.out_features]


LAYERS = {"Dense": Dense, "LayerNorm": LayerNorm, "Normalize": Normalize, "Truncate": Truncate}


def layer_settings(config: PreTrainedConfig) -> list[dict[str, Any]]:
    """List the sentence layers in an encoder's config. Each has its `type` and the arguments of that class."""
    return getattr(config, "sentence_layers", [])


def set_sentence_layers(encoder: PreTrainedModel, settings: list[dict[str, Any]]) -> None:
    """Give an encoder new, random sentence layers in place of any that it has. With no settings it gets none."""
    if hasattr(encoder, "sentence_layers"):
        del encoder.sentence_layers
    if hasattr(encoder.config, "sentence_layers"):
        del encoder.config.sentence_layers
    if not settings:
        return
    encoder.config.sentence_layers = settings
    encoder.sentence_layers = nn.Sequential()
    for layer in settings:
        arguments = dict(layer)
        layer_class = LAYERS[arguments.pop("type")]
        encoder.sentence_layers.append(layer_class(**arguments))
    encoder.sentence_layers.train(encoder.training)


def apply_sentence_layers(encoder: PreTrainedModel, pooled: Tensor) -> Tensor:
    if hasattr(encoder, "sentence_layers"):
        return encoder.sentence_layers(pooled)
    return pooled
