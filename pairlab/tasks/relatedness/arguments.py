"""The flags that choose a scorer of relatedness, and those of SemEval's tracks."""

import math
from dataclasses import dataclass
from typing import Literal

from data_utils.arguments import flag
from pairlab.errors import UsageError
from pairlab.tasks.arguments import BackboneArguments
from pairlab.training.arguments import require_positive

MASKED_MODEL = "FacebookAI/xlm-roberta-base"
SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_REGRESSOR = "google-bert/bert-base-multilingual-cased"
PAIR_LENGTH = 256
SENTENCE_LENGTH = 128
MOST_WORDS = 50_000
ENCODER_WEIGHT = 2.0  # of a sentence encoder's cosine in the label-free score: as much as the characters have


@dataclass
class ScorerArguments(BackboneArguments):
    """The flags that choose a scorer."""

    model: str | None = flag(None, "The method. Default: that of a given run folder, else stack.")
    bi_model_name_or_path: str | None = flag(
        None, "The stack's frozen encoder. Default: multilingual MiniLM; XLM-R without scores and in Tracks B and C."
    )
    bi_num_layers: int | None = flag(None, "Its first layers to use. Default: all of a sentence encoder, else a third.")
    cross_encoder: bool | None = flag(None, "Train the stack's cross-encoder, given scores. Default: true.")
    siamese: bool | None = flag(None, "Tune a bi-encoder in that cross-encoder's place, which suits short training.")
    measure: Literal["tfidf", "dice", "jaccard"] | None = flag(None, "What lexical computes. Default: tfidf.")
    drop_stop_words: bool | None = flag(None, "Leave stop words out of dice and jaccard.")
    corpus_files: list[str] | None = flag(None, "Plain text for ngd and bigram to count, beside the pairs' own.")
    max_vocabulary: int | None = flag(None, f"How many of the commonest words they count. Default: {MOST_WORDS}.")
    export_bigrams: bool | None = flag(None, "Write the counts to bigrams.tsv in the run folder.")
    frozen: bool | None = flag(None, "Do not tune bi on the scores.")
    extend_vocabulary: bool | None = flag(None, "Add the words and characters that are unknown to the tokenizer.")
    second_model_name_or_path: str | None = flag(None, "A further sentence encoder for the stack, or a tuned bi run.")
    encoder_weight: float | None = flag(
        None, f"The weight of each sentence encoder in the stack's label-free score. Default: {ENCODER_WEIGHT:g}."
    )
    symmetric: bool | None = flag(None, "Give one score for both orders of a pair. Default: true.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "bi_num_layers", "max_vocabulary")
        if not 0 <= (self.encoder_weight or 0) < math.inf:
            raise UsageError("--encoder_weight must be 0 or more.")


@dataclass
class TrackArguments:
    """The flags of SemEval's tracks, and of cross-validation."""

    track: Literal["a", "b", "c", "A", "B", "C"] | None = flag(None, "A track of SemEval-2024 Task 1.")
    language: list[str] | None = flag(None, "The track's languages (all by default), or the language of your files.")
    folds: int | None = flag(None, "Also cross-validate on the training pairs, in this many folds.")
    group_folds: bool = flag(False, "Keep all pairs that share a sentence in one fold.")

    def __post_init__(self) -> None:
        if self.track:
            self.track = self.track.lower()  # type: ignore[assignment]
        elif self.language and (len(self.language) > 1 or self.language == ["all"]):
            raise UsageError("Several languages need --track a, b or c.")
        if self.group_folds and self.folds is None:
            raise UsageError("--group_folds needs --folds.")
