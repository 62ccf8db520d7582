"""IITK's combined metric: 42 distances and overlaps of a pair, under a small network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .base import SentenceEncoder
from .classifier import Classifier
from .devices import off_mps, to_float64
from .encoders import embed, embedding_width
from .losses import supervised_loss
from .processing_terms import MetricProcessor
from .scorer import ScorerConfig
from .single_encoder import SingleEncoderConfig, SingleEncoderModel
from .terms import WORDS, dice, jaccard, set_sizes

POWERS = range(1, 11)
DISTANCES = ("cosine", "euclidean", "manhattan", "mahalanobis")
MOST_DEVIATIONS = 10  # standard deviations: tenth powers have outliers far beyond any that training saw


def _feature_names() -> tuple[str, ...]:
    names = []
    for power in POWERS:
        for distance in DISTANCES:
            names.append(f"{distance} {power}")
    return (*names, "jaccard", "dice")


FEATURES = _feature_names()


class MetricMlpConfig(SingleEncoderConfig, ScorerConfig):
    model_type = "pairlab-metric-mlp"


class MetricNetwork(nn.Module):
    """Four layers that turn the features into a score. They can be trained alone, on features computed once."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(len(FEATURES), 25),
            nn.GELU(),
            nn.Linear(25, 50),
            nn.GELU(),
            nn.Linear(50, 25),
            nn.GELU(),
            nn.Linear(25, 1),
        )

    def forward(self, features: Tensor, labels: Tensor | None = None) -> SequenceClassifierOutput:
        logits = self.layers(features)
        if labels is None:
            return SequenceClassifierOutput(logits=logits)
        return SequenceClassifierOutput(loss=supervised_loss(logits, labels), logits=logits)


class MetricMlpModel(SingleEncoderModel, Classifier):
    """Scores a pair with a frozen encoder. `whitening` holds a square root of each power's inverse covariance."""

    config_class = MetricMlpConfig
    processor_class = MetricProcessor

    def __init__(self, config: MetricMlpConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        width = embedding_width(self.encoder.config, config.pooling)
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
        """Compute each pair's two sentence vectors and its word overlaps."""
        sizes = set_sizes(term_ids, term_counts, WORDS)
        return {
            "vectors": embed(self.encoder, input_ids, attention_mask, self.config.pooling).float(),
            "overlaps": torch.stack([jaccard(*sizes), dice(*sizes)], 1),
        }

    def features(self, vectors: Tensor, overlaps: Tensor) -> Tensor:
        """Compute the (batch, 42) features from the `signals`, in float64, which autocast leaves alone."""
        columns = []
        for power, whitening in zip(POWERS, self.whitening, strict=True):
            u, v = to_float64(vectors).pow(power).unbind(1)
            columns.append(F.cosine_similarity(u, v, eps=1e-150))
            columns.append((u - v).norm(2, -1))
            columns.append((u - v).norm(1, -1))
            columns.append(((u - v) @ to_float64(whitening)).norm(2, -1))
        return torch.cat([torch.stack(columns, 1), to_float64(overlaps)], 1)

    def standardised(self, features: Tensor) -> Tensor:
        """Standardise the features as on the training pairs, and clip their outliers."""
        standardised = (features - off_mps(self.feature_means)) / off_mps(self.feature_deviations)
        return standardised.clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS).float().to(self.feature_means.device)

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.encoder, self.config.pooling)

    @can_return_tuple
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
