"""The stack: a kernel regression on overlaps, lengths and embeddings, learnt term weights, and tuned encoders."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .base import BACKBONE, SentenceEncoder
from .classifier import Classifier
from .devices import to_float64
from .encoders import embed, embedding_width, encode, own_encoder, pool
from .modeling_regressor import RegressorHead
from .processing_terms import StackProcessor
from .scorer import ScorerConfig
from .similarities import MEASURES, EmbeddingSimilarities
from .terms import WORDS, TermFrequencies, cosine, dice, set_sizes
from .words import GAPPED

SHORT_GRAMS = (1, 2, 3, GAPPED)
COSINES = {
    "tfidf 2-4": (2, 3, 4),
    "tfidf words": WORDS,
    "tfidf 1": (1,),
    "tfidf 2": (2,),
    "tfidf 3": (3,),
    "tfidf 4": (4,),
    "tfidf 5": (5,),
}
OVERLAPS = {"words": WORDS, "3": (3,)}


def _feature_names() -> tuple[str, ...]:
    names = [
        "rare grams",  # the cosine of the short grams, each counted once and weighted by rarity^1.5
        "commonness",  # by that cosine, how similar the two texts are to the others of their language
        *COSINES,
    ]
    for terms in OVERLAPS:
        for measure in ("dice", "containment", "shared", "fewer", "more"):
            names.append(f"{measure} {terms}")
    return (*names, *MEASURES, "centred words", "centred last", "whitened words", "whitened last")


FEATURES = _feature_names()
FIRST_OF_ENCODER = FEATURES.index(MEASURES[0])
OWN_SCALE = 0.1  # scales a language's own linear terms, so ridge regression shrinks them more than the shared ones
MEMBERS = ("label_free", "features", "terms", "cross_encoder")
SECOND_ENCODER = "second_encoder"  # where there is one, its cosine is the last feature and the last member


class StackConfig(ScorerConfig):
    """The settings of `StackModel`.

    Args:
        siamese: The trained encoder reads each text alone and gives a cosine, in place of a cross-encoder's score.
        pooling: How the trained encoder's token states are pooled.
        bi_pooling: How the frozen encoder's token states are pooled into its own sentence vector.
        second_pooling: How a second frozen encoder pools, or None if there is none.
        second_is_tuned: That encoder may have been tuned on the training pairs, so the kernel does not read it.
        weights_by_language: Each language has its own label-free mix, and its own blend of the untuned members. Stacks
            of release 0.1 have one of each: `free_weights` times `encoder_trust`, and `blend` alone.
        free_weights: In those, the weight of each feature in the label-free score.
        language_weight: How far apart the kernel sets the languages. It is 0 unless every language has labels.
    """

    model_type = "pairlab-stack"
    sub_configs_defaults = {
        "cross_encoder_config": BACKBONE,
        "bi_encoder_config": BACKBONE,
        "second_encoder_config": BACKBONE,
    }

    cross_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    bi_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    second_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    use_cross_encoder: bool = False
    siamese: bool = False
    pooling: str = "mean"
    bi_pooling: str = "mean"
    second_pooling: str | None = None
    second_is_tuned: bool = False
    weights_by_language: bool = False
    num_languages: int = 1
    buckets: int = 2**19
    free_weights: dict[str, float] | None = None
    num_landmarks: int = 1024
    kernel_width: float = 60.0
    language_weight: float = 0.0


class StackModel(Classifier):
    """`signals` does the costly work, `members` turns that into four or five scores, and `blend` weighs them."""

    config_class = StackConfig
    processor_class = StackProcessor

    def __init__(
        self,
        config: StackConfig,
        bi_encoder: PreTrainedModel | None = None,
        regressor: PreTrainedModel | None = None,
        second_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        languages = config.num_languages
        self.feature_names: tuple[str, ...] = FEATURES
        self.member_names: tuple[str, ...] = MEMBERS
        if config.second_pooling:
            self.second_encoder = own_encoder(config.second_encoder_config, second_encoder)
            self.feature_names += (SECOND_ENCODER,)
            self.member_names += (SECOND_ENCODER,)
        features, members = len(self.feature_names), len(self.member_names)
        self.bi_encoder = own_encoder(config.bi_encoder_config, bi_encoder)
        self.cross_encoder = None
        if config.use_cross_encoder:
            self.cross_encoder = own_encoder(config.cross_encoder_config, regressor and regressor.encoder)
            self.cross_head: nn.Module
            if config.siamese:
                self.cross_head = nn.Linear(1, 1)
            else:
                self.cross_head = RegressorHead(embedding_width(self.cross_encoder.config, config.pooling))
        self.terms = TermFrequencies(languages, config.buckets)
        self.similarities = EmbeddingSimilarities(languages, self.bi_encoder.config, config.bi_pooling)
        self.register_buffer("feature_means", torch.zeros(languages, features))
        self.register_buffer("feature_deviations", torch.ones(languages, features))
        if config.weights_by_language:
            self.register_buffer("free_mixes", torch.zeros(languages, features))
            self.register_buffer("language_blends", torch.zeros(languages, members + 1))  # weights, then an offset
        else:
            self.register_buffer("encoder_trust", torch.ones(languages))
        self.register_buffer("trained_scales", torch.tensor([[1.0, 0.0]] * languages))  # slope and offset
        self.register_buffer("landmarks", torch.zeros(config.num_landmarks, features + languages))
        # A term's weight does not carry over to another language, so there are none unless all have labels.
        labelled_languages = languages if config.language_weight else 0
        self.register_buffer("term_weights", torch.zeros(labelled_languages, config.buckets, 2))
        self.kernel = nn.Linear(config.num_landmarks + (1 + labelled_languages) * features + languages, 1)
        self.blend = nn.Linear(members, 1)
        self.post_init()
        if regressor:
            trained_head = regressor.classifier if config.siamese else regressor.head
            self.cross_head.load_state_dict(trained_head.state_dict())

    def term_score(self, term_ids: Tensor, term_counts: Tensor) -> Tensor:
        """Compute what the pair's words and n-grams add to the kernel's score."""
        if not len(self.term_weights):
            return self.term_weights.new_zeros(len(term_ids))
        language = self.terms.language(term_ids, term_counts)
        weights = self.term_weights[language[:, None], self.terms.buckets(term_ids)]
        return (self.terms.presence(term_ids, term_counts, language) * weights).sum((1, 2))

    def _term_features(self, term_ids: Tensor, term_counts: Tensor, language: Tensor) -> Tensor:
        """Compute the features that need no encoder, in the order of `FEATURES`."""
        weights = self.terms.tfidf(term_ids, term_counts, language)
        rare = (term_counts > 0) * self.terms.rarity(term_ids, language) ** 1.5
        columns = [cosine(term_ids, rare, SHORT_GRAMS), self.terms.commonness(term_ids, rare, SHORT_GRAMS, language)]
        for kinds in COSINES.values():
            columns.append(cosine(term_ids, weights, kinds))
        for kinds in OVERLAPS.values():
            shared, first, second = set_sizes(term_ids, term_counts, kinds)
            fewer = torch.minimum(first, second)
            more = torch.maximum(first, second)
            columns += [dice(shared, first, second), shared / fewer.clamp(min=1)]
            columns += [shared.log1p(), fewer.log1p(), more.log1p()]
        return torch.stack(columns, 1)

    def _trained_score(
        self, encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, types: Tensor | None
    ) -> Tensor:
        """Score each pair with the trained encoder."""
        if self.config.siamese:
            u, v = embed(encoder, input_ids, attention_mask, self.config.pooling).unbind(1)
            features = F.cosine_similarity(u, v)[:, None]
        else:
            states = encode(encoder, input_ids, attention_mask, types).states
            features = pool(states, attention_mask, self.config.pooling)
        return self.cross_head(features)[:, 0].float()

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
        second_input_ids: Tensor | None = None,  # as bi_input_ids
        second_attention_mask: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Run the encoders and count the terms. Without `cross`, the tuned encoders are skipped and score 0."""
        language = self.terms.language(term_ids, term_counts)
        term_features = self._term_features(term_ids, term_counts, language)
        vectors, matches = self.similarities(self.bi_encoder, bi_input_ids, bi_attention_mask, language)
        if cross and self.cross_encoder is not None:
            joint = self._trained_score(self.cross_encoder, input_ids, attention_mask, token_type_ids)
        else:
            joint = matches.new_zeros(len(matches))
        signals = {
            "language": language,
            "overlaps": torch.cat([term_features, matches], 1),
            "vectors": vectors,
            "terms": self.term_score(term_ids, term_counts),
            "joint": joint,
        }
        if self.config.second_is_tuned and not cross:
            signals[SECOND_ENCODER] = matches.new_zeros(len(matches), 1)
        elif self.config.second_pooling:
            assert second_input_ids is not None and second_attention_mask is not None
            second = embed(self.second_encoder, second_input_ids, second_attention_mask, self.config.second_pooling)
            u, v = second.float().unbind(1)
            signals[SECOND_ENCODER] = F.cosine_similarity(u, v)[:, None]
        return signals

    def features(self, signals: dict[str, Tensor]) -> Tensor:
        """Compute the features of each pair, in the order of `feature_names`."""
        cosines = self.similarities.cosines(signals["vectors"], signals["language"])
        columns = [signals["overlaps"], cosines]
        if self.config.second_pooling:
            columns.append(signals[SECOND_ENCODER])
        return torch.cat(columns, 1)

    def points(self, signals: dict[str, Tensor]) -> Tensor:
        """Standardise the features within their language, and append the language as a one-hot vector."""
        language = signals["language"]
        standardised = (self.features(signals) - self.feature_means[language]) / self.feature_deviations[language]
        one_hot = F.one_hot(language, self.config.num_languages) * self.config.language_weight
        return torch.cat([standardised, one_hot], 1)

    def kernel_inputs(self, points: Tensor) -> Tensor:
        """Compute the inputs of the kernel regression: the similarity to each landmark, then the linear terms."""
        features = len(self.feature_names)
        read = points.new_ones(points.size(1))
        if self.config.second_is_tuned:
            read[features - 1] = 0
        points = points * read
        precise = to_float64(points)
        landmarks = to_float64(self.landmarks * read)
        distances = precise.square().sum(1, keepdim=True) + landmarks.square().sum(1) - 2 * precise @ landmarks.T
        parts = [(-distances.float().to(points.device) / self.config.kernel_width).exp(), points]
        if self.config.language_weight:  # an encoder tells more in one language than in another, and so does length
            by_language = points[:, features:, None].sign() * points[:, None, :features]
            parts.append(OWN_SCALE * by_language.flatten(1))
        return torch.cat(parts, 1)

    def free_parts(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Split the label-free score of release 0.1 into what the characters give and what the encoder gives."""
        by_name = self.config.free_weights or {}
        weights = points.new_tensor([by_name.get(name, 0.0) for name in FEATURES])
        weighted = points[:, : len(FEATURES)] * weights
        return weighted[:, :FIRST_OF_ENCODER].sum(1), weighted[:, FIRST_OF_ENCODER:].sum(1)

    def members(self, signals: dict[str, Tensor]) -> Tensor:
        """Compute the score of each member, in the order of `member_names`: (batch, members)."""
        language = signals["language"]
        points = self.points(signals)
        if self.config.weights_by_language:
            label_free = (points[:, : len(self.feature_names)] * self.free_mixes[language]).sum(1)
        else:
            characters, encoder = self.free_parts(points)
            label_free = characters + self.encoder_trust[language] * encoder
        # Back on the scale of the first feature, so that scores without labels read roughly as a cosine does.
        label_free = label_free * self.feature_deviations[language, 0] + self.feature_means[language, 0]
        slope, offset = self.trained_scales[language].unbind(1)
        kernel = self.kernel(self.kernel_inputs(points))[:, 0]
        scores = [label_free, kernel, signals["terms"], slope * signals["joint"] + offset]
        if self.config.second_pooling:
            scores.append(signals[SECOND_ENCODER][:, 0])
        return torch.stack(scores, 1)

    def blended(self, members: Tensor, language: Tensor) -> Tensor:
        """Weigh the members' scores, first by their language's weights and then by `blend`: (batch, 1)."""
        if self.config.weights_by_language:
            own = self.language_blends[language]
            members = members * own[:, :-1] + F.pad(own[:, -1:], (0, members.size(1) - 1))  # the offset joins the first
        return self.blend(members)

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.bi_encoder, self.config.bi_pooling, "bi_", pooled_only=False)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        bi_input_ids: Tensor,
        bi_attention_mask: Tensor,
        term_ids: Tensor,
        term_counts: Tensor,
        token_type_ids: Tensor | None = None,
        second_input_ids: Tensor | None = None,
        second_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        """Score a batch from `StackProcessor`. The Trainer keeps only the columns that are named here."""
        signals = self.signals(
            input_ids,
            attention_mask,
            bi_input_ids,
            bi_attention_mask,
            term_ids,
            term_counts,
            token_type_ids,
            second_input_ids=second_input_ids,
            second_attention_mask=second_attention_mask,
        )
        return self.output(self.blended(self.members(signals), signals["language"]), labels)
