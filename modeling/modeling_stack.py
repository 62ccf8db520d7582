"""The stack: a kernel regression on overlaps, lengths and embeddings, learnt term weights, and a cross-encoder."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

from .base import BACKBONE
from .classifier import Classifier
from .encoders import embed, own_encoder, pool, token_states
from .modeling_regressor import RegressorHead
from .scorer import ScorerConfig
from .similarities import MEASURES, EmbeddingSimilarities
from .terms import WORDS, TermFrequencies, cosine, dice, set_sizes
from .words import GAPPED

SHORT_GRAMS = (1, 2, 3, GAPPED)
COSINES = {"tfidf 2-4": (2, 3, 4), "tfidf words": WORDS, **{f"tfidf {size}": (size,) for size in range(1, 6)}}
OVERLAPS = {"words": WORDS, "3": (3,)}
FEATURES = (
    "rare grams",  # the cosine of the short grams, each counted once and weighted by rarity^1.5
    "commonness",  # by that cosine, how like their language's other texts the two are
    *COSINES,
    *(f"{measure} {name}" for name in OVERLAPS for measure in ("dice", "containment", "shared", "fewer", "more")),
    *MEASURES,
    *(f"{measure} {depth}" for measure in ("centred", "whitened") for depth in ("words", "last")),
)
FIRST_OF_ENCODER = FEATURES.index(MEASURES[0])
OWN_SCALE = 0.1  # of a language's own linear terms: ridge regression then holds them closer to 0 than the shared ones
MEMBERS = ("label_free", "features", "terms", "cross_encoder")


class StackConfig(ScorerConfig):
    """`free_weights` make the label-free score. `language_weight` is 0 unless every language has labels.

    With `siamese`, the trained encoder reads each text alone and gives a cosine, in place of a cross-encoder's score.
    """

    model_type = "pairlab-stack"
    sub_configs_defaults = {"cross_encoder_config": BACKBONE, "bi_encoder_config": BACKBONE}

    cross_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    bi_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    use_cross_encoder: bool = False
    siamese: bool = False
    pooling: str = "mean"  # of the cross-encoder
    num_languages: int = 1
    buckets: int = 2**19
    free_weights: dict[str, float] | None = None
    num_landmarks: int = 1024
    kernel_width: float = 60.0
    language_weight: float = 0.0


class StackModel(Classifier):
    """`signals` does the costly work, `members` turns that into four scores, and `blend` weighs them."""

    config_class = StackConfig

    def __init__(self, config: StackConfig, bi_encoder: PreTrainedModel | None = None, regressor: Any = None) -> None:
        super().__init__(config)
        languages = config.num_languages
        self.bi_encoder = own_encoder(config.bi_encoder_config, bi_encoder)
        self.cross_encoder = None
        if config.use_cross_encoder:
            self.cross_encoder = own_encoder(config.cross_encoder_config, regressor and regressor.encoder)
            self.cross_head = (
                nn.Linear(1, 1) if config.siamese else RegressorHead(self.cross_encoder.config.hidden_size)
            )
        self.terms = TermFrequencies(languages, config.buckets)
        self.similarities = EmbeddingSimilarities(languages, self.bi_encoder.config)
        self.register_buffer("feature_means", torch.zeros(languages, len(FEATURES)))
        self.register_buffer("feature_deviations", torch.ones(languages, len(FEATURES)))
        self.register_buffer("encoder_trust", torch.ones(languages))
        self.register_buffer("trained_scales", torch.tensor([[1.0, 0.0]] * languages))  # slope and offset
        self.register_buffer("landmarks", torch.zeros(config.num_landmarks, len(FEATURES) + languages))
        learnt = languages if config.language_weight else 0  # a term's weight does not carry over to another language
        self.register_buffer("term_weights", torch.zeros(learnt, config.buckets, 2))
        self.kernel = nn.Linear(config.num_landmarks + (1 + learnt) * len(FEATURES) + languages, 1)
        self.blend = nn.Linear(len(MEMBERS), 1)
        self.post_init()
        if regressor:
            self.cross_head.load_state_dict((regressor.classifier if config.siamese else regressor.head).state_dict())

    def term_score(self, term_ids: Tensor, term_counts: Tensor) -> Tensor:
        """What the pair's words and n-grams add to the kernel's score."""
        if not len(self.term_weights):
            return self.term_weights.new_zeros(len(term_ids))
        language = self.terms.language(term_ids, term_counts)
        weights = self.term_weights[language[:, None], self.terms.buckets(term_ids)]
        return (self.terms.presence(term_ids, term_counts, language) * weights).sum((1, 2))

    def signals(
        self,
        input_ids: Tensor,  # (batch, pair length); with siamese, as bi_input_ids
        attention_mask: Tensor,
        bi_input_ids: Tensor,  # (batch, 2, sentence length)
        bi_attention_mask: Tensor,
        term_ids: Tensor,
        term_counts: Tensor,
        token_type_ids: Tensor | None = None,
        cross: bool = True,
    ) -> dict[str, Tensor]:
        language = self.terms.language(term_ids, term_counts)
        weights = self.terms.tfidf(term_ids, term_counts, language)
        rare = (term_counts > 0) * self.terms.rarity(term_ids, language) ** 1.5
        columns = [cosine(term_ids, rare, SHORT_GRAMS), self.terms.commonness(term_ids, rare, SHORT_GRAMS, language)]
        columns += [cosine(term_ids, weights, kinds) for kinds in COSINES.values()]
        for kinds in OVERLAPS.values():
            shared, first, second = set_sizes(term_ids, term_counts, kinds)
            fewer, more = torch.minimum(first, second), torch.maximum(first, second)
            columns += [dice(shared, first, second), shared / fewer.clamp(min=1)]
            columns += [shared.log1p(), fewer.log1p(), more.log1p()]
        vectors, matches = self.similarities(self.bi_encoder, bi_input_ids, bi_attention_mask, language)
        joint = matches.new_zeros(len(matches))
        if cross and self.cross_encoder is not None:
            if self.config.siamese:
                u, v = embed(self.cross_encoder, input_ids, attention_mask, self.config.pooling).unbind(1)
                pooled = F.cosine_similarity(u, v)[:, None]
            else:
                states = token_states(self.cross_encoder, input_ids, attention_mask, token_type_ids)
                pooled = pool(states, attention_mask, self.config.pooling)
            joint = self.cross_head(pooled)[:, 0].float()
        overlaps = torch.cat([torch.stack(columns, 1), matches], 1)
        terms = self.term_score(term_ids, term_counts)
        return {"language": language, "overlaps": overlaps, "vectors": vectors, "terms": terms, "joint": joint}

    def features(self, signals: dict[str, Tensor]) -> Tensor:
        return torch.cat([signals["overlaps"], self.similarities.cosines(signals["vectors"], signals["language"])], 1)

    def points(self, signals: dict[str, Tensor]) -> Tensor:
        """Features standardised within their language, then the language."""
        language = signals["language"]
        standard = (self.features(signals) - self.feature_means[language]) / self.feature_deviations[language]
        return torch.cat([standard, F.one_hot(language, self.config.num_languages) * self.config.language_weight], 1)

    def kernel_inputs(self, points: Tensor) -> Tensor:
        ours, theirs = points.double(), self.landmarks.double()
        distances = (ours.square().sum(1, keepdim=True) + theirs.square().sum(1) - 2 * ours @ theirs.T).float()
        parts = [(-distances / self.config.kernel_width).exp(), points]
        if self.config.language_weight:  # an encoder tells more in one language than in another, and so does length
            own = points[:, len(FEATURES) :, None].sign() * points[:, None, : len(FEATURES)]
            parts.append(OWN_SCALE * own.flatten(1))
        return torch.cat(parts, 1)

    def free_parts(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """What the characters, and what the encoder, give to the label-free score."""
        weights = points.new_tensor([(self.config.free_weights or {}).get(name, 0.0) for name in FEATURES])
        weighted = points[:, : len(FEATURES)] * weights
        return weighted[:, :FIRST_OF_ENCODER].sum(1), weighted[:, FIRST_OF_ENCODER:].sum(1)

    def members(self, signals: dict[str, Tensor]) -> Tensor:
        points, language = self.points(signals), signals["language"]
        characters, encoder = self.free_parts(points)
        # Back on the scale of the first feature, so that scores without labels read roughly as a cosine does.
        free = (characters + self.encoder_trust[language] * encoder) * self.feature_deviations[language, 0]
        free = free + self.feature_means[language, 0]
        slope, offset = self.trained_scales[language].unbind(1)
        kernel = self.kernel(self.kernel_inputs(points))[:, 0]
        return torch.stack([free, kernel, signals["terms"], slope * signals["joint"] + offset], 1)

    def forward(self, labels: Tensor | None = None, **inputs: Any) -> SequenceClassifierOutput:
        """Takes what `StackProcessor` gives."""
        return self.output(self.blend(self.members(self.signals(**inputs))), labels)
