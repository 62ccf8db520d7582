"""IITK's combined metric: 42 distances and overlaps of a pair, under a small network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput

from .classifier import Classifier
from .encoders import embed
from .losses import supervised_loss
from .scorer import ScorerConfig
from .single_encoder import SingleEncoderConfig, SingleEncoderModel
from .terms import WORDS, dice, jaccard, set_sizes

POWERS = range(1, 11)
DISTANCES = ("cosine", "euclidean", "manhattan", "mahalanobis")
FEATURES = (*(f"{name} {power}" for power in POWERS for name in DISTANCES), "jaccard", "dice")
MOST_DEVIATIONS = 10  # tenth powers have outliers far beyond any that training saw


class MetricMlpConfig(SingleEncoderConfig, ScorerConfig):
    model_type = "pairlab-metric-mlp"


class MetricNetwork(nn.Module):
    """42-25-50-25-1. It can be trained alone, on features that are computed once."""

    def __init__(self) -> None:
        super().__init__()
        layers = (nn.Linear(len(FEATURES), 25), nn.GELU(), nn.Linear(25, 50), nn.GELU(), nn.Linear(50, 25), nn.GELU())
        self.layers = nn.Sequential(*layers, nn.Linear(25, 1))

    def forward(self, features: Tensor, labels: Tensor | None = None) -> SequenceClassifierOutput:
        logits = self.layers(features)
        return SequenceClassifierOutput(loss=None if labels is None else supervised_loss(logits, labels), logits=logits)


class MetricMlpModel(SingleEncoderModel, Classifier):
    """The encoder is frozen. `whitening` holds, for each power, a square root of the inverse covariance."""

    config_class = MetricMlpConfig

    def __init__(self, config: MetricMlpConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        width = self.encoder.config.hidden_size
        self.register_buffer("whitening", torch.zeros(len(POWERS), width, width))
        self.register_buffer("feature_means", torch.zeros(len(FEATURES)))
        self.register_buffer("feature_deviations", torch.ones(len(FEATURES)))
        self.network = MetricNetwork()
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear) and module in self.network.layers:
            init.kaiming_normal_(module.weight, nonlinearity="linear")  # at 0.02, four layers pass on almost nothing

    def signals(
        self, input_ids: Tensor, attention_mask: Tensor, term_ids: Tensor, term_counts: Tensor
    ) -> dict[str, Tensor]:
        sizes = set_sizes(term_ids, term_counts, WORDS)
        return {
            "vectors": embed(self.encoder, input_ids, attention_mask, self.config.pooling).float(),
            "overlaps": torch.stack([jaccard(*sizes), dice(*sizes)], 1),
        }

    def features(self, vectors: Tensor, overlaps: Tensor) -> Tensor:
        """(batch, 2, hidden) and (batch, 2) -> (batch, 42), in float64, which autocast leaves alone."""
        columns = []
        for power, whitening in zip(POWERS, self.whitening, strict=True):
            u, v = vectors.double().pow(power).unbind(1)
            columns += [F.cosine_similarity(u, v, eps=1e-150), (u - v).norm(2, -1), (u - v).norm(1, -1)]
            columns.append(((u - v) @ whitening.double()).norm(2, -1))
        return torch.cat([torch.stack(columns, 1), overlaps.double()], 1)

    def standardised(self, features: Tensor) -> Tensor:
        return (
            ((features - self.feature_means) / self.feature_deviations).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS).float()
        )

    def forward(
        self,
        input_ids: Tensor,  # (batch, 2, length)
        attention_mask: Tensor,
        term_ids: Tensor,
        term_counts: Tensor,
        labels: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        features = self.features(**self.signals(input_ids, attention_mask, term_ids, term_counts))
        return self.output(self.network(self.standardised(features)).logits, labels)
