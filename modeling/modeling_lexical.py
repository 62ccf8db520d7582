"""Relatedness from spelling alone: Jaccard, Dice, or the TF-IDF cosine of character n-grams."""

from torch import Tensor
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .processing_terms import TermProcessor
from .scorer import Scale, Scorer, ScorerConfig
from .terms import WORD, TermFrequencies, cosine, dice, jaccard, set_sizes


class LexicalConfig(ScorerConfig):
    model_type = "pairlab-lexical"

    measure: str = "tfidf"
    gram_sizes: list[int] | tuple[int, ...] = (2, 3, 4)
    num_languages: int = 1
    buckets: int = 2**19


class LexicalModel(Scorer):
    """Scores a pair by its shared terms. Jaccard and Dice leave out the processor's stop words."""

    config_class = LexicalConfig
    processor_class = TermProcessor
    main_input_name = "term_ids"

    def __init__(self, config: LexicalConfig) -> None:
        super().__init__(config)
        buckets = config.buckets if config.measure == "tfidf" else 1  # the other measures need no frequencies
        self.terms = TermFrequencies(config.num_languages, buckets)
        self.scale = Scale()
        self.post_init()

    @can_return_tuple
    def forward(self, term_ids: Tensor, term_counts: Tensor, labels: Tensor | None = None) -> SequenceClassifierOutput:
        if self.config.measure == "tfidf":
            language = self.terms.language(term_ids, term_counts)
            weights = self.terms.tfidf(term_ids, term_counts, language)
            return self.scored(cosine(term_ids, weights, self.config.gram_sizes), labels)
        overlap = {"dice": dice, "jaccard": jaccard}[self.config.measure]
        shared, first, second = set_sizes(term_ids, term_counts, [WORD])
        return self.scored(overlap(shared, first, second), labels)
