"""The methods for relatedness, and their flags."""

import math
from dataclasses import dataclass
from typing import Literal

from data_utils.arguments import DataArguments, flag
from pairlab.errors import UsageError
from pairlab.tasks.methods import ENCODER_FLAGS, RESTORE, Method, deferred, method_flag
from pairlab.training.flags import BackboneArguments, require_positive
from pairlab.training.presets import PresetArguments

MASKED_MODEL = "FacebookAI/xlm-roberta-base"
SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_REGRESSOR = "google-bert/bert-base-multilingual-cased"
PAIR_LENGTH = 256
SENTENCE_LENGTH = 128
MOST_WORDS = 50_000
ENCODER_WEIGHT = 2.0  # of a sentence encoder's cosine in the label-free score: as much as the characters have
FINE_TUNING = {"learning_rate": 2e-5, "weight_decay": 0.01, "per_device_train_batch_size": 16, "num_train_epochs": 4.0}
NETWORK_FLAGS = (*ENCODER_FLAGS, "max_seq_length")
CORPUS_FLAGS = ("corpus_files", "max_vocabulary", "export_bigrams")


@dataclass(frozen=True, kw_only=True)
class ScorerMethod(Method):
    """A method of relatedness.

    Attributes:
        encoder: Its default encoder, if that is not the sentence encoder that the track allows.
        counts_texts: True if it counts the texts of every split, test included.
    """

    scores_only: bool = True
    needs_labels: bool = False
    encoder: str | None = None
    counts_texts: bool = False


# `build` is given the job and its run, and returns a scorer that it has also fitted: most of these are not trained.
_ROWS = (
    ScorerMethod(
        name="stack",
        summary="A blend of character n-grams, a frozen encoder and, given scores, a cross-encoder.",
        model_type="pairlab-stack",
        defaults=FINE_TUNING,
        flags=(
            *NETWORK_FLAGS,
            "bi_model_name_or_path",
            "bi_num_layers",
            "second_model_name_or_path",
            "encoder_weight",
            "cross_encoder",
            "siamese",
            "extend_vocabulary",
        ),
        build=deferred("relatedness.fitting:stack_scorer"),
        max_length=PAIR_LENGTH,
        joins_pairs=True,
        counts_texts=True,
        keeps_words="all",
    ),
    ScorerMethod(
        name="lexical",
        summary="Character TF-IDF cosine, or the overlap of words.",
        model_type="pairlab-lexical",
        defaults=FINE_TUNING,
        flags=("measure", "drop_stop_words"),
        build=deferred("relatedness.fitting:lexical_scorer"),
        counts_texts=True,
        keeps_words="all",
    ),
    ScorerMethod(
        name="ngd",
        summary="Normalised Google distance, from word co-occurrences.",
        model_type="pairlab-ngd",
        defaults=FINE_TUNING,
        flags=CORPUS_FLAGS,
        build=deferred("relatedness.fitting:ngd_scorer"),
        counts_texts=True,
        keeps_words="all",
    ),
    ScorerMethod(
        name="bigram",
        summary="Word vectors and clusters, from word co-occurrences.",
        model_type="pairlab-bigram",
        defaults=FINE_TUNING,
        flags=CORPUS_FLAGS,
        build=deferred("relatedness.fitting:bigram_scorer"),
        counts_texts=True,
        keeps_words="all",
    ),
    ScorerMethod(
        name="bi",
        summary="The cosine of a sentence encoder (multilingual MiniLM), tuned where there are scores.",
        model_type="pairlab-bi",
        defaults=FINE_TUNING,
        flags=(*NETWORK_FLAGS, "frozen"),
        build=deferred("relatedness.fitting:bi_scorer"),
        restore=RESTORE,
        max_length=SENTENCE_LENGTH,
    ),
    ScorerMethod(
        name="metric_mlp",
        summary="A small network on 42 distances from a frozen encoder (multilingual MiniLM). Needs scores.",
        model_type="pairlab-metric-mlp",
        defaults={"learning_rate": 1e-3, "per_device_train_batch_size": 64, "num_train_epochs": 20.0},
        flags=NETWORK_FLAGS,
        build=deferred("relatedness.fitting:metric_mlp_scorer"),
        restore=RESTORE,
        max_length=SENTENCE_LENGTH,
        needs_labels=True,
    ),
    ScorerMethod(
        name="regressor",
        summary="A cross-encoder (multilingual BERT) under three layers. Needs scores.",
        model_type="pairlab-regressor",
        defaults=FINE_TUNING,
        flags=("num_layers", "pooling", "max_seq_length", "extend_vocabulary"),
        build=deferred("relatedness.fitting:tuned_scorer"),
        restore=RESTORE,
        max_length=PAIR_LENGTH,
        joins_pairs=True,
        pooling="cls",
        needs_labels=True,
        encoder=PAPER_REGRESSOR,
    ),
)
METHODS = {method.name: method for method in _ROWS}


@dataclass
class ScorerArguments(BackboneArguments):
    """The flags that choose a scorer."""

    model: str | None = method_flag(METHODS, "The method. Default: that of a given run folder, else stack.")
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


FLAG_GROUPS = (PresetArguments, ScorerArguments, TrackArguments, DataArguments)
